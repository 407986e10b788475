package reporter

// The budget limits how many nodes may carry a gate's failed taint.
//
//	slot      One place in the budget. It is a Lease, held by the node that created it.
//	slot set  The numbered slots that one limit allows.
//	claim     This node's need for a slot, for one taint. It lasts while the plan has that taint.
//	attempt   One try to get a slot, or to confirm the one that is held.
//
// A claim is in one of three states, and attempts move it between them:
//
//	                 got a slot
//	  undecided ─────────────────────▶ granted
//	      │                             │   ▲
//	      │ (a) (b)         (a) (b) (c) │   │ got a slot
//	      │                             ▼   │
//	      └──────────────────────────▶ withheld
//
//	(a) BudgetSpent        The slots that were tried are taken.
//	(b) BudgetUnavailable  Three attempts in a row failed, and the taint is not on the Node.
//	(c) WriteDenied        The API server denies the taint.
//
//	undecided  The gate keeps the taint that it already has, if any.
//	granted    The taint is on. The slot is confirmed at each heartbeat.
//	withheld   The taint is off. Attempts go on, with growing delays.
//
// A taint is added only after its slot is taken, and a slot is released only
// after its taint is removed. No agent touches another's slot. So, in whatever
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

const (
	// maxBudgetFailures is how many attempts in a row may fail before the budget
	// counts as unavailable. Without it, one busy moment of the API server would
	// remove pending taints, and make every waiting node write its annotation.
	maxBudgetFailures = 2
	// slotsPerAttempt is how many slots one attempt tries, whatever the size of the cluster.
	slotsPerAttempt = 3
	// slotsPerAttemptTainted is the same for a node that already has the taint.
	// It tries harder, so that it seldom removes a taint that the budget has room for.
	slotsPerAttemptTainted = 4 * slotsPerAttempt
)

// A budget decides which of the plan's taints may be on this node, and which
// slots the node should take and release.
type budget struct {
	// claims is keyed by gate.
	claims      map[string]*claim
	held        heldSlots
	clusterSize nodeCount
	// releaseRetryAt is set after slots could not be released.
	releaseRetryAt time.Time
	releaseBackoff backoff
}

type claimState int

const (
	claimUndecided claimState = iota
	claimGranted
	claimWithheld
)

// A claim is this node's need for one slot of a set, for one taint.
type claim struct {
	set      slotSet
	taintKey string

	// slot is the name of the Lease that allows the taint, and withheld says why
	// there is none. At most one of them is set.
	slot     string
	withheld nodeapi.Withheld

	// nextAttempt is zero if no attempt is needed.
	nextAttempt time.Time
	backoff     backoff
	// failures counts the attempts in a row that ended in an error.
	failures int
	search   slotSearch
}

// An attempt is the result of one try to get a slot. If neither slot nor err is
// set, every slot that was tried is taken.
type attempt struct {
	slot string
	// setSize is how many slots the set has.
	setSize int
	err     error
}

func newBudget() *budget {
	return &budget{claims: map[string]*claim{}, releaseBackoff: backoff{initial: time.Second, limit: 5 * time.Minute}}
}

// updateClaims gives each taint that needs a slot a claim, and drops all other
// claims. A claim starts again if its limit, pool or taint key has changed.
func (b *budget) updateClaims(now time.Time, plan *verdict.Plan, node *corev1.Node) {
	old := b.claims
	b.claims = map[string]*claim{}
	for _, t := range plan.Taints {
		if t.Budget == nil {
			continue
		}
		set := gateSlotSet(t.Gate, *t.Budget, node)
		c := old[t.Gate]
		if c == nil || c.set != set || c.taintKey != t.Key {
			c = newClaim(now, set, t.Key, node)
			b.clusterSize.expire()
		}
		b.claims[t.Gate] = c
	}
}

