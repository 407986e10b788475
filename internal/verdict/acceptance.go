package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

// The acceptance gate waits for tests that the controller runs. Its probe reads nothing of the
// host: the engine makes its findings from the controller's record on the Node.
//
//	                  joined, repaired, changed or asked for
//	tested or exempt ───────────────────────────────────────▶ due ──── unknownTimeout ───▶ overdue
//	       ▲                                                   │                              │
//	       └────────── a pass, a failure or a waiver ──────────┴──────────────────────────────┘
//
// The probe is unknown while tests are due. Only a request takes a node that is at work out of
// service: the other causes are looked at while it is out anyway.

// podsPatience is the longest that a node stays pending for its own pods to leave. Nothing evicts
// them, and pending taints are outside the budget: a fleet may be rebooted with new firmware and no drain.
const podsPatience = 5 * time.Minute

// acceptanceView is what the engine has worked out for the acceptance gate, and does not store.
type acceptanceView struct {
	// record is the decoded form of text, unless unreadable is set.
	text       string
	record     acceptance.Record
	unreadable error
	// comparing is set while the node starts, and its parts have yet to be compared with the tested ones.
	comparing bool
}

// isAcceptance reports whether a name is that of the acceptance gate and its probe. With the gate
// switched off, the name is free for the user's own.
func (e *Engine) isAcceptance(name string) bool {
	return e.policy.Acceptance && name == nodeapi.AcceptanceName
}

// updateAcceptance gives the acceptance probe its findings. The other gates must have had their step.
func (e *Engine) updateAcceptance(now Moment) {
	if e.node.UID == "" {
		return
	}
	if e.state.Acceptance == nil {
		e.state.Acceptance = &nodeapi.Acceptance{Request: e.node.Annotations[nodeapi.AcceptAnnotation], Waived: e.state.WaivedTests}
	}
	a, g, p := e.state.Acceptance, e.state.Gates[nodeapi.AcceptanceName], e.state.Probes[nodeapi.AcceptanceName]
	starting := e.isAnotherGatePending() || e.shuttingDown(now)
	settled := !starting && e.havePartsBeenListed()
	if demand := e.takeDemand(now, settled); demand.ID != "" && demand.ID != a.Demand.ID {
		a.Demand, a.Until, a.Left = demand, 0, nodeapi.SecondsOf(g.policy.UnknownTimeout)
		if g.State == nodeapi.Open {
			g.makePending(now.Uptime, 0)
		}
	}
	result := e.acceptanceRecord().Result
	if result.IsConclusive() {
		a.Failed = result.Status() == nodeapi.Fail && result.ID() != a.Waived
	}
	a.Due = a.Demand.ID != "" && !a.Demand.Waived && (result.For != a.Demand.ID || !result.IsConclusive())
	a.Held = starting || a.Due && e.isKeptOutByAnotherGate()
	a.HoldsAfter = g.policy.HoldOnUnknown || a.Failed
	e.updateTestsDeadline(now, g)

	e.acceptance.comparing = !settled && g.State == nodeapi.Pending
	if !p.paused() {
		p.last = &check{started: now.Uptime, ended: now.Uptime, findings: e.acceptanceFindings()}
	}
}

func (e *Engine) acceptanceRecord() acceptance.Record {
	view := &e.acceptance
	if text := e.node.Annotations[nodeapi.AcceptanceAnnotation]; text != view.text {
		view.text = text
		view.record, view.unreadable = acceptance.Read(e.node.Annotations)
	}
	return view.record
}

// updateTestsDeadline runs the gate's unknownTimeout: once for the wait until the tests begin, and
// once more for the tests themselves. It stands still while the node is held.
func (e *Engine) updateTestsDeadline(now Moment, g *gate) {
	a, record, uptime := e.state.Acceptance, e.acceptanceRecord(), nodeapi.SecondsOf(now.Uptime)
	if a.Until != 0 {
		a.Left = a.Until - uptime
	}
	if a.Due && !a.Demand.Begun && record.Run != nil && record.Run.For == a.Demand.ID {
		a.Demand.Begun, a.Left = true, nodeapi.SecondsOf(g.policy.UnknownTimeout)
	}
	if record.WaitsFor == a.Demand.ID && record.Waits == acceptance.WaitsForPods && !a.Requested() {
		a.Left = min(a.Left, nodeapi.SecondsOf(podsPatience))
	}
	// A gate may also be open because it was silenced, or because the Node has lost its record.
	if a.Due && (a.Left <= 0 || g.State == nodeapi.Open) {
		a.Demand.Overdue = true
	}
	switch {
	case !a.Due || a.Demand.Overdue:
		a.Until, a.Left = 0, 0
	case a.Held:
		a.Until = 0
	default:
		a.Until, a.Left = uptime+a.Left, 0
	}
}

// classifyAcceptance is classifyMembers for the acceptance gate's one probe, which has timers of its own.
func (e *Engine) classifyAcceptance(p *probe) members {
	a, name := e.state.Acceptance, []string{nodeapi.AcceptanceName}
	switch {
	case p.Silence != nil:
		return members{}
	case a == nil, e.node.UID == "", e.acceptance.comparing:
		return members{unknown: name, awaited: true}
	case p.status() == nodeapi.Fail, p.status() == nodeapi.Warn && e.state.Gates[nodeapi.AcceptanceName].policy.FailOnWarn:
		return members{failing: name, final: true}
	case a.Due && !a.Demand.Overdue:
		return members{unknown: name, awaited: true}
	case a.Due && a.HoldsAfter && e.state.Gates[nodeapi.AcceptanceName].State != nodeapi.Open:
		return members{failing: name, final: true}
	case !a.Due && p.status() == nodeapi.Unknown: // the record cannot be read
		return members{unknown: name}
	}
	return members{}
}

