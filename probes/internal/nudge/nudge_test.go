package nudge

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestWakesOnlyWhileWatched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var n Nudge
		wakes := 0
		n.Wake()
		ctx, stop := context.WithCancel(t.Context())
		go n.Watch(ctx, func() { wakes++ })
		synctest.Wait()
		n.Wake()
		stop()
		synctest.Wait()
		n.Wake()
		assert.Equal(t, 1, wakes)
	})
}
