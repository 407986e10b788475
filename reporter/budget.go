package reporter

// The budget limits how many nodes may carry failed taints.
//
//	slot      One place in the budget. It is a Lease, held by the node that created it.
//	slot set  The numbered slots that one limit allows (slotset.go).
//	claim     This node's need for slots, for one taint (claim.go). A taint for damage needs
//	          one slot. Any other needs one of its gate's, and one of its pool's.
//	attempt   One try to get a claim's slots, or to confirm those that are held.
//	ticket    A place in the line for a set that is full. It is a Lease too (line.go).
//
// A taint is added only after its slots are taken, and a slot is released only
// after its taint is removed. No agent touches another's Lease. So, in whatever
// order the agents act, they cannot add more taints than there are slots.
//
// This file decides, and does no I/O. budgetsync.go makes the requests.

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

// A budget decides which of the plan's taints may be on this node, and which
// Leases the node should take and release.
type budget struct {
	// plan is the one that claims were made from. They are keyed by gate.
	plan        *verdict.Plan
	claims      map[string]*claim
	held        heldLeases
	clusterSize nodeCount
	// releaseRetryAt is set after Leases could not be released.
	releaseRetryAt time.Time
	releaseBackoff backoff
}

func newBudget() *budget {
	return &budget{claims: map[string]*claim{}, releaseBackoff: backoff{initial: time.Second, limit: 5 * time.Minute}}
}

// updateClaims gives each taint that needs slots a claim, and drops all other
// claims. A claim starts again if what it needs has changed. recorded is the Node's summary, if any.
func (b *budget) updateClaims(now time.Time, plan *verdict.Plan, node *corev1.Node, recorded *nodeapi.Summary) {
	old := b.claims
	b.plan, b.claims = plan, map[string]*claim{}
	for _, t := range plan.Taints {
		needs := needsOf(t, plan.Pools, node)
		if len(needs.sets) == 0 {
			continue
		}
		c := old[t.Gate]
		if c == nil || !c.equal(needs) {
			c = newClaim(now, needs, node, recorded)
			b.clusterSize.expire()
		}
		b.claims[t.Gate] = c
	}
}

// sortedClaims returns the claims in the order of their gates' names.
func (b *budget) sortedClaims() (claims []*claim) {
	for _, gate := range slices.Sorted(maps.Keys(b.claims)) {
		claims = append(claims, b.claims[gate])
	}
	return claims
}

// recordAttempt moves a claim to its next state. It returns an Event if the
// taint is now withheld for a new reason.
func (b *budget) recordAttempt(now time.Time, c *claim, node *corev1.Node, a attempt) []verdict.Event {
	if a.err == nil {
		b.releaseRetryAt = time.Time{} // Leases work again, so a release need not wait
	}
	return c.record(now, node, a)
}

// recordTaintDenied gives up the slots of a taint that the API server denies, so
// that another node can use them until the taint is tried again at retryAt.
func (b *budget) recordTaintDenied(gate string, retryAt time.Time) {
	if c := b.claims[gate]; c != nil && c.state() == claimGranted {
		c.withhold(nodeapi.WriteDenied, "")
		c.nextAttempt = retryAt
	}
}

// recheck forgets what is known of the Leases and the cluster, and has each granted claim confirmed.
func (b *budget) recheck(now time.Time) {
	b.held.listed = false
	b.clusterSize.expire()
	for _, c := range b.claims {
		if c.state() == claimGranted {
			c.nextAttempt = now
		}
	}
}

// allowedTaints returns the taints of ours that should be on the Node now.
func (b *budget) allowedTaints(plan *verdict.Plan, node *corev1.Node) (taints []nodeapi.Taint) {
	for _, t := range plan.Taints {
		switch c := b.claims[t.Gate]; {
		case plan.Summary == nil:
			// The agent has no config. It keeps taints, but does not put back one that is removed.
			taints = append(taints, taintsWithKey(node, t.Key)...)
		case c == nil, c.state() == claimGranted:
			taints = append(taints, t.Taint)
		case c.state() == claimUndecided:
			taints = append(taints, currentGateTaints(node, t, plan.Summary.JoinTaint)...)
		}
	}
	return taints
}

// currentGateTaints returns the taints that keep pods off the Node for a closed
// gate: its failed taint, or else the join taint and its pending taint. Keeping
// them until the budget answers leaves no moment in which pods can be scheduled.
func currentGateTaints(node *corev1.Node, failed verdict.PlannedTaint, joinKey string) []nodeapi.Taint {
	if taints := taintsWithKey(node, failed.Key); len(taints) > 0 {
		return taints
	}
	pendingKey := verdict.TaintKeys{PendingPrefix: joinKey}.Pending(failed.Gate)
	return slices.Concat(taintsWithKey(node, joinKey), taintsWithKey(node, pendingKey))
}

// outcome says why a gate's taint is withheld, if it is, and which limit allows or withholds it.
func (b *budget) outcome(gate string) (nodeapi.Withheld, nodeapi.LimitName) {
	if c := b.claims[gate]; c != nil {
		return c.withheld, c.limit
	}
	return "", ""
}

// nextRetry returns when an attempt or a release is next due, or zero if none is.
func (b *budget) nextRetry() time.Time {
	next := b.releaseRetryAt
	for _, c := range b.claims {
		next = earliest(next, c.nextAttempt)
	}
	return next
}
