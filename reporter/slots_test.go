package reporter

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAWaiterTriesEverySlotBeforeAnyTwice(t *testing.T) {
	for limit := 1; limit <= 1000; limit++ {
		tried, step := map[int]bool{}, searchStep(limit)
		for i := range limit {
			tried[i*step%limit] = true
		}
		require.Len(t, tried, limit)
	}
}
