package agent

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheWatchdogEndsOnlyAnAgentThatStaysStuck(t *testing.T) {
	for name, tt := range map[string]struct {
		stuck  func(minute int) bool
		exitAt time.Duration
	}{
		"never stuck":       {stuck: func(int) bool { return false }},
		"stuck for a while": {stuck: func(minute int) bool { return minute%3 != 0 }},
		"stuck for good":    {stuck: func(minute int) bool { return minute >= 10 }, exitAt: 12 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			start := time.Now()
			alive := func() error {
				if tt.stuck(int(time.Since(start).Minutes())) {
					return errors.New("stuck")
				}
				return nil
			}
			var exitAt time.Duration
			watchdog(ctx, alive, func(int) { exitAt = time.Since(start) })
			assert.Equal(t, tt.exitAt, exitAt, name)
		})
	}
}
