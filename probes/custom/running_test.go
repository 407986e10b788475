package custom

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

type checkFunc func() probes.Result

func (f checkFunc) Check(context.Context, probes.Request) (probes.Result, error) { return f(), nil }

func TestACheckThatHangsHidesNoOtherAndLosesNoMatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		missing, matched := fileCheckFailed.On("/etc/ready", "does not exist"), logMatched.On("/var/log/app", "broken")
		release, reads := make(chan struct{}), 0
		p := &probe{checks: []*runningCheck{
			{Probe: checkFunc(func() probes.Result {
				<-release
				reads++
				if reads > 1 {
					return probes.Result{}
				}
				return found(matched)
			})},
			{Probe: checkFunc(func() probes.Result { return found(missing) })},
		}}
		check := func() (probes.Result, error) {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			result, err := p.Check(ctx, probes.Request{})
			assert.NoError(t, ctx.Err(), "it ends before the agent gives up")
			return result, err
		}
		for range 3 {
			result, err := check()
			assert.ErrorIs(t, err, host.ErrHung)
			assert.Equal(t, []probes.Finding{missing}, result.Findings)
		}

		close(release)
		synctest.Wait()
		result, err := check()
		assert.NoError(t, err)
		assert.Equal(t, []probes.Finding{matched, missing}, result.Findings)
		assert.Equal(t, 2, reads)
	})
}
