package verdict

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

func (s *sim) reload(change func(*Policy)) {
	change(&s.policy)
	s.engine.Configure(s.now, s.policy)
	s.tick()
}

func (s *sim) silence(probe string, d time.Duration) {
	s.annotate(nodeapi.SilencePrefix+probe, nodeapi.Silence{Until: s.now.Wall.Add(d)}.String())
}

func TestARestartBringsNoClearedLatchBack(t *testing.T) {
	for name, mend := range map[string]func(*sim){
		"acknowledged while silenced": func(s *sim) {
			s.silence("a", time.Minute)
			s.annotate(nodeapi.AckPrefix+"a", "1")
		},
		"acknowledged during a slow check": func(s *sim) {
			delete(s.results, "a")
			s.annotate(nodeapi.AckPrefix+"a", "1")
		},
		"repaired a moment ago": func(s *sim) {
			s.set("a", Report{Result: probes.Result{Repairs: []probes.Repair{{Reason: damage, Subject: "dimm"}}}})
		},
	} {
		for how, state := range restarts {
			t.Run(name+" "+how, func(t *testing.T) {
				s := newSim(t)
				s.logFinding(damage.On("dimm", "broken"))
				s.run(time.Minute)
				mend(s)
				s.results["a"] = healthy
				s.start(state(s))
				s.run(3 * time.Minute)
				assert.Equal(t, "True Healthy", s.conditionOfA())
				assert.Empty(t, s.taints())
			})
		}
	}
}

func TestARestartDoesNotFreezeAnOverriddenSeverity(t *testing.T) {
	for how, state := range restarts {
		t.Run(how, func(t *testing.T) {
			s := newSim(t, func(s *sim) { s.policy.Probes[0].Severities = map[string]probes.Severity{damage.Name: probes.Warn} })
			s.logFinding(damage.On("dimm", "broken"))
			s.start(state(s))
			require.Equal(t, "True Damage", s.conditionOfA())
			s.reload(func(p *Policy) { p.Probes[0].Severities = nil })
			assert.Equal(t, "False Damage", s.conditionOfA())
		})
	}
}

func TestAHoldOutlastsARestartWhileTheFlappingGoesOn(t *testing.T) {
	for how, state := range restarts {
		t.Run(how, func(t *testing.T) {
			s := newSim(t)
			outage := func() {
				s.set("a", failing)
				s.run(2 * time.Minute)
				s.set("a", healthy)
				s.run(8 * time.Minute)
			}
			for range 6 {
				outage()
			}
			require.Equal(t, "False Flapping", s.conditionOfA())
			s.start(state(s))
			outage()
			assert.Equal(t, "False Flapping", s.conditionOfA())
		})
	}
}

// A fault that takes the host down often takes the disk first.
func TestARebootWithAStaleStateFile(t *testing.T) {
	offend := func(s *sim) {
		s.run(time.Minute)
		s.logFinding(damage.On("dimm", "broken"))
	}
	t.Run("still knows a repeat offender", func(t *testing.T) {
		s := newSim(t)
		for range 2 {
			stale := s.stored()
			offend(s)
			s.reboot(stale)
		}
		assert.Equal(t, "False Damage", s.conditionOfA())
	})
	t.Run("still knows that it was acknowledged", func(t *testing.T) {
		s := newSim(t)
		offend(s)
		s.reboot(s.stored())
		offend(s)
		stale := s.stored()
		s.annotate(nodeapi.AckPrefix+"a", "1")
		s.reboot(stale)
		assert.Equal(t, "True Healthy", s.conditionOfA())
	})
}

func TestANodeRestoredFromABackupBringsNoFailureBack(t *testing.T) {
	s := newSim(t)
	s.logFinding(damage.On("dimm", "broken"))
	backup := s.node
	backup.UID, backup.Annotations = "restored", maps.Clone(backup.Annotations)
	s.annotate(nodeapi.AckPrefix+"a", "1")
	s.run(time.Minute)
	s.edit(func(n *Node) { *n = backup })
	assert.Equal(t, "True Healthy", s.conditionOfA())
	assert.Empty(t, s.taints())
}

func TestAnAdoptedTaintIsNotBlamedOnAProbeThatNeverCouldMeasure(t *testing.T) {
	s := newSim(t, reporting("a", failing), reporting("b", checkFails))
	s.run(time.Minute)
	delete(s.node.Annotations, nodeapi.StateAnnotation)
	s.start(State{})
	require.Equal(t, []string{failedKey}, s.taints())
	s.set("a", healthy)
	s.run(2 * time.Minute)
	assert.Empty(t, s.taints())
}

