package slots

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// excusingRuleset is the first in which an unreachable node stops counting against the budget.
const excusingRuleset = 2

// A cause is why a Lease is freed. It is the value of a metric's label.
type cause string

const (
	nodeGone        cause = "gone"
	nodeUnreachable cause = "unreachable"
)

// whenToFree says why a Lease may be freed, and from when. The cause is empty if it
// must stay. holder is the Node that the Lease names, or nil if there is none.
func whenToFree(lease *coordinationv1.Lease, holder *corev1.Node, unreachableAfter time.Duration) (cause, time.Time) {
	if holder == nil || string(holder.UID) != lease.Labels[nodeapi.SlotNodeLabel] {
		return nodeGone, time.Time{}
	}
	n := fleet.Read(holder)
	if !isUnreachable(n) || !isTicket(lease) && !excusesUnreachable(n) {
		return "", time.Time{}
	}
	since := n.Condition(corev1.NodeReady).LastTransitionTime.Time
	due := since.Add(unreachableAfter)
	// An agent that has outlived its kubelet would only take the Lease again. Wait until it is silent too.
	if alive := later(n.LastWrite(), lease.CreationTimestamp.Time); alive.After(since) {
		due = later(due, alive.Add(n.MaxHeartbeatAge()))
	}
	return nodeUnreachable, due
}

// countsUnreachable reports whether a node's agent could take a freed slot,
// though by its own ruleset the unreachable holder still counts.
func countsUnreachable(n fleet.Node) bool {
	return n.Summary != nil && !isUnreachable(n) && !excusesUnreachable(n)
}

func excusesUnreachable(n fleet.Node) bool {
	return n.Summary != nil && n.Summary.Ruleset >= excusingRuleset
}

func isUnreachable(n fleet.Node) bool {
	return n.Condition(corev1.NodeReady).Status == corev1.ConditionUnknown
}

// isTicket reports whether a Lease is only a place in a line. It allows no taint, so no ruleset protects it.
func isTicket(lease *coordinationv1.Lease) bool { return lease.Labels[nodeapi.TicketLabel] != "" }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