func (e *Engine) isAnotherGatePending() bool {
	for name, g := range e.state.Gates {
		if !e.isAcceptance(name) && g.State == nodeapi.Pending && !g.empty {
			return true
		}
	}
	return false
}

// havePartsBeenListed waits for the probes that are in no gate too.
func (e *Engine) havePartsBeenListed() bool {
	for name, p := range e.state.Probes {
		if !e.isAcceptance(name) && p.last == nil && !p.paused() && !p.policy.Optional {
			return false
		}
	}
	return true
}

// isKeptOutByAnotherGate goes by the Node. A gate whose taint the budget withholds does not count,
// or a fault across the fleet would keep every new node pending.
func (e *Engine) isKeptOutByAnotherGate() bool {
	return slices.ContainsFunc(e.policy.Gates, func(g GatePolicy) bool {
		return !e.isAcceptance(g.Name) && g.Effect != "PreferNoSchedule" && e.node.hasTaint(e.policy.Taints.Failed(g.Name))
	})
}

// takeDemand returns the zero value unless tests have just become needed. It notes each cause as dealt with.
func (e *Engine) takeDemand(now Moment, settled bool) (demand nodeapi.Demand) {
	a, request := e.state.Acceptance, e.node.Annotations[nodeapi.AcceptAnnotation]
	switch {
	case request != a.Request && request != "":
		demand = nodeapi.Demand{ID: request, Why: strings.TrimSpace("they were asked for " + nodeapi.Requester(request))}
	case e.state.Joining:
		demand = nodeapi.Demand{ID: "joined " + e.node.UID, Why: "the node is new"}
	}
	a.Request, e.state.Joining = request, false
	if !settled {
		return demand
	}

	hardware, repaired := e.hardwareDigests(), a.Repaired
	a.Repaired = false
	if demand.ID == "" && e.state.Gates[nodeapi.AcceptanceName].State == nodeapi.Open && !e.isKeptOutByAnotherGate() {
		a.Hardware = a.Hardware.Or(hardware) // the node is at work, so a change waits for its next reboot or release
		return demand
	}
	changed := a.Hardware.ChangedIn(hardware)
	a.Hardware = hardware.Or(a.Hardware)
	switch id := fmt.Sprint(e.state.BootID, " ", now.Uptime.Milliseconds()); {
	case demand.ID != "", a.Due && !a.Demand.Begun && !a.Demand.Overdue: // those tests will be of the node as it is now
	case len(changed) > 0:
		demand = nodeapi.Demand{ID: id, Why: "its parts or their firmware have changed (" + strings.Join(changed, ", ") + ")"}
	case repaired:
		demand = nodeapi.Demand{ID: id, Why: "it was rebooted to mend a fault"}
	}
	return demand
}

// waiveTests accepts the node as it is: without the tests that are due, and in spite of any that have failed.
func (e *Engine) waiveTests() {
	if a := e.state.Acceptance; a != nil {
		a.Demand.Waived, a.Failed = a.Demand.Waived || a.Due, false
		if result := e.acceptanceRecord().Result; result.Status() != nodeapi.OK {
			a.Waived = result.ID()
		}
	}
}

// forgetAcceptance is for a gate that is switched off. Switching it on again must not undo an acknowledgement.
func (s *State) forgetAcceptance() {
	if s.Acceptance != nil {
		s.WaivedTests, s.Acceptance = s.Acceptance.Waived, nil
	}
}

// acceptanceAfterReboot keeps the time that is left, and notes whether the reboot was a repair.
func (s State) acceptanceAfterReboot() *nodeapi.Acceptance {
	if s.Acceptance == nil {
		return nil
	}
	next := *s.Acceptance
	if next.Until != 0 {
		next.Until, next.Left = 0, next.Until-nodeapi.SecondsOf(s.Uptime)
	}
	for name, p := range s.Probes {
		next.Repaired = next.Repaired || slices.ContainsFunc(p.Findings, func(f nodeapi.Finding) bool {
			// A part that a test has found to need replacing is not given another chance by a reboot.
			replaced := f.Action == string(probes.ActionReplace) && name != nodeapi.AcceptanceName
			return findingLevel(f) == levelFail && (replaced || f.Action == string(probes.ActionReset) || f.Action == string(probes.ActionReboot))
		})
	}
	return &next
}

// mergeAcceptance takes the published state. If the state file was newer, the same inputs lead to it again.
func (e *Engine) mergeAcceptance(published *nodeapi.Acceptance) {
	if published == nil || !e.policy.Acceptance {
		return
	}
	next, local := *published, cmp.Or(e.state.Acceptance, published)
	next.Repaired = next.Repaired || local.Repaired
	if local.Demand == next.Demand && local.Left > 0 && next.Left > 0 {
		next.Left = min(next.Left, local.Left) // only the state file knows how long the last boot went on
	}
	e.state.Acceptance = &next
}