func TestAWarningOnTheWayToUnknownOpensNoGate(t *testing.T) {
	s := newSim(t, reporting("a", failing))
	s.run(time.Minute)
	s.set("a", warning)
	s.run(10 * time.Second)
	s.set("a", checkFails)
	s.run(5 * time.Minute)
	assert.Equal(t, "Unknown CheckFailed", s.conditionOfA())
	assert.Equal(t, "closed", s.gate())
}

func TestAGateThatAReloadAdds(t *testing.T) {
	add := func(p *Policy) {
		late := p.Gates[0]
		late.Name, late.Probes = "late", []string{"c"}
		p.Gates = append(p.Gates, late)
		p.Probes = append(p.Probes, ProbePolicy{Name: "c", Condition: ConditionPolicy{Type: "nodefit.io/CReady"}, Damping: DefaultDamping()})
	}
	t.Run("gates a node that is still coming up", func(t *testing.T) {
		s := newSim(t, joining, reporting("a", failing), reporting("c", failing))
		s.reload(add)
		s.set("a", healthy)
		assert.Equal(t, []string{joinKey + "-late"}, s.taints())
	})
	t.Run("leaves a working node alone", func(t *testing.T) {
		s := newSim(t, joining, reporting("c", checkFails))
		s.reload(add)
		assert.Empty(t, s.taints())
	})
}

func TestAShutdownThatNeverReachedTheNodeOutlastsARestart(t *testing.T) {
	s := newSim(t)
	s.engine.SetHostShuttingDown(true)
	s.engine.Step(s.now)
	s.start(s.stored())
	assert.Equal(t, []string{pendingKey}, s.taints())
}

func TestALongSilenceKeepsNobodyWaiting(t *testing.T) {
	s := newSim(t)
	s.silence("a", time.Hour)
	assert.False(t, s.engine.NeedsFrequentSteps())
	s.run(59 * time.Minute)
	assert.True(t, s.engine.NeedsFrequentSteps())
}

func TestPropertyNoSequenceLosesDamageOrStrandsANode(t *testing.T) {
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(6, seed))
		s := newSim(t)
		var history []string
		var damaged, down bool
		stale := s.stored()
		acknowledge := func() { s.annotate(nodeapi.AckPrefix+"a", fmt.Sprint(len(history))); damaged = false }
		reboot := func(state State) { s.reboot(state); damaged, down = false, false }
		happenings := map[string]func(){
			"fail":              func() { s.set("a", failing) },
			"warn":              func() { s.set("a", warning) },
			"go blind":          func() { s.set("a", checkFails) },
			"hang":              func() { delete(s.results, "a") },
			"recover":           func() { s.set("a", healthy) },
			"damage":            func() { s.logFinding(damage.On("dimm", "broken")); damaged = true },
			"acknowledge":       acknowledge,
			"silence":           func() { s.silence("a", time.Minute) },
			"recheck":           func() { s.annotate(nodeapi.RecheckAnnotation, fmt.Sprint(len(history))) },
			"shut down or not":  func() { down = !down; s.engine.SetHostShuttingDown(down) },
			"join taint":        func() { s.edit(addJoinTaint) },
			"save":              func() { stale = s.stored() },
			"restart":           func() { s.start(s.stored()) },
			"restart stale":     func() { s.start(stale); stale = s.stored() },
			"restart stateless": func() { s.start(State{}) },
			"reboot":            func() { reboot(s.stored()) },
			"reboot stale":      func() { reboot(stale); stale = s.stored() },
			"reboot stateless":  func() { reboot(State{}) },
		}
		names := slices.Sorted(maps.Keys(happenings))
		for range 25 {
			name := names[random.IntN(len(names))]
			history = append(history, name)
			happenings[name]()
			s.run(time.Duration(1+random.IntN(40)) * time.Second)
			if damaged && s.conditionOfA() != "Unknown Silenced" {
				require.Regexp(t, "^False", s.conditionOfA(), "seed %d: %q", seed, history)
				require.NotEmpty(t, s.taints(), "seed %d: %q", seed, history)
			}
			require.Equal(t, "True Healthy", s.condition("nodefit.io/BReady"), "seed %d: %q", seed, history)
		}

		history = append(history, "mend")
		s.set("a", healthy)
		acknowledge()
		s.start(restarts[slices.Sorted(maps.Keys(restarts))[seed%2]](s))
		for range 2 * shutdownWait / interval {
			s.advanceClock(interval)
			s.tick()
		}
		require.Equal(t, "True Healthy", s.conditionOfA(), "seed %d: %q", seed, history)
		require.Empty(t, s.taints(), "seed %d: %q", seed, history)
		s.writes = 0
		s.run(time.Minute)
		require.Zero(t, s.writes, "seed %d: %q", seed, history)
	}
}
