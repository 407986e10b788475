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
		if c := e.remedyCondition(remedy.condition, remedy.action); c.Type != "" {
			conditions = append(conditions, c)
		}
	}
	return conditions
}

// remedyCondition is empty if the Node does not have the condition yet, and it cannot be decided.
func (e *Engine) remedyCondition(kind string, action probes.Action) Condition {
	onNode := e.node.Conditions[kind]
	next := Condition{Type: kind, Status: StatusFalse, Reason: "NotRequired"}
	// The tools take any other status than True for a cure. So after a reboot the condition
	// stays as it is, until the probes have had their time to say whether the reboot helped.
	undecided := false
	for _, pp := range e.policy.Probes {
		p := e.state.Probes[pp.Name]
		switch status := p.status(); {
		case status == nodeapi.Fail:
			// A gate that is pending has no damping, but a GPU that is slow to start needs no reboot.
			damped := !e.pendingGateWaitsFor(pp.Name) || onNode.Status == StatusTrue || p.Damper.lasted(levelFail, p.lastMeasured()) >= pp.Damping.FailAfter
			for _, f := range p.Findings {
				if findingLevel(f) == levelFail && f.Action == string(action) && (damped || f.Certain) {
					return Condition{Type: kind, Status: StatusTrue, Reason: f.Reason, Message: nodeapi.Cut(pp.Name+": "+f.Text(), nodeapi.MaxMessage)}
				}
			}
		case status == "":
			undecided = true
		case status == nodeapi.Unknown && p.Silence == nil && p.declared(onNode.Reason) != nil: // it raised the condition
			undecided = undecided || e.pendingGateWaitsFor(pp.Name) || p.Work.underWay()
			next = Condition{Type: kind, Status: StatusUnknown, Reason: onNode.Reason, Message: pp.Name + " cannot be measured"}
		}
	}
	if undecided {
		return onNode
	}
	return next
}

// leaveToAPerson changes the action of damage that a reboot has not mended. No further reset or
// reboot would clear it, so a tool that acts on those would never stop.
func leaveToAPerson(f *nodeapi.Finding) {
	if f.Clears == nodeapi.ByAck && (f.Action == string(probes.ActionReset) || f.Action == string(probes.ActionReboot)) {
		f.Action, f.Remedy = string(probes.ActionInspect), "It came back after a reboot. Have the hardware examined, and acknowledge it once it is mended."
	}
}
