package verdict

import (
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

const workLabel = "example.com/upgrade"

var upgradeFailed = &probes.Reason{Name: "UpgradeFailed", Severity: probes.Fail, Certain: true, Ruleset: 2}

// withWork gives probe a its signs of work, and an hour's limit.
func withWork(s *sim) {
	s.policy.Ruleset, s.policy.WorkTimeout = 2, time.Hour
	s.policy.Probes[0].WorkSigns = []probes.WorkSign{
		{Label: workLabel, Values: []string{"running"}, Work: "an upgrade"},
		{Label: workLabel, Values: []string{"failed"}, Work: "an upgrade", Failed: upgradeFailed},
	}
}

func (s *sim) showWork(state string) {
	s.labels = map[string]string{workLabel: state}
	s.edit(func(n *Node) {
		n.Labels = maps.Clone(n.Labels)
		n.Labels[workLabel] = state
	})
}

func TestPlannedWorkHoldsTheGatePendingAndIsNoFault(t *testing.T) {
	for name, restart := range restarts {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, withWork)
			s.showWork("running")
			s.results["a"] = failing
			s.logFinding(damage.On("gpu", "did not start"))
			s.run(20 * time.Minute)
			s.start(restart(s))
			s.run(20 * time.Minute)
			assert.NotContains(t, s.checked, "a")
			assert.Equal(t, "Unknown PlannedWork", s.conditionOfA())
			assert.Equal(t, []string{pendingKey}, s.taints())
			assert.Nil(t, s.plan.Taints[0].Budget)

			s.showWork("done")
			s.run(14 * time.Minute)
			assert.Equal(t, "pending", s.gate(), "it has all of pendingTimeout to start")
			s.set("a", healthy)
			assert.Equal(t, "open", s.gate())
			s.start(restart(s))
			s.run(time.Minute)
			assert.Equal(t, "True Healthy", s.conditionOfA(), "the log's line stays uncounted")
			assert.NotContains(t, s.eventReasons(), "GateClosed")

			s.logFinding(damage.On("gpu", "is lost"))
			assert.Equal(t, "closed", s.gate())
		})
	}
}

func TestPlannedWorkDoesNotExcuseEarlierDamage(t *testing.T) {
	s := newSim(t, withWork)
	s.logFinding(damage.On("gpu", "is lost"))
	s.showWork("running")
	s.run(time.Minute)
	assert.True(t, s.engine.Advise("a").Paused)
	assert.Equal(t, "False Damage", s.conditionOfA())
	s.showWork("done")
	s.run(5 * time.Minute)
	assert.Equal(t, []string{failedKey}, s.taints())
	assert.True(t, s.plan.Taints[0].Damaged)
}

func TestAnotherProbeStillClosesTheGateDuringWork(t *testing.T) {
	s := newSim(t, withWork)
	s.showWork("running")
	s.set("b", failing)
	s.run(16 * time.Minute)
	assert.Equal(t, []string{failedKey}, s.taints())
}

func TestWorkThatHasFailedClosesTheGateAtOnce(t *testing.T) {
	s := newSim(t, withWork)
	s.showWork("running")
	s.showWork("failed")
	assert.Equal(t, "False UpgradeFailed", s.conditionOfA())
	assert.Equal(t, []string{failedKey}, s.taints())
	s.showWork("done")
	s.run(2 * time.Minute)
	assert.Empty(t, s.taints())
}

func TestWorkHasATimeLimit(t *testing.T) {
	interruptions := map[string]func(*sim){
		"with nothing in between":       func(*sim) {},
		"through a restart":             func(s *sim) { s.start(s.stored()) },
		"through a lost state file":     func(s *sim) { s.start(State{}) },
		"through a reboot":              func(s *sim) { s.reboot(s.stored()) },
		"though the work starts afresh": func(s *sim) { s.showWork("done"); s.showWork("running") },
	}
	for name, interrupt := range interruptions {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, withWork)
			s.showWork("running")
			s.results["a"] = failing
			s.run(50 * time.Minute)
			interrupt(s)
			s.run(9 * time.Minute)
			assert.Equal(t, "pending", s.gate())
			s.run(2 * time.Minute)
			assert.Equal(t, "closed", s.gate())

			s.set("a", healthy)
			s.run(2 * time.Minute)
			assert.Equal(t, "open", s.gate(), "a label that is stuck keeps no sound node out")
			assert.Equal(t, "True PlannedWorkOverdue", s.conditionOfA())
		})
	}
}

