package lookup

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAnAnswerIsKeptUntilItIsOldOrThereAreTooMany(t *testing.T) {
	var recent Recent[string, int]
	reads := 0
	get := func(key string, now time.Duration) int {
		return recent.Get(key, now, 2, func() int {
			reads++
			return reads
		})
	}
	assert.Equal(t, 1, get("a", 0))
	assert.Equal(t, 1, get("a", maxAge-time.Second))
	assert.Equal(t, 2, get("a", maxAge))
	assert.Equal(t, 3, get("b", maxAge))
	assert.Equal(t, 4, get("a", maxAge), "the limit was reached")
}
