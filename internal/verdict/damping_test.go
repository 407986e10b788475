package verdict

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

func TestAChangeIsPublishedOnceItHasLasted(t *testing.T) {
	for want, report := range map[string]Report{"False LinkDown": failing, "True LinkSlow": warning, "Unknown CheckFailed": checkFails} {
		t.Run(want, func(t *testing.T) {
			s := newSim(t)
			s.set("a", report)
			s.run(29 * time.Second)
			assert.Equal(t, "True Healthy", s.conditionOfA())
			s.run(time.Second)
			assert.Equal(t, want, s.conditionOfA())

			s.set("a", healthy)
			s.run(59 * time.Second)
			assert.Equal(t, want, s.conditionOfA())
			s.run(time.Second)
			assert.Equal(t, "True Healthy", s.conditionOfA())
		})
	}
}

func TestSilenceIsNotRecovery(t *testing.T) {
	s := newSim(t, reporting("a", failing))
	s.run(time.Minute)
	s.set("a", healthy)
	delete(s.results, "a")
	s.run(10 * time.Minute)
	assert.Equal(t, "False LinkDown", s.conditionOfA())
}

func TestAFirstFailureIsUnknownUntilItHasLasted(t *testing.T) {
	s := newSim(t, reporting("a", failing))
	assert.Equal(t, "Unknown Confirming", s.conditionOfA())
	s.logFinding(lockup.On("cpu0", "stuck"))
	assert.Equal(t, "Unknown Confirming", s.conditionOfA(), "a certain warning must not make it look usable")
	s.run(30 * time.Second)
	assert.Equal(t, "False LinkDown", s.conditionOfA())
}

func TestAProbeThatWaversBetweenBadStatesIsNotHealthy(t *testing.T) {
	s := newSim(t)
	for range 4 {
		s.set("a", warning)
		s.run(5 * time.Second)
		s.set("a", checkFails)
		s.run(5 * time.Second)
	}
	assert.Equal(t, "Unknown CheckFailed", s.conditionOfA())
}

func TestAFindingOutranksAnError(t *testing.T) {
	s := newSim(t, reporting("a", Report{Result: warning.Result, Err: checkFails.Err}))
	assert.Equal(t, "True LinkSlow", s.conditionOfA())
}

func TestSeveritiesCanBeOverridden(t *testing.T) {
	s := newSim(t, func(s *sim) {
		s.policy.Probes[0].Severities = map[string]probes.Severity{"Lockup": probes.Fail, "Damage": probes.Info}
	})
	s.logFinding(damage.On("dimm", "broken"))
	assert.Equal(t, "True Healthy", s.conditionOfA())
	s.logFinding(lockup.On("cpu0", "stuck"))
	assert.Equal(t, "False Lockup", s.conditionOfA())
}

func TestTrueCanMeanAProblem(t *testing.T) {
	s := newSim(t, func(s *sim) {
		s.policy.Probes[0].Condition.TrueIsProblem, s.policy.Probes[0].Condition.HealthyReason = true, "NoDamage"
	})
	assert.Equal(t, "False NoDamage", s.conditionOfA())
	s.logFinding(damage.On("dimm", "broken"))
	assert.Equal(t, "True Damage", s.conditionOfA())
}

// flips runs a probe that fails when down says so, and counts the changes of verdict.
func (s *sim) flips(d time.Duration, down func(at time.Duration) bool) (n int) {
	failed := strings.HasPrefix(s.conditionOfA(), "False")
	for at := time.Duration(0); at < d; at += time.Second {
		if s.results["a"] = healthy; down(at) {
			s.results["a"] = failing
		}
		s.run(time.Second)
		if now := strings.HasPrefix(s.conditionOfA(), "False"); now != failed {
			failed, n = now, n+1
		}
	}
	return n
}

func seconds(random *rand.Rand, from, to int) time.Duration {
	return time.Duration(from+random.IntN(to-from+1)) * time.Second
}

func TestPropertyUpToFourBlipsFlipNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		s := newSim(t)
		for range 1 + random.IntN(4) {
			s.set("a", failing)
			length := seconds(random, 1, 28)
			require.Zero(t, s.flips(length, func(time.Duration) bool { return true }))
			s.set("a", healthy)
			require.Zero(t, s.flips(seconds(random, 1, 120), func(time.Duration) bool { return false }))
		}
		require.Empty(t, s.eventReasons())
	}
}

// flapFlips counts the changes of verdict in six hours of a regular flap. It
// drives one probe from check to check, which is far quicker than a sim.
func flapFlips(period, down, every time.Duration) (n int) {
	p := &probe{policy: ProbePolicy{Damping: DefaultDamping()}}
	for at, failed := time.Duration(0), false; at < 6*time.Hour; {
		r := healthy
		if at%period >= period-down {
			r = failing
		}
		r.Started = at
		p.record(Moment{Uptime: at}, r)
		if p.updateVerdict(at, false); (p.status() == nodeapi.Fail) != failed {
			failed, n = !failed, n+1
		}
		step := every
		if p.urgent(at) {
			step = 2 * time.Second
		}
		at = at.Truncate(step) + step
	}
	return n
}

func TestPropertyARegularFlapFlipsAtMostSevenTimesInSixHours(t *testing.T) {
	type flap struct{ period, down time.Duration }
	flaps := []flap{
		{25 * time.Second, 20 * time.Second},
		{10 * time.Minute, 2 * time.Minute},
		{10 * time.Minute, 8 * time.Minute},
		// At the usual interval only some of these outages would be seen, or seen to last.
		{563 * time.Second, 33 * time.Second},
		{526 * time.Second, 45 * time.Second},
		{119 * time.Second, 5 * time.Second},
	}
	random := rand.New(rand.NewPCG(2, 2))
	for range 60 {
		period := seconds(random, 2, 600)
		flaps = append(flaps, flap{period, seconds(random, 1, int(period/time.Second)-1)})
	}
	for _, f := range flaps {
		for _, every := range []time.Duration{10 * time.Second, 30 * time.Second, time.Minute} {
			assert.LessOrEqual(t, flapFlips(f.period, f.down, every), 7, "down %v of %v, checked every %v", f.down, f.period, every)
		}
	}
	assert.Equal(t, 5, flapFlips(10*time.Minute, 2*time.Minute, 30*time.Second), "two outages pass, and the third is held")
}

func TestPropertyAHeldProbeIsReleasedWithinMaxHold(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 25 {
		maxHold := seconds(random, 300, 3600)
		s := newSim(t, func(s *sim) { s.policy.Probes[0].Damping.Flap.MaxHold = maxHold })
		for range 6 + random.IntN(20) {
			s.set("a", failing)
			s.run(seconds(random, 1, 50))
			s.set("a", healthy)
			s.run(seconds(random, 1, 30))
		}
		require.Equal(t, "False Flapping", s.conditionOfA())
		s.run(maxHold)
		require.Equal(t, "True Healthy", s.conditionOfA(), "maxHold %v", maxHold)
	}
}

func TestALinkThatIsMostlyDownIsHeldAndThenQuiet(t *testing.T) {
	s := newSim(t)
	mostly := func(at time.Duration) bool { return at%(25*time.Second) < 20*time.Second }
	assert.Equal(t, 1, s.flips(10*time.Minute, mostly))
	assert.Equal(t, "False Flapping", s.conditionOfA())
	assert.Equal(t, []string{failedKey}, s.taints())

	s.writes = 0
	assert.Zero(t, s.flips(time.Hour, mostly))
	assert.LessOrEqual(t, s.writes, 13, "only the release time moves, in steps of five minutes")

	s.results["a"] = healthy
	s.annotate("nodefit.io/ack.a", "1")
	assert.Equal(t, "True Healthy", s.conditionOfA())
}

func TestAnIdleNodeChangesNothing(t *testing.T) {
	s := newSim(t, reporting("b", warning))
	s.writes = 0
	s.run(time.Hour)
	assert.Zero(t, s.writes)
}
