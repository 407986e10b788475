package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
// service: the other causes are looked at while the gate is not open anyway.

// acceptanceView is what the engine has worked out for the acceptance gate, and does not store.
type acceptanceView struct {
	// record is the decoded form of text, unless unreadable is set.
	text       string
	record     acceptance.Record
	unreadable error
	// failed is set while a failure stands, and final once the gate need not wait to close for it.
	failed, final bool
	// excused is set if a pending gate is not to wait for tests that it has waited for before.
	excused bool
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
		e.state.Acceptance = &nodeapi.Acceptance{Request: e.node.Annotations[nodeapi.AcceptAnnotation]}
	}
	a, g, p := e.state.Acceptance, e.state.Gates[nodeapi.AcceptanceName], e.state.Probes[nodeapi.AcceptanceName]
	view := e.readAcceptanceRecord()
	if a.Due && g.State == nodeapi.Open {
		a.Demand.Overdue = true
	}
	starting := e.isAnotherGatePending() || e.shuttingDown(now)
	settled := !starting && e.havePartsBeenListed()
	if demand := e.nextDemand(now, settled); demand.ID != "" && demand.ID != a.Demand.ID {
		a.Demand = demand
		if g.State == nodeapi.Open {
			g.makePending(now.Uptime, 0)
		}
		g.restartUnknownTimeout(now.Uptime)
	}

	result, wasHeld := view.record.Result, a.Held
	answered := result.For == a.Demand.ID && result.Status() != nodeapi.Unknown
	a.Due = a.Demand.ID != "" && !a.Demand.Waived && !answered
	a.Held = a.Due && (starting || e.isTaintedByAnotherGate())
	begins := a.Due && !a.Demand.Begun && view.record.Run != nil && view.record.Run.For == a.Demand.ID
	a.Demand.Begun = a.Demand.Begun || begins
	// The timeout is for the wait until the tests begin, and then once more for the tests themselves.
	if a.Held || wasHeld || begins || starting {
		g.restartUnknownTimeout(now.Uptime)
	}

	comparing := !settled && g.State == nodeapi.Pending
	view.failed = result.Status() == nodeapi.Fail && result.ID() != a.Waived
	view.final = view.failed && !comparing
	view.excused = a.Due && a.Demand.Overdue && !comparing
	a.Until, a.HoldsAfter = 0, g.policy.HoldOnUnknown
	if a.Due && !a.Held && !view.failed && !view.excused && g.State == nodeapi.Pending {
		a.Until = nodeapi.SecondsOf(max(g.Since, g.LastFailure) + g.policy.UnknownTimeout - g.UnknownBefore)
	}
	if !p.paused() {
		p.last = &check{started: now.Uptime, ended: now.Uptime, findings: e.acceptanceFindings(comparing)}
	}
}

func (e *Engine) readAcceptanceRecord() *acceptanceView {
	view := &e.acceptance
	if text := e.node.Annotations[nodeapi.AcceptanceAnnotation]; text != view.text {
		view.text = text
		view.record, view.unreadable = acceptance.Read(e.node.Annotations)
	}
	return view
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

// isTaintedByAnotherGate goes by the Node. A gate whose taint the budget withholds does not count,
// or a fault across the fleet would keep every new node pending.
func (e *Engine) isTaintedByAnotherGate() bool {
	return slices.ContainsFunc(e.policy.Gates, func(g GatePolicy) bool {
		return !e.isAcceptance(g.Name) && e.node.hasTaint(e.policy.Taints.Failed(g.Name))
	})
}

// nextDemand returns the zero value unless tests have just become needed.
func (e *Engine) nextDemand(now Moment, settled bool) (demand nodeapi.Demand) {
	a, inService := e.state.Acceptance, e.state.Gates[nodeapi.AcceptanceName].State == nodeapi.Open
	request := e.node.Annotations[nodeapi.AcceptAnnotation]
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

	hardware := e.hardwareDigests()
	changed := changedKinds(a.Hardware, hardware)
	if inService && demand.ID == "" {
		a.Hardware, a.Repaired = overlay(hardware, a.Hardware), false // a change waits for the next reboot or release
		return demand
	}
	// Tests that are due, and that have not begun, will be of the node as it is now.
	covered := demand.ID != "" || a.Due && !a.Demand.Begun && !a.Demand.Overdue
	id := fmt.Sprint(e.state.BootID, " ", now.Uptime.Milliseconds())
	switch {
	case covered:
	case len(changed) > 0:
		demand = nodeapi.Demand{ID: id, Why: "its parts or their firmware have changed (" + strings.Join(changed, ", ") + ")"}
	case a.Repaired:
		demand = nodeapi.Demand{ID: id, Why: "it was rebooted to mend a fault"}
	}
	a.Hardware, a.Repaired = overlay(a.Hardware, hardware), false
	return demand
}

// waiveTests accepts the node as it is: without the tests that are due, and in spite of any that have failed.
func (e *Engine) waiveTests() {
	if a := e.state.Acceptance; a != nil {
		a.Demand.Waived = a.Demand.Waived || a.Due
		if result := e.readAcceptanceRecord().record.Result; result.Status() != nodeapi.OK {
			a.Waived = result.ID()
		}
	}
}

// acceptanceAfterReboot notes whether the reboot was a repair.
func (s State) acceptanceAfterReboot() *nodeapi.Acceptance {
	if s.Acceptance == nil {
		return nil
	}
	next := *s.Acceptance
	next.Until = 0
	for name, p := range s.Probes {
		next.Repaired = next.Repaired || slices.ContainsFunc(p.Findings, func(f nodeapi.Finding) bool {
			// A test that has found a part to replace is not given another chance by a reboot.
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
	next := *published
	next.Repaired = next.Repaired || cmp.Or(e.state.Acceptance, published).Repaired
	e.state.Acceptance = &next
	if g := e.state.Gates[nodeapi.AcceptanceName]; next.Until != 0 && g.LastFailure == 0 {
		g.LastFailure = next.Until.Duration() - g.policy.UnknownTimeout // so that the deadline stays where it was
	}
}
