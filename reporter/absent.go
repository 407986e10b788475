package reporter

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

const (
	// absentAfter is how long a node must be unreachable before its slot can be taken over. It is
	// longer than a server takes to reboot, since a slot is kept through that.
	absentAfter = 30 * time.Minute
	// A node at the front of a line looks at holdersPerLook holders in each frontLookInterval.
	// The others look too, but seldom, in case those at the front have no agents.
	holdersPerLook    = 3
	frontLookInterval = time.Minute
	backLookInterval  = 10 * time.Minute
	// absenceMaxAge is how long a node that was seen to be absent is taken to be so.
	absenceMaxAge = 5 * time.Minute
)

// isAbsent reports whether a node has stopped counting, though it may be unable to release its
// slots. node is nil if it has been deleted.
func isAbsent(now time.Time, node *corev1.Node, unreachableFor time.Duration) bool {
	if node == nil || nodeapi.TakenOver(node.Annotations, node.Spec.Unschedulable) {
		return true
	}
	ready, _ := findCondition(node, string(corev1.NodeReady))
	return ready.Status == corev1.ConditionUnknown && now.Sub(ready.LastTransitionTime.Time) >= unreachableFor
}

// absentHolders is what a waiting node has learnt of the nodes that hold the slots.
type absentHolders struct {
	seenAt   map[string]time.Time
	lookedAt time.Time
	search   slotSearch
}

// toLookAt returns the holders whose Nodes should be read now. It goes through all of them in turn.
func (a *absentHolders) toLookAt(now time.Time, holders []string, nearFront bool) (names []string) {
	interval := frontLookInterval
	if !nearFront {
		interval = backLookInterval
		if a.lookedAt.IsZero() {
			a.lookedAt = now
		}
	}
	if now.Sub(a.lookedAt) < interval {
		return nil
	}
	a.lookedAt = now
	for range min(holdersPerLook, len(holders)) {
		names = append(names, holders[a.search.next(len(holders))])
	}
	return names
}

func (a *absentHolders) record(now time.Time, holder string, absent bool) {
	maps.DeleteFunc(a.seenAt, func(name string, at time.Time) bool { return name == holder || now.Sub(at) > absenceMaxAge })
	if !absent {
		return
	}
	if a.seenAt == nil {
		a.seenAt = map[string]time.Time{}
	}
	a.seenAt[holder] = now
}

func (a *absentHolders) has(now time.Time, holder string) bool {
	at, seen := a.seenAt[holder]
	return seen && now.Sub(at) <= absenceMaxAge
}
