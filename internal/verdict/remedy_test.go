package verdict

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

var (
	stuck = &probes.Reason{
		Name: "Stuck", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot, Action: probes.ActionReboot, MilderAction: probes.ActionReset,
	}
	usedUp   = &probes.Reason{Name: "WornOut", Severity: probes.Fail, Action: probes.ActionReplace}
	wornSome = &probes.Reason{Name: "WornSome", Severity: probes.Warn, Action: probes.ActionReplace}
)

func milder(f probes.Finding) probes.Finding {
	f.Milder = true
	return f
}

func declaringStuck(s *sim) { s.policy.Probes[0].Reasons = []*probes.Reason{stuck} }

// remedies lists the remedy conditions that are True, with their reasons.
func (s *sim) remedies() (list []string) {
	for _, remedy := range remedies {
		if c := s.node.Conditions[remedy.condition]; c.Status == StatusTrue {
			list = append(list, string(remedy.action)+" "+c.Reason)
		}
	}
	return list
}

func TestARemedyConditionFollowsTheFailingFindingsOfEveryProbe(t *testing.T) {
	s := newSim(t, reporting("b", finding(wornSome)))
	assert.Equal(t, "False NotRequired", s.condition(nodeapi.ReplacementCondition), "a warning asks for nothing")

	s.set("b", finding(usedUp))
	assert.Empty(t, s.remedies(), "it waits for failAfter, as the probe does")
	s.run(time.Minute)
	s.logFinding(stuck.On("gpu", "hangs"))
	assert.Equal(t, []string{"reboot Stuck", "replace WornOut"}, s.remedies())
	assert.Equal(t, "b: part: is wrong", s.node.Conditions[nodeapi.ReplacementCondition].Message)
	assert.Contains(t, PlanWithoutConfig(s.node, time.Hour, "bad").Conditions, s.node.Conditions[nodeapi.RebootCondition])

	s.annotate(nodeapi.SilencePrefix+"b", s.now.Wall.Add(time.Hour).Format(time.RFC3339))
	assert.Equal(t, []string{"reboot Stuck"}, s.remedies())
}

func TestAMilderActionStandsUntilAWorseEventComes(t *testing.T) {
	for name, restart := range restarts {
		s := newSim(t, declaringStuck)
		s.logFinding(milder(stuck.On("gpu", "needs a reset")))
		s.start(restart(s))
		assert.Equal(t, []string{"reset Stuck"}, s.remedies(), name)

		s.logFinding(stuck.On("gpu", "needs a reboot"))
		s.logFinding(milder(stuck.On("gpu", "needs a reset")))
		s.start(restart(s))
		assert.Equal(t, []string{"reboot Stuck"}, s.remedies(), name)
		assert.Equal(t, "a: gpu: needs a reboot", s.node.Conditions[nodeapi.RebootCondition].Message, name)
	}
}

func TestARebootIsAskedForUntilItIsMeasuredAndNotTwice(t *testing.T) {
	s := newSim(t, declaringStuck)
	s.logFinding(stuck.On("gpu", "hangs"))
	delete(s.results, "a")
	s.reboot(s.stored())
	s.run(time.Minute)
	assert.Equal(t, []string{"reboot Stuck"}, s.remedies())
	s.set("a", healthy)
	assert.Empty(t, s.remedies())

	s.logFinding(stuck.On("gpu", "hangs"))
	assert.Equal(t, "False Stuck", s.conditionOfA())
	assert.Empty(t, s.remedies(), "no reboot clears it now, so a remediator would never stop")
}

func TestAUsersProbeKeepsARemedyConditionsName(t *testing.T) {
	s := newSim(t, func(s *sim) { s.policy.Probes[1].Condition.Type = nodeapi.RebootCondition })
	assert.Equal(t, "True Healthy", s.condition(nodeapi.RebootCondition))
}

func TestACheckThatFailsAfterTheRebootIsNoCure(t *testing.T) {
	s := newSim(t, declaringStuck)
	s.logFinding(stuck.On("gpu", "hangs"))
	s.results["a"] = checkFails
	s.reboot(s.stored())
	s.run(4 * time.Minute)
	assert.Equal(t, "True Stuck", s.condition(nodeapi.RebootCondition))
	s.run(2 * time.Minute)
	assert.Equal(t, "Unknown Stuck", s.condition(nodeapi.RebootCondition))
	s.set("a", healthy)
	s.run(2 * time.Minute)
	assert.Equal(t, "False NotRequired", s.condition(nodeapi.RebootCondition))
}

func TestAPartThatIsSlowToStartAsksForNothing(t *testing.T) {
	s := newSim(t, joining, reporting("a", finding(usedUp)))
	s.run(20 * time.Second)
	assert.Empty(t, s.remedies())
	s.run(20 * time.Second)
	assert.Equal(t, []string{"replace WornOut"}, s.remedies())
}
