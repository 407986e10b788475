package reporter

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

// unneededLeases returns the held Leases that can be released.
func (b *budget) unneededLeases(node *corev1.Node) []lease {
	return slices.DeleteFunc(slices.Clone(b.held.leases), func(l lease) bool {
		switch l.kind {
		case ticket:
			return b.needsTicket(l)
		case poolSlot:
			return b.needsPoolSlot(node, l)
		}
		return b.needsGateSlot(node, l)
	})
}

func (b *budget) needsTicket(l lease) bool {
	c := b.claims[l.gate]
	if c == nil {
		return b.isPending(l.gate)
	}
	// A claim that has not found its place yet will read it from this ticket.
	return c.line.arrival == "" || c.line.ticket == l.name
}

func (b *budget) needsGateSlot(node *corev1.Node, l lease) bool {
	switch c := b.claims[l.gate]; {
	case b.isPending(l.gate):
		// The gate has not passed yet, and still keeps pods off. If the slot went to
		// another node, each reboot would take one more node out of service.
		return true
	case c == nil, c.taintKey != l.taintKey:
		return b.hasLeftoverTaint(node, l.taintKey)
	default:
		return c.mayUse(node, l)
	}
}

func (b *budget) needsPoolSlot(node *corev1.Node, l lease) bool {
	for _, c := range b.claims {
		if c.mayUse(node, l) {
			return true
		}
	}
	for _, t := range node.Spec.Taints {
		ours := t.Key == l.taintKey || slices.Contains(b.plan.TaintKeys, t.Key)
		if ours && t.Value == nodeapi.FailedValue && b.hasLeftoverTaint(node, t.Key) {
			return true
		}
	}
	// It is kept through a reboot, as a gate's slot is.
	return slices.ContainsFunc(b.plan.Taints, func(t verdict.PlannedTaint) bool {
		holdsGateSlot := slices.ContainsFunc(b.held.leases, func(other lease) bool { return other.kind == gateSlot && other.gate == t.Gate })
		return b.isPending(t.Gate) && (holdsGateSlot || l.taintKey == b.plan.Summary.FailedPrefix+t.Gate)
	})
}

// mayUse reports whether a claim's taint rests on a slot, or may come to.
func (c *claim) mayUse(node *corev1.Node, l lease) bool {
	switch c.state() {
	case claimGranted:
		return slices.Contains(c.slots, l.name)
	case claimWithheld:
		return l.name == c.line.reserved || hasTaint(node, c.taintKey) // the taint must go first
	}
	return true
}

// isPending reports whether a gate holds its pending taint.
func (b *budget) isPending(gate string) bool {
	return slices.ContainsFunc(b.plan.Taints, func(t verdict.PlannedTaint) bool { return t.Gate == gate && t.Value == nodeapi.PendingValue })
}

// hasLeftoverTaint reports whether the Node has a taint that no gate asks for. Either it is
// about to be removed, or the agent has no config. Its slots stay until it has gone.
func (b *budget) hasLeftoverTaint(node *corev1.Node, key string) bool {
	return hasTaint(node, key) && !slices.ContainsFunc(b.plan.Taints, func(t verdict.PlannedTaint) bool { return t.Key == key && t.Gate != "" })
}

func (b *budget) releaseDue(now time.Time) bool { return !now.Before(b.releaseRetryAt) }

// recordRelease schedules a retry if Leases could not be released. It reports
// whether this failure is the first in a row.
func (b *budget) recordRelease(now time.Time, err error) (firstFailure bool) {
	if err == nil {
		b.releaseRetryAt = time.Time{}
		b.releaseBackoff.reset()
		return false
	}
	firstFailure = b.releaseBackoff.last == 0
	b.releaseRetryAt = now.Add(b.releaseBackoff.next(err))
	return firstFailure
}
