package reporter

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestBackoff(t *testing.T) {
	busy := func(seconds int) error { return fmt.Errorf("patch: %w", apierrors.NewTooManyRequests("", seconds)) }
	for name, c := range map[string]struct {
		failures    int
		err         error
		least, most time.Duration
	}{
		"starts short":                    {1, nil, time.Second / 2, time.Second},
		"doubles":                         {4, nil, 4 * time.Second, 8 * time.Second},
		"has a ceiling":                   {100, nil, 10 * time.Second, 20 * time.Second},
		"honours Retry-After":             {1, busy(60), 60 * time.Second, 66 * time.Second},
		"is not hurried by Retry-After":   {100, busy(1), 10 * time.Second, 20 * time.Second},
		"distrusts an absurd Retry-After": {1, busy(1e9), 10 * time.Minute, 11 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			delays := map[time.Duration]bool{}
			for range 100 {
				b := backoff{initial: time.Second, limit: 20 * time.Second}
				for range c.failures - 1 {
					b.next(nil)
				}
				delay := b.next(c.err)
				assert.True(t, c.least <= delay && delay <= c.most, delay)
				delays[delay] = true
			}
			assert.Greater(t, len(delays), 50, "agents must not retry in step")
		})
	}
}
