package verdict

import (
	"slices"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

// remedies are the conditions from which other tools choose how to repair a node.
var remedies = []struct {
	condition string
	action    probes.Action
}{
	{nodeapi.ResetCondition, probes.ActionReset},
	{nodeapi.RebootCondition, probes.ActionReboot},
	{nodeapi.ReplacementCondition, probes.ActionReplace},
}

// remedyConditions leaves out a condition whose type one of the user's probes has.
func (e *Engine) remedyConditions() (conditions []Condition) {
	for _, remedy := range remedies {
		if slices.ContainsFunc(e.policy.Probes, func(pp ProbePolicy) bool { return pp.Condition.Type == remedy.condition }) {
			continue
		}
		c, measured := e.remedyCondition(remedy.condition, remedy.action)
		switch onNode, exists := e.node.Conditions[c.Type]; {
		case c.Status == StatusTrue || measured:
			conditions = append(conditions, c)
		case exists:
			// The tools take any other status than True for a cure. So after a reboot the
			// condition stays as it is, until every probe has said whether the reboot helped.
			conditions = append(conditions, onNode)
		}
	}
	return conditions
}

// remedyCondition also reports whether every probe has a verdict.
func (e *Engine) remedyCondition(kind string, action probes.Action) (c Condition, measured bool) {
	measured = true
	for _, pp := range e.policy.Probes {
		p := e.state.Probes[pp.Name]
		status := p.status()
		measured = measured && status != ""
		if status != nodeapi.Fail {
			continue
		}
		for _, f := range p.Findings {
			if findingLevel(f) == levelFail && f.Action == string(action) {
				return Condition{Type: kind, Status: StatusTrue, Reason: f.Reason, Message: nodeapi.Cut(pp.Name+": "+f.Text(), nodeapi.MaxMessage)}, true
			}
		}
	}
	return Condition{Type: kind, Status: StatusFalse, Reason: "NotRequired"}, measured
}

// leaveToAPerson changes the action of damage that a reboot has not mended. No further reset or
// reboot would clear it, so a tool that acts on those would never stop.
func leaveToAPerson(f *nodeapi.Finding) {
	if f.Clears == nodeapi.ByAck && (f.Action == string(probes.ActionReset) || f.Action == string(probes.ActionReboot)) {
		f.Action, f.Remedy = string(probes.ActionInspect), "It came back after a reboot. Have the hardware examined, and acknowledge it once it is mended."
	}
}
