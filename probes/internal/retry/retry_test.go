package retry

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes"
)

func TestRetriesSlowDownEndAndStartAfreshOnAnEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var checks atomic.Int32
		var mended atomic.Bool
		events := make(chan func(), 1)
		l := New()
		check := func() {
			checks.Add(1)
			var res probes.Result
			res.Unread("source", assert.AnError)
			if !mended.Load() {
				res.Add((&probes.Reason{Severity: probes.Fail}).On("part", "broken"))
			}
			l.Report(res)
		}
		go l.Run(t.Context(), check, func(_ context.Context, wake func()) { events <- wake })
		event := <-events
		checksIn := func(d time.Duration) int32 {
			checks.Store(0)
			time.Sleep(d)
			return checks.Load()
		}

		check()
		assert.EqualValues(t, 3, checksIn(200*time.Millisecond))
		checksIn(time.Minute)
		assert.EqualValues(t, 12, checksIn(time.Minute))
		checksIn(maxRetryTime)
		assert.Zero(t, checksIn(time.Hour))

		event()
		assert.EqualValues(t, 3, checksIn(200*time.Millisecond))
		mended.Store(true)
		assert.EqualValues(t, 1, checksIn(time.Hour), "an info finding is not worth a retry")
	})
}
