package verdict

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

var (
	newFailure = &probes.Reason{Name: "NewFailure", Severity: probes.Fail, Ruleset: 2}
	newWarning = &probes.Reason{Name: "NewWarning", Severity: probes.Warn, Ruleset: 2}
	newDamage  = &probes.Reason{Name: "NewDamage", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot, Ruleset: 2}
	nowFails   = &probes.Reason{Name: "NowFails", Severity: probes.Warn, Raised: probes.Raise{Ruleset: 2, Severity: probes.Fail}}
)

func finding(reasons ...*probes.Reason) (r Report) {
	for _, reason := range reasons {
		r.Result.Add(reason.On("part", "is wrong"))
	}
	return r
}

// underRuleset must come after any change to the gates.
func underRuleset(ruleset probes.Ruleset) func(*sim) {
	return func(s *sim) {
		s.policy.Ruleset, s.policy.NewestGates = ruleset, slices.Clone(s.policy.Gates)
		s.policy.Probes[0].Reasons = []*probes.Reason{newFailure, newWarning, newDamage, nowFails, linkDown, damage}
	}
}

func failingOnWarn(on bool) func(*sim) { return gateWith(func(g *GatePolicy) { g.FailOnWarn = on }) }

func (s *sim) useRuleset(ruleset probes.Ruleset) {
	s.policy.Ruleset = ruleset
	s.engine.Configure(s.now, s.policy)
	s.tick()
}

// worstOfA is the first of probe a's published findings.
func (s *sim) worstOfA() nodeapi.Finding {
	a, _ := s.plan.Summary.Probe("a")
	require.NotEmpty(s.t, a.Findings)
	return a.Findings[0]
}

func (s *sim) wouldClose() []nodeapi.GatePreview { return s.plan.Summary.NewerRuleset.WouldClose }

var netByA = []nodeapi.GatePreview{{Gate: "net", Causes: []string{"a"}}}

func TestANewerRuleClosesNoGate(t *testing.T) {
	for _, tt := range []struct {
		reason     *probes.Reason
		failOnWarn bool
		// published and newer are its severities under ruleset 1 and 2; newer is empty if they are the same.
		published, newer, gate string
		wouldClose             []nodeapi.GatePreview
	}{
		{newFailure, false, "warn", "fail", "open", netByA},
		{newFailure, true, "info", "fail", "open", netByA},
		{newDamage, false, "warn", "fail", "open", netByA},
		{newDamage, true, "info", "fail", "open", netByA},
		{newWarning, false, "warn", "", "open", nil},
		{newWarning, true, "info", "warn", "open", netByA},
		{nowFails, false, "warn", "fail", "open", netByA},
		{nowFails, true, "warn", "fail", "closed", nil}, // as it always did
		{linkDown, false, "fail", "", "closed", nil},
	} {
		t.Run(fmt.Sprint(tt.reason.Name, " with FailOnWarn ", tt.failOnWarn), func(t *testing.T) {
			s := newSim(t, failingOnWarn(tt.failOnWarn), underRuleset(1))
			s.set("a", finding(tt.reason))
			s.run(time.Minute)
			f := s.worstOfA()
			assert.Equal(t, []string{tt.published, tt.newer, tt.gate}, []string{f.Severity, f.NewerRuleset.Severity, s.gate()})
			assert.Equal(t, tt.wouldClose, s.wouldClose())

			s.useRuleset(2)
			s.run(time.Minute)
			assert.Equal(t, tt.gate == "closed" || tt.wouldClose != nil, s.gate() == "closed", "the preview was right")
			assert.Zero(t, s.worstOfA().NewerRuleset)
			assert.Nil(t, s.plan.Summary.NewerRuleset)
		})
	}
}

func TestTheConditionSaysThatTheNewerRulesetWouldFail(t *testing.T) {
	s := newSim(t, underRuleset(1), reporting("a", finding(newFailure)))
	assert.Equal(t, Condition{Type: "nodefit.io/AReady", Status: "True", Reason: "NewFailure", Message: "part: is wrong (ruleset 2 would fail it)"},
		s.node.Conditions["nodefit.io/AReady"])
}

