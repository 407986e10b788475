package verdict

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
)

func TestARestartChangesNothing(t *testing.T) {
	for name, bringAbout := range map[string]func(*sim){
		"healthy": func(*sim) {},
		"absent":  func(s *sim) { s.set("a", absent) },
		"warning": func(s *sim) { s.set("a", warning) },
		"unknown": func(s *sim) { s.set("a", checkFails) },
		"failing": func(s *sim) { s.set("a", failing) },
		"latched": func(s *sim) { s.logFinding(damage.On("dimm", "broken")); s.log = nil },
		"event":   func(s *sim) { s.logFinding(lockup.On("cpu0", "stuck")) },
		"held": func(s *sim) {
			s.flips(5*time.Minute, func(at time.Duration) bool { return at%(25*time.Second) < 20*time.Second })
			s.set("a", healthy)
		},
	} {
		for how, state := range restarts {
			t.Run(name+" "+how, func(t *testing.T) {
				s := newSim(t)
				bringAbout(s)
				s.run(2 * time.Minute)
				s.writes, s.events = 0, nil
				s.start(state(s))
				s.run(2 * time.Minute)
				assert.Zero(t, s.writes)
				assert.Empty(t, s.events)
			})
		}
	}
}

func TestAnAdoptedFailureStandsUntilMeasuredOtherwise(t *testing.T) {
	for name, forget := range map[string]func(*sim){
		"from the annotation": func(*sim) {},
		"from the condition":  func(s *sim) { s.node.Annotations[nodeapi.StateAnnotation] = "{torn" },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, reporting("a", failing))
			s.run(time.Minute)
			forget(s)
			delete(s.results, "a")
			s.start(State{})
			s.run(time.Hour)
			s.set("a", healthy)
			s.run(59 * time.Second)
			assert.Equal(t, "False LinkDown", s.conditionOfA())
			assert.Equal(t, []string{failedKey}, s.taints())
			s.run(time.Second)
			assert.Empty(t, s.taints())
		})
	}
}

func TestTheNodeWinsOverAStaleStateFile(t *testing.T) {
	s := newSim(t)
	stale := s.stored()
	s.run(time.Minute)
	s.logFinding(damage.On("dimm", "broken"))
	s.log = nil
	s.start(stale)
	assert.Equal(t, "False Damage", s.conditionOfA())
}

func TestHealthFromAStateFileIsNotPutBackUnmeasured(t *testing.T) {
	s := newSim(t)
	delete(s.results, "a")
	delete(s.node.Conditions, "nodefit.io/AReady")
	s.start(s.stored())
	assert.Equal(t, "none", s.conditionOfA())
}

func TestANewBootGatesAgain(t *testing.T) {
	for how, state := range restarts {
		t.Run(how, func(t *testing.T) {
			s := newSim(t)
			delete(s.results, "a")
			s.reboot(state(s))
			assert.Equal(t, []string{pendingKey}, s.taints())
			assert.Equal(t, "Unknown NotMeasured", s.conditionOfA())
			s.set("a", healthy)
			assert.Empty(t, s.taints())
		})
	}
}

func TestAWallClockThatJumpsAYearMovesNoTimer(t *testing.T) {
	for _, jump := range []time.Duration{365 * 24 * time.Hour, -365 * 24 * time.Hour} {
		s := newSim(t)
		s.logFinding(lockup.On("cpu0", "stuck"))
		s.set("b", failing)
		s.now.Wall = s.now.Wall.Add(jump)
		s.run(29 * time.Second)
		assert.Equal(t, "True Lockup", s.conditionOfA())
		assert.Empty(t, s.taints())
		s.run(time.Second)
		assert.Equal(t, []string{failedKey}, s.taints())
		assert.Equal(t, s.now.Wall.Add(-s.now.Uptime), s.plan.Summary.Booted)
	}
}

func TestSuspendIsNeitherRecoveryNorALastingFailure(t *testing.T) {
	s := newSim(t, reporting("a", failing))
	s.run(time.Minute)
	s.set("a", healthy)
	s.set("b", failing)
	s.advanceClock(8 * time.Hour)
	s.results["a"], s.results["b"] = failing, healthy
	s.tick()
	assert.Equal(t, "False LinkDown", s.conditionOfA())
	assert.Equal(t, "True Healthy", s.condition("nodefit.io/BReady"))
}

func TestPropertyRestartsNeverHideAFailureOrInventOne(t *testing.T) {
	// A check may be a whole interval late, and the one that ends the timer two seconds.
	const slack = interval + 2*time.Second
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(5, seed))
		s := newSim(t)
		var failingFor time.Duration
		for range 3000 {
			switch roll := random.IntN(300); {
			case roll < 2 && failingFor == 0:
				s.results["a"] = failing
			case roll < 2:
				s.results["a"] = healthy
			case roll < 8:
				s.start(s.stored())
			case roll < 14:
				s.start(State{})
			}
			s.run(time.Second)
			if failingFor += time.Second; len(s.results["a"].Result.Findings) == 0 {
				failingFor = 0
			}
			if failingFor > DefaultDamping().FailAfter+slack {
				require.True(t, strings.HasPrefix(s.conditionOfA(), "False"), "seed %d: %s after %v", seed, s.conditionOfA(), failingFor)
				require.Equal(t, []string{failedKey}, s.taints())
			}
			require.Equal(t, "True Healthy", s.condition("nodefit.io/BReady"), "seed %d", seed)
		}
		s.results["a"] = healthy
		s.run(DefaultDamping().Flap.MaxHold + 6*time.Minute)
		require.Empty(t, s.taints(), "seed %d", seed)
	}
}

func TestStandstill(t *testing.T) {
	s := newSim(t)
	s.logFinding(damage.On("dimm", "broken"))
	s.node.Taints = append(s.node.Taints, nodeapi.Taint{Key: joinKey + "-gpu", Value: "pending"}, nodeapi.Taint{Key: "foreign", Value: "pending"})
	addJoinTaint(&s.node)

	plan := PlanWithoutConfig(s.node, time.Hour, "line 3: bad")
	assert.Equal(t, []string{failedKey, joinKey + "-gpu", joinKey}, plan.TaintKeys)
	assert.Equal(t, []PlannedTaint{{Taint: s.node.Taints[0]}}, plan.Taints)
	assert.Equal(t, []Condition{
		s.node.Conditions["nodefit.io/AReady"],
		{"nodefit.io/BReady", "Unknown", "ConfigInvalid", "line 3: bad"},
		s.node.Conditions[nodeapi.ReadyCondition],
		{nodeapi.RebootCondition, "Unknown", "ConfigInvalid", "line 3: bad"},
		{nodeapi.ReplacementCondition, "Unknown", "ConfigInvalid", "line 3: bad"},
		{nodeapi.ResetCondition, "Unknown", "ConfigInvalid", "line 3: bad"},
	}, plan.Conditions)

	assert.Len(t, PlanAwaitingConfig(s.node, time.Hour, "no answer").Taints, 3)

	s.node.Annotations[nodeapi.ModeAnnotation] = "observe"
	assert.Empty(t, PlanWithoutConfig(s.node, time.Hour, "").Taints, "the kill switch needs no config")
	assert.Empty(t, PlanAwaitingConfig(s.node, time.Hour, "").Taints)
}
