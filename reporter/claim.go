package reporter

// A claim is in one of three states, and attempts move it between them:
//
//	               got its slots
//	  undecided ─────────────────────▶ granted
//	      │                             │   ▲
//	      │ (a) (b)         (a) (b) (c) │   │ got its slots
//	      │                             ▼   │
//	      └──────────────────────────▶ withheld
//
//	(a) BudgetSpent        A set has no slot for this node.
//	(b) BudgetUnavailable  Three attempts in a row failed, and the taint is not on the Node.
//	(c) WriteDenied        The API server denies the taint.
//
//	undecided  The gate keeps the taint that it already has, if any.
//	granted    The taint is on. The slots are confirmed about once a minute.
//	withheld   The taint is off. Attempts go on, with growing delays.

import (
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
	// confirmInterval is how soon a tainted node notices that the cluster has shrunk, or its slot has gone.
	confirmInterval = time.Minute
	// An attempt reads one row for each slot and for each node of a pool. It is
	// followed by a pause for each row, so that a node's load on the API server
	// does not grow with the cluster.
	waitingPausePerRow = 50 * time.Millisecond
	grantedPausePerRow = 250 * time.Millisecond
)

type claimState int

const (
	claimUndecided claimState = iota
	claimGranted
	claimWithheld
)

// A claim is this node's need for the slots that allow one taint.
type claim struct {
	needs

	// slots names the Leases that allow the taint, and withheld says why there are
	// none. At most one of them is set. limit is the limit that decided it.
	slots    []string
	withheld nodeapi.Withheld
	limit    nodeapi.LimitName

	// attempted is set once a first attempt has begun.
	attempted   bool
	nextAttempt time.Time
	backoff     backoff
	// failures counts the attempts in a row that ended in an error.
	failures int

	search slotSearch
	line   placeInLine
	absent absentHolders
}

// An attempt is the result of one try to get a claim's slots.
type attempt struct {
	// slots allow the taint under limit. If there are none, limit is the one that did not allow it.
	slots []string
	limit nodeapi.LimitName
	// full is the set that had no slot for this node, if any. There may be slots
	// all the same: those that a newly damaged node held already.
	full *fullSet
	// rows counts the Leases and Nodes that were read.
	rows int
	err  error
}

// A fullSet is a set that has no slot for this node.
type fullSet struct {
	slotSet
	size int
	// hasLine is false if its limit is zero.
	hasLine bool
	// first is set if no node is ahead in its line, and nearFront if few are.
	first, nearFront bool
}

func newClaim(now time.Time, n needs, node *corev1.Node, recorded *nodeapi.Summary) *claim {
	c := &claim{needs: n, nextAttempt: now, backoff: backoff{initial: 2 * time.Second, limit: 2 * time.Minute}}
	// Start from what the Node says, so that a restart writes nothing.
	if recorded != nil {
		gate, _ := recorded.Gate(n.gate)
		c.limit = gate.Limit
		if !hasTaint(node, n.taintKey) {
			c.withheld = gate.Withheld
		}
	}
	return c
}

func (c *claim) state() claimState {
	switch {
	case len(c.slots) > 0:
		return claimGranted
	case c.withheld != "":
		return claimWithheld
	}
	return claimUndecided
}

func (c *claim) withhold(reason nodeapi.Withheld, limit nodeapi.LimitName) {
	c.slots, c.withheld, c.limit = nil, reason, limit
}

func (c *claim) attemptDue(now time.Time) bool { return !now.Before(c.nextAttempt) }

// setsInOrder puts first the set that withheld the taint. While that set stays
// full, the node then takes no slot of the other set only to give it back. A
// reserved slot goes first too, so that it is confirmed.
func (c *claim) setsInOrder() []slotSet {
	sets := slices.Clone(c.sets)
	if c.line.reserved != "" || c.state() == claimWithheld && sets[len(sets)-1].name == c.limit {
		slices.Reverse(sets)
	}
	return sets
}

// record moves the claim to its next state. It returns an Event if the taint is
// now withheld for a new reason.
func (c *claim) record(now time.Time, node *corev1.Node, a attempt) []verdict.Event {
	c.attempted, c.nextAttempt = true, now.Add(c.delayAfter(a))
	c.failures++
	if a.err == nil {
		c.failures = 0
	}
	const prefix = "gate %s is closed, but its taint is withheld: "
	var reason nodeapi.Withheld
	var event verdict.Event
	switch {
	case len(a.slots) > 0:
		c.slots, c.withheld, c.limit = a.slots, "", a.limit
		return nil
	case a.err == nil:
		reason = nodeapi.BudgetSpent
		event = warning(string(reason), prefix+"no slot is free for it in the budget of %d (%s)", c.gate, a.full.size, a.full.slotSet)
	case c.failures > maxBudgetFailures && !hasTaint(node, c.taintKey):
		reason = nodeapi.BudgetUnavailable
		event = warning(string(reason), prefix+"the budget cannot be consulted: %v", c.gate, a.err)
	default:
		return nil
	}
	if c.withheld == reason && c.limit == a.limit {
		return nil
	}
	c.withhold(reason, a.limit)
	return []verdict.Event{event}
}

func (c *claim) delayAfter(a attempt) time.Duration {
	if a.err != nil {
		return c.backoff.next(a.err)
	}
	if a.full == nil {
		c.backoff.reset()
		return withJitter(max(confirmInterval, time.Duration(a.rows)*grantedPausePerRow))
	}
	delay := c.backoff.next(nil)
	if a.full.nearFront {
		delay = min(delay, withJitter(frontInterval))
	}
	return max(delay, withJitter(time.Duration(a.rows)*waitingPausePerRow))
}
