package runner_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

// taking returns a probe whose checks last for a while.
func taking(d time.Duration, result probes.Result, err error) probes.Probe {
	return checkFunc(func(context.Context) (probes.Result, error) {
		time.Sleep(d)
		return result, err
	})
}

func TestChecksThatAreDueTogetherAreReportedTogether(t *testing.T) {
	const ms = time.Millisecond
	var clean probes.Result
	faulty := probes.Result{Findings: []probes.Finding{fault.On("part", "broken")}}
	noted := probes.Result{Findings: []probes.Finding{probes.SourceUnreadable.On("part", "not permitted")}}
	for name, c := range map[string]struct {
		quick, slow probes.Probe
		advice      verdict.Advice
		// want says how long after their start the two checks are reported.
		want [2]time.Duration
	}{
		"a clean one waits for the last": {quick: taking(ms, clean, nil), slow: taking(9*ms, clean, nil), want: [2]time.Duration{9 * ms, 9 * ms}},
		"so does one with only a note":   {quick: taking(ms, noted, nil), slow: taking(9*ms, clean, nil), want: [2]time.Duration{9 * ms, 9 * ms}},
		"but not for long":               {quick: taking(ms, clean, nil), slow: taking(time.Second, clean, nil), want: [2]time.Duration{50 * ms, time.Second}},
		"and not after that":             {quick: taking(60*ms, clean, nil), slow: taking(time.Second, clean, nil), want: [2]time.Duration{60 * ms, time.Second}},
		"a fault does not wait":          {quick: taking(ms, faulty, nil), slow: taking(9*ms, clean, nil), want: [2]time.Duration{ms, 9 * ms}},
		"nor does an error":              {quick: taking(ms, clean, errors.New("no")), slow: taking(9*ms, clean, nil), want: [2]time.Duration{ms, 9 * ms}},
		"nor an urgent check": {
			quick: taking(ms, clean, nil), slow: taking(9*ms, clean, nil), advice: verdict.Advice{Urgent: true}, want: [2]time.Duration{ms, 9 * ms},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const interval = 2 * time.Second
				due := time.Now().Add(interval)
				b := newHarness(t, probetest.New(t, nil), host.Position{}, every("quick", interval, c.quick), every("slow", interval, c.slow))
				b.advice = c.advice
				for i, probe := range []string{"quick", "slow"} {
					b.until(time.Minute, func() bool { return len(b.reports[probe]) == 2 })
					assert.Equal(t, c.want[i], time.Since(due), probe)
				}
			})
		})
	}
}

func TestACheckThatEndsUnseenAtItsBatchsDeadlineIsNotLeftWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newHarness(t, probetest.New(t, nil), host.Position{},
			every("quick", time.Minute, taking(time.Millisecond, probes.Result{}, nil)), every("slow", time.Minute, taking(time.Second, probes.Result{}, nil)))
		b.run(59 * time.Second)
		time.Sleep(time.Second)
		b.Launch(b)
		b.Poll(b)
		time.Sleep(100 * time.Millisecond) // the loop is held up between Poll and Launch
		assert.Zero(t, b.Launch(b))
	})
}