func TestEveryReasonOfANewerProbeIsNewer(t *testing.T) {
	s := newSim(t, underRuleset(1), func(s *sim) {
		s.policy.Probes[0].Ruleset, s.policy.Gates[0].Probes = 2, []string{"b"}
	})
	s.set("a", failing)
	s.run(time.Minute)
	assert.Equal(t, "True LinkDown", s.conditionOfA())
	assert.Equal(t, netByA, s.wouldClose())

	s.annotate(nodeapi.SilencePrefix+"a", "2031-01-01T00:00:00Z")
	assert.Empty(t, s.wouldClose(), "a silenced probe closes nothing")
}

func TestTheUsersSeverityOutranksTheRuleset(t *testing.T) {
	for severity, gate := range map[probes.Severity]string{probes.Fail: "closed", probes.Info: "open"} {
		s := newSim(t, underRuleset(1), reporting("a", finding(newFailure)), func(s *sim) {
			s.policy.Probes[0].Severities = map[string]probes.Severity{"NewFailure": severity}
		})
		s.run(time.Minute)
		assert.Equal(t, gate, s.gate())
		assert.Zero(t, s.worstOfA().NewerRuleset)
		assert.Empty(t, s.wouldClose())
	}
}

func TestALatchFollowsTheRulesetAcrossRestarts(t *testing.T) {
	for name, state := range restarts {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, underRuleset(1))
			s.logFinding(newDamage.On("part", "is damaged"))
			s.log = nil // only the latch tells of it now
			s.policy.Ruleset = 2
			s.start(state(s))
			assert.Equal(t, "False NewDamage", s.conditionOfA())

			s.policy.Ruleset = 1
			s.start(state(s))
			s.run(2 * time.Minute)
			assert.Equal(t, "True NewDamage", s.conditionOfA())
			assert.Empty(t, s.taints())
		})
	}
}

// An agent of the first release publishes a stored latch with the severity that it finds there.
func TestAStoredLatchDoesNotFailAnAgentThatIsRolledBack(t *testing.T) {
	s := newSim(t, underRuleset(2))
	s.logFinding(newDamage.On("part", "is damaged"))
	s.useRuleset(1)
	assert.Equal(t, "warn", s.stored().Probes["a"].Evidence.Latches["NewDamage part"].Finding.Severity)
}

func TestAnOldLatchGainsItsAction(t *testing.T) {
	s := newSim(t, underRuleset(1))
	s.logFinding(damage.On("part", "is damaged"))
	state := s.stored()
	state.Probes["a"].Evidence.Latches["Damage part"].Finding.Action = ""
	s.start(state)
	assert.Equal(t, "inspect", s.worstOfA().Action)
}

// Two nodes see the same faults, and one of them also sees those that only ruleset 2 knows.
func TestUnderRuleset1NewerFindingsNeverChangeATaint(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		failOnWarn := failingOnWarn(seed%2 == 0)
		before, after := newSim(t, failOnWarn, underRuleset(1)), newSim(t, failOnWarn, underRuleset(1))
		for step := range 40 {
			old := [][]*probes.Reason{nil, nil, {linkSlow}, {linkDown}, {nowFails}}[random.IntN(5)]
			newer := [][]*probes.Reason{nil, {newFailure}, {newWarning}, {newDamage}}[random.IntN(4)]
			before.set("a", finding(old...))
			after.set("a", finding(slices.Concat(old, newer)...))
			// Both are checked at the same moments, though one may have a timer running.
			for range 1 + random.IntN(60) {
				for _, s := range []*sim{before, after} {
					s.advanceClock(2 * time.Second)
					s.set("a", s.results["a"])
				}
				require.Equal(t, before.taints(), after.taints(), "seed %d, step %d", seed, step)
			}
		}
	}
}