func newClaim(now time.Time, set slotSet, taintKey string, node *corev1.Node) *claim {
	c := &claim{set: set, taintKey: taintKey, nextAttempt: now, backoff: backoff{initial: 2 * time.Second, limit: 2 * time.Minute}}
	// A taint that was withheld before a restart starts as withheld, so that the restart writes nothing.
	if summary, _ := nodeapi.ReadSummary(node.Annotations); summary != nil && !hasTaint(node, taintKey) {
		gate, _ := summary.Gate(set.gate)
		c.withheld = gate.Withheld
	}
	return c
}

func (c *claim) state() claimState {
	switch {
	case c.slot != "":
		return claimGranted
	case c.withheld != "":
		return claimWithheld
	}
	return claimUndecided
}

func (c *claim) withhold(reason nodeapi.Withheld) { c.slot, c.withheld = "", reason }

func (c *claim) attemptDue(now time.Time) bool {
	return !c.nextAttempt.IsZero() && !now.Before(c.nextAttempt)
}

// slotsToTry returns how many slots the next attempt may try to take.
func (c *claim) slotsToTry(node *corev1.Node, setSize int) int {
	if hasTaint(node, c.taintKey) {
		return min(slotsPerAttemptTainted, setSize)
	}
	return min(slotsPerAttempt, setSize)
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
	if a.err != nil {
		c.failures++
	} else {
		c.failures = 0
		b.releaseRetryAt = time.Time{} // Leases work again, so a release need not wait
	}
	if a.slot != "" {
		c.slot, c.withheld, c.nextAttempt = a.slot, "", time.Time{}
		c.backoff.reset()
		return nil
	}
	c.nextAttempt = now.Add(c.backoff.next(a.err))

	var reason nodeapi.Withheld
	var event verdict.Event
	switch {
	case a.err == nil:
		reason = nodeapi.BudgetSpent
		event = warning(string(reason), "gate %s is closed, but its taint is withheld: no free slot was found in its budget of %d (maxTainted: %s)", c.set.gate, a.setSize, c.set.limit)
	case c.failures > maxBudgetFailures && !hasTaint(node, c.taintKey):
		reason = nodeapi.BudgetUnavailable
		event = warning(string(reason), "gate %s is closed, but its taint is withheld: the budget cannot be consulted: %v", c.set.gate, a.err)
	default:
		return nil
	}
	if c.withheld == reason {
		return nil
	}
	c.withhold(reason)
	return []verdict.Event{event}
}

// recordTaintDenied gives up the slot of a taint that the API server denies, so
// that another node can use it until the taint is tried again at retryAt.
func (b *budget) recordTaintDenied(gate string, retryAt time.Time) {
	if c := b.claims[gate]; c != nil && c.state() == claimGranted {
		c.withhold(nodeapi.WriteDenied)
		c.nextAttempt = retryAt
	}
}

// recheck schedules an attempt for each granted claim: someone may have deleted
// its Lease, or the cluster may have shrunk.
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
		case t.Budget == nil, c.state() == claimGranted:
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

// withheld says why a gate's taint is withheld, or returns "" if it is not.
func (b *budget) withheld(gate string) nodeapi.Withheld {
	if c := b.claims[gate]; c != nil {
		return c.withheld
	}
	return ""
}

// unneededSlots returns the held slots that can be released.
func (b *budget) unneededSlots(node *corev1.Node) []slot {
	return slices.DeleteFunc(slices.Clone(b.held.slots), func(s slot) bool { return b.needsSlot(node, s) })
}

func (b *budget) needsSlot(node *corev1.Node, s slot) bool {
	switch c := b.claims[s.gate]; {
	case c == nil, c.taintKey != s.taintKey, c.state() == claimWithheld:
		return hasTaint(node, s.taintKey) // the taint must go first
	case c.state() == claimUndecided:
		return true // the next attempt may use it
	default:
		return s.name == c.slot
	}
}

func (b *budget) releaseDue(now time.Time) bool { return !now.Before(b.releaseRetryAt) }

// recordRelease schedules a retry if slots could not be released. It reports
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

// nextRetry returns when an attempt or a release is next due, or zero if none is.
func (b *budget) nextRetry() time.Time {
	next := b.releaseRetryAt
	for _, c := range b.claims {
		next = earliest(next, c.nextAttempt)
	}
	return next
}
