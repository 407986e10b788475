package reporter

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

// A slot is a Lease that this node holds. budget.go explains the terms.
type slot struct {
	name, gate, taintKey string
	uid                  types.UID
}

// A slotSet is the slots that one limit allows. They are numbered from 0.
type slotSet struct {
	gate string
	// prefix and a number make the name of a slot. Agents of different releases
	// share the slots during an upgrade, so a released prefix must never change.
	prefix string
	limit  nodeapi.Limit
	// pool is "label=value" if the limit is for one pool, and otherwise empty.
	pool string
}

// gateSlotSet returns the slots of a gate's maxTainted that a node may take.
// Gate names have no dots, so the slots of two sets cannot have the same name.
func gateSlotSet(gate string, budget verdict.Budget, node *corev1.Node) slotSet {
	set := slotSet{gate: gate, prefix: "nodefit." + gate + ".", limit: budget.Max}
	if budget.PoolLabel != "" {
		set.pool = budget.PoolLabel + "=" + node.Labels[budget.PoolLabel]
		set.prefix += fmt.Sprintf("%.8x.", sha256.Sum256([]byte(set.pool)))
	}
	return set
}

func (s slotSet) slotName(number int) string { return s.prefix + strconv.Itoa(number) }

// contains reports whether name is one of the set's slots, when it has size of them.
func (s slotSet) contains(name string, size int) bool {
	digits, hasPrefix := strings.CutPrefix(name, s.prefix)
	number, err := strconv.Atoi(digits)
	return hasPrefix && err == nil && number < size
}

// heldSlots is what this node knows about the slots that it holds.
type heldSlots struct {
	slots []slot
	// listed is false while slots may be out of date, and must be listed again before use.
	listed bool
	// deleteUnconfirmed holds the slots whose deletion got no clear response. The
	// API server may still delete them, so no taint may rely on them.
	deleteUnconfirmed []slot
}

func (h *heldSlots) recordList(slots []slot) {
	h.slots, h.listed = slots, true
	h.deleteUnconfirmed = slices.DeleteFunc(h.deleteUnconfirmed, func(s slot) bool { return !slices.Contains(slots, s) })
}

// recordCreate takes the result of creating a Lease, and reports whether this
// node now holds the slot. A slot that another node holds is not an error.
func (h *heldSlots) recordCreate(s slot, err error) (bool, error) {
	switch {
	case err == nil:
		h.slots = append(h.slots, s)
		return true, nil
	case apierrors.IsAlreadyExists(err):
		return false, nil
	case mayHaveSucceeded(err):
		h.listed = false
	}
	return false, err
}

// recordDelete takes the result of deleting a Lease. It returns nil if this node
// no longer holds the slot, whoever deleted it.
func (h *heldSlots) recordDelete(s slot, err error) error {
	// A conflict means that the name now belongs to another Lease.
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		h.slots = slices.DeleteFunc(h.slots, func(other slot) bool { return other == s })
		return nil
	}
	if mayHaveSucceeded(err) && !slices.Contains(h.deleteUnconfirmed, s) {
		h.deleteUnconfirmed = append(h.deleteUnconfirmed, s)
	}
	return err
}

// findUsable returns the name of a held slot of the set that can allow the taint.
func (h *heldSlots) findUsable(set slotSet, setSize int, taintKey string) (name string, found bool) {
	for _, s := range h.slots {
		if set.contains(s.name, setSize) && s.taintKey == taintKey && !slices.Contains(h.deleteUnconfirmed, s) {
			return s.name, true
		}
	}
	return "", false
}

// A slotSearch chooses which slot to try next. It starts at random, so that nodes
// that fail together try different slots, and it tries every slot before any twice.
type slotSearch struct {
	started bool
	number  int
}

// next returns the number of a slot. setSize must be at least 1.
func (s *slotSearch) next(setSize int) int {
	if !s.started {
		s.started, s.number = true, rand.N(setSize)
	}
	s.number = (s.number + searchStep(setSize)) % setSize
	return s.number
}

// searchStep returns the distance from one try to the next. It shares no factor
// with setSize, so the search reaches every slot. It is near the golden ratio of
// setSize, which spreads the tries evenly: with a step of 1, taken slots would
// form long runs, and a search would spend many tries inside one.
func searchStep(setSize int) int {
	step := max(1, setSize*618/1000)
	for gcd(step, setSize) != 1 {
		step++
	}
	return step
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// nodeCountMaxAge is how long a node that waits for a slot uses one count.
const nodeCountMaxAge = 10 * time.Minute

// A nodeCount is a cached number of Nodes, from which a percentage gets its size.
type nodeCount struct {
	nodes     int
	countedAt time.Time
}

// neededFor reports whether the Nodes must be counted before a limit's size is known.
func (n *nodeCount) neededFor(now time.Time, limit nodeapi.Limit) bool {
	return limit.Percent && now.Sub(n.countedAt) > nodeCountMaxAge
}

func (n *nodeCount) expire() { n.countedAt = time.Time{} }
