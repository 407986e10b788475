package lookup

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes/host"
)

func TestAHungReadCostsOneWaitAndOneGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Set[string]
		var started atomic.Int32
		release := make(chan struct{})
		hang := func() string { started.Add(1); <-release; return "late" }
		began := time.Now()
		for range 100 {
			_, err := s.Do("a", hang)
			assert.ErrorIs(t, err, host.ErrHung)
		}
		assert.Equal(t, Limit, time.Since(began))
		value, _ := s.Do("b", func() string { return "fine" })
		assert.Equal(t, "fine", value)

		for i := range 10 * maxHung {
			_, _ = s.Do(fmt.Sprint(i), hang)
		}
		assert.EqualValues(t, maxHung, started.Load())

		close(release)
		synctest.Wait()
		value, _ = s.Do("a", func() string { return "fresh" })
		assert.Equal(t, "fresh", value)
	})
}
