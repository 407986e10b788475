package reporter

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/pool"
	"nodefit.io/nodefit/internal/verdict"
)

// A slotSet is the slots that one limit allows. They are numbered from 0, and their Leases are named:
//
//	maxTainted        nodefit.<gate>.<number>
//	maxDamaged        nodefit.<gate>.damaged.<number>
//	pools.maxTainted  nodefit.all.pool.<number>
//
// A limit that is for one pool has a hash of the pool before the number. Gate names have no dots,
// so the slots of two sets cannot have the same name. Agents of different releases share the
// slots during an upgrade, so a released name must never change.
type slotSet struct {
	name  nodeapi.LimitName
	limit nodeapi.Limit
	// gate is empty for pools.maxTainted, which is for all gates.
	gate   string
	prefix string
	// pool is zero if the limit is for the whole cluster.
	pool pool.Pool
}

// gateSet returns the slots of one of a gate's two limits that a node may take.
func gateSet(name nodeapi.LimitName, limit nodeapi.Limit, gate, poolLabel string, node *corev1.Node) slotSet {
	set := slotSet{name: name, limit: limit, gate: gate, prefix: "nodefit." + gate + "."}
	if name == nodeapi.MaxDamaged {
		set.prefix += "damaged."
	}
	if poolLabel != "" {
		set.pool = pool.Find(node.Labels, poolLabel)
		set.prefix += shortHash(set.pool.String()) + "."
	}
	return set
}

// poolSet returns the slots of pools.maxTainted that a node may take.
func poolSet(limit nodeapi.Limit, pools verdict.Pools, node *corev1.Node) slotSet {
	p := pool.Find(node.Labels, pools.Label)
	return slotSet{name: nodeapi.PoolMaxTainted, limit: limit, prefix: "nodefit.all.pool." + shortHash(p.String()) + ".", pool: p}
}

func shortHash(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

func (s slotSet) perPool() bool { return s.pool != pool.Pool{} }

// needsMembers reports whether the set's size depends on which nodes are in its pool.
func (s slotSet) needsMembers() bool {
	return s.perPool() && (s.limit.Percent || s.name == nodeapi.PoolMaxTainted)
}

// id stands for the set in the value of a label.
func (s slotSet) id() string { return shortHash(s.prefix) }

// label is the one that all the set's slots have. A gate's other sets have it too.
func (s slotSet) label() (key, value string) {
	if s.gate == "" {
		return nodeapi.SlotPoolLabel, s.id()
	}
	return nodeapi.SlotGateLabel, s.gate
}

// String names the limit for an operator, as in "maxTainted: 10%".
func (s slotSet) String() string {
	text := fmt.Sprintf("%s: %s", s.name, s.limit)
	switch {
	case s.pool.Value != "":
		return text + ", in the pool " + s.pool.String()
	case s.perPool():
		return text + ", among the nodes with no pool label"
	}
	return text
}

// A slotID is a slot's number, and how many times it has been taken over from a holder that is
// absent. No agent may delete another's Lease, so it takes a slot over by creating the Lease
// "<number>-<takeovers>". Of a number's Leases, only the one with the most takeovers counts.
type slotID struct{ number, takeovers int }

func (s slotSet) leaseName(id slotID) string {
	if id.takeovers == 0 {
		return s.prefix + strconv.Itoa(id.number)
	}
	return fmt.Sprintf("%s%d-%d", s.prefix, id.number, id.takeovers)
}

// parse returns the slot that a Lease's name stands for, if it is one of the set's.
func (s slotSet) parse(leaseName string) (id slotID, ok bool) {
	number, takeovers, _ := strings.Cut(strings.TrimPrefix(leaseName, s.prefix), "-")
	id.number, _ = strconv.Atoi(number)
	id.takeovers, _ = strconv.Atoi(takeovers)
	return id, s.leaseName(id) == leaseName
}

// needs says which slots allow one taint.
type needs struct {
	gate, taintKey string
	// damaged nodes go first in a line.
	damaged      bool
	excuseAbsent bool
	// sets are the sets from each of which one slot is needed. The gate's is first.
	sets []slotSet
	// fallback is maxTainted, for a damaged node. A node that was tainted before it was
	// damaged keeps that slot while it waits for another: more damage must not lift a taint.
	fallback slotSet
}

func needsOf(t verdict.PlannedTaint, pools verdict.Pools, node *corev1.Node) needs {
	b := t.Budget
	if b == nil || b.ExcuseAbsent && nodeapi.TakenOver(node.Annotations, node.Spec.Unschedulable) {
		return needs{}
	}
	n := needs{gate: t.Gate, taintKey: t.Key, damaged: t.Damaged, excuseAbsent: b.ExcuseAbsent}
	ordinary := gateSet(nodeapi.MaxTainted, b.Max, t.Gate, b.PoolLabel, node)
	switch {
	case t.Damaged && b.MaxDamaged != nil:
		n.sets, n.fallback = []slotSet{gateSet(nodeapi.MaxDamaged, *b.MaxDamaged, t.Gate, b.PoolLabel, node)}, ordinary
	case t.Damaged || b.MaxInPool == nil:
		n.sets = []slotSet{ordinary}
	default:
		n.sets = []slotSet{ordinary, poolSet(*b.MaxInPool, pools, node)}
	}
	n.sets = slices.DeleteFunc(n.sets, func(s slotSet) bool { return s.limit.Unlimited() })
	return n
}

func (n needs) equal(other needs) bool {
	return n.taintKey == other.taintKey && n.damaged == other.damaged && n.excuseAbsent == other.excuseAbsent &&
		n.fallback == other.fallback && slices.Equal(n.sets, other.sets)
}