func TestWorkThatFollowsASuccessHasItsOwnLimit(t *testing.T) {
	s := newSim(t, withWork)
	for range 2 {
		s.showWork("running")
		s.run(40 * time.Minute)
		assert.Equal(t, "Unknown PlannedWork", s.conditionOfA())
		s.showWork("done")
		s.run(time.Minute)
	}
}

func TestWhatPlannedWorkLeavesOpen(t *testing.T) {
	for name, tt := range map[string]struct {
		setUp  func(*sim)
		paused bool
	}{
		"a gate under the first ruleset": {func(s *sim) { s.policy.Ruleset = 1 }, true},
		"a gate for start-up only":       {gateWith(func(g *GatePolicy) { g.StartupOnly = true }), true},
		"a node with no such hardware":   {reporting("a", absent), true},
		"a config with no time for it":   {func(s *sim) { s.policy.WorkTimeout = 0 }, false},
	} {
		s := newSim(t, withWork, tt.setUp)
		s.showWork("running")
		s.run(time.Minute)
		assert.Equal(t, "open", s.gate(), name)
		assert.Equal(t, tt.paused, s.engine.Advise("a").Paused, name)
	}
}

func TestNoMixOfWorkAndRestartsFailsASoundNode(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 1))
	for range 30 {
		s := newSim(t, withWork)
		s.showWork("running")
		s.results["a"] = failing
		for range 8 {
			switch random.IntN(4) {
			case 0:
				s.logFinding(damage.On("gpu", "did not start"))
			case 1:
				s.start(s.stored())
			case 2:
				s.start(State{})
			default:
				s.reboot(s.stored())
			}
			s.run(time.Duration(random.IntN(30)) * time.Second)
			require.Equal(t, []string{pendingKey}, s.taints())
			require.NotEqual(t, StatusTrue, s.node.Conditions[nodeapi.RebootCondition].Status)
		}
		s.results["a"] = healthy
		s.showWork("done")
		s.run(5 * time.Second)
		require.Empty(t, s.taints())
	}
}

func TestWorkThatEndsWhileTheAgentIsAwayLeavesTheGateItsTime(t *testing.T) {
	for name, restart := range restarts {
		s := newSim(t, withWork)
		s.showWork("running")
		s.run(20 * time.Minute)
		state := restart(s)
		s.labels, s.results["a"] = nil, failing
		delete(s.node.Labels, workLabel)
		s.start(state)
		s.run(10 * time.Minute)
		assert.Equal(t, "pending", s.gate(), name)
	}
}

func TestWorkThatBeganWhileTheAgentWasAwayCoversItsLines(t *testing.T) {
	s := newSim(t, withWork)
	state := s.stored()
	s.advanceClock(time.Minute)
	s.log = []Sighting{{Probe: "a", Finding: damage.On("gpu", "did not start"), At: s.now.Uptime, Position: host.Position{Seq: 1}}}
	s.advanceClock(time.Minute)
	s.labels, s.node.Labels[workLabel] = map[string]string{workLabel: "running"}, "running"
	s.start(state)
	assert.Equal(t, "Unknown PlannedWork", s.conditionOfA())
}

func TestSpellsOfWorkCannotKeepAFailingGatePending(t *testing.T) {
	s := newSim(t, withWork, joining, reporting("a", failing))
	for range 2 {
		s.showWork("running")
		s.run(time.Minute)
		s.showWork("done")
		s.run(12 * time.Minute)
	}
	assert.Equal(t, "closed", s.gate())
}

func TestUnderTheFirstRulesetWorkDoesNotHoldAJoiningNode(t *testing.T) {
	s := newSim(t, withWork, func(s *sim) {
		s.policy.Ruleset, s.labels, s.node.Labels = 1, map[string]string{workLabel: "running"}, map[string]string{workLabel: "running"}
	}, joining)
	s.run(5 * time.Second)
	assert.Empty(t, s.taints())
}

func TestWorkOnANodeWithOneGPUOut(t *testing.T) {
	lost := &probes.Reason{Name: "Lost", Severity: probes.Fail, Certain: true}
	for name, fault := range map[string]func(*sim){
		"latched":  func(s *sim) { s.logFinding(onlyOn("g1", damage)) },
		"measured": func(s *sim) { s.set("a", threeGPUs(onlyOn("g1", lost))) },
	} {
		for ruleset, want := range map[probes.Ruleset]string{1: "closed g1", 2: "pending"} {
			s := newSim(t, withWork, deviceScope, reporting("a", threeGPUs()), func(s *sim) { s.policy.Ruleset = ruleset })
			fault(s)
			s.showWork("running")
			s.run(20 * time.Minute)
			assert.Equal(t, want, s.scope(), name)
			s.showWork("done")
			assert.Equal(t, "closed g1", s.scope(), name)
		}
	}
}
