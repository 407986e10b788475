package repair

import (
	"cmp"
	"context"
	"time"

	"nodefit.io/nodefit/cmd/nodefit-controller/internal/events"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
)

// maxActsPerRound keeps a fault across the fleet from holding up the repairs under way with its Events and tickets.
const maxActsPerRound = 20

// considerAll decides about each node that has a fault, and that nobody is at work on.
func (r *reconciler) considerAll(ctx context.Context, s *survey) {
	var acts int
	for _, v := range s.nodes {
		if acts < maxActsPerRound && r.isCandidate(v) && r.consider(ctx, s, v) {
			acts++
		}
	}
}

func (r *reconciler) isCandidate(v nodeView) bool {
	// A node that was handed over, and is back in service, was put there by a person who knew of its fault.
	handedOver := v.repairs.Ticket != nil && v.repairs.Ticket.HandedOver
	return v.fault.need != needsNothing && !v.record.InProgress() && !handedOver && r.passes[v.Name] == nil && r.config.Selector.Matches(v.Node)
}

// consider acts on one node, or says why not. It reports whether it has sent any request.
func (r *reconciler) consider(ctx context.Context, s *survey, v nodeView) (acted bool) {
	now, m := time.Now(), r.memo(v.Name)
	if now.Sub(v.fault.since) < r.config.After && now.Sub(m.seen) < r.config.After {
		return false
	}
	d := r.config.decide(v.fault, v.repairs, now)
	doubt := s.failsAlike(v.fault)
	if !v.fault.tainted {
		doubt = cmp.Or(doubt, "the gate's taint is not on, because the agent only observes or the budget is spent")
	}
	hindrance := doubt
	if d.drains() {
		hindrance = cmp.Or(doubt, r.hindrance(s, v, now))
	}
	if r.config.Mode == nodeapi.Observe {
		if hindrance != "" {
			return r.say(ctx, v.Name, "WouldRepair", "it would "+d.String()+". But it would wait, since "+hindrance)
		}
		if d.drains() {
			s.out[v.Name] = v.Labels // so that the nodes after it are shown to wait
		}
		return r.say(ctx, v.Name, "WouldRepair", "it would "+d.String())
	}
	// A person can be asked for while the drain still has to wait.
	if doubt == "" && needsTicket(v.repairs, d) {
		logError(ctx, v.Name, "open a ticket", r.openTicket(ctx, v.Name))
		return true
	}
	switch {
	case hindrance == "" && !d.drains():
		return false
	case hindrance == "" && m.start.isOver():
		m.hindrance, acted = r.tryToStart(ctx, s, v), true
		m.start.extend()
	}
	if hindrance = cmp.Or(hindrance, m.hindrance); hindrance != "" {
		acted = r.say(ctx, v.Name, "RepairWaits", "the repair of "+v.fault.String()+" waits, since "+hindrance) || acted
	}
	return acted
}

// hindrance says what in the cache keeps a node from being drained now, or returns "".
func (r *reconciler) hindrance(s *survey, v nodeView, now time.Time) string {
	switch window, limit := maintenance.WaitForWindow(r.config.Windows, now), s.out.Blocks(v.Name, s.limits(v.Node)); {
	case v.Spec.Unschedulable:
		return "someone else has cordoned the node"
	case !fleet.Node{Node: v.Node}.KubeletReady():
		return "the kubelet is not ready"
	case s.keepsFailing() != "":
		return s.keepsFailing()
	case window != nil:
		return "the next window opens at " + window.Until.Format(time.RFC3339)
	case limit != nil:
		return limit.Limit + " is reached"
	}
	return ""
}

// say sends an Event, unless the last one about the node said the same. It reports whether it has.
func (r *reconciler) say(ctx context.Context, node, reason, message string) bool {
	m := r.memo(node)
	if m.said == message {
		return false
	}
	m.said = message
	events.Normal(ctx, r.live, node, reason, message)
	return true
}
