package fleet

import (
	"cmp"
	"slices"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/pool"
)

// A Budget is how much is in use of one limit on tainted nodes.
type Budget struct {
	// Gate is empty for pools.maxTainted, which is for all gates.
	Gate string            `json:"gate"`
	Kind nodeapi.LimitName `json:"kind"`
	Pool string            `json:"pool,omitempty"`
	// Used counts the whole cluster, whatever the selector.
	Used int `json:"used"`
	// MaxTainted is the limit as configured, and Limit is that as a number of nodes.
	// Agents report it only for a closed gate, so both are empty while none is closed.
	MaxTainted string `json:"maxTainted,omitempty"`
	Limit      *int   `json:"limit,omitempty"`
	// Wanted counts the nodes with a closed gate and no taint: withheld, or in observe mode.
	Wanted int `json:"wanted"`

	// slots holds the numbers of the slots that are taken, and wanting the nodes that Wanted counts.
	slots, wanting map[string]bool
	// poolKey is its pool's key in Budgets.poolSizes; zero if the limit is for the whole cluster.
	poolKey poolKey
}

// Name is the gate's name, or says which other limit it is.
func (b *Budget) Name() string { return budgetName(b.Gate, b.Kind) }

func budgetName(gate string, kind nodeapi.LimitName) string {
	switch kind {
	case nodeapi.MaxDamaged:
		return gate + " (damaged)"
	case nodeapi.PoolMaxTainted:
		return "pool"
	}
	return gate
}

type budgetKey struct {
	gate, pool string
	kind       nodeapi.LimitName
}

// A poolKey is a pool under one way of dividing the nodes: by a label, or by the well-known ones.
type poolKey struct{ dividedBy, pool string }

// Budgets adds up the use of every limit, from the slots and the closed gates.
type Budgets struct {
	all map[budgetKey]*Budget
	// A closed gate names its pool's label only when some Nodes have already gone by. So
	// poolSizes counts the values of every label, and withLabel how many Nodes have it.
	poolSizes map[poolKey]int
	withLabel map[string]int
	nodes     int
}

// NewBudgets returns Budgets in which nothing is counted yet.
func NewBudgets() *Budgets {
	return &Budgets{all: map[budgetKey]*Budget{}, poolSizes: map[poolKey]int{}, withLabel: map[string]int{}}
}

func (bs *Budgets) of(key budgetKey) *Budget {
	if bs.all[key] == nil {
		bs.all[key] = &Budget{Gate: key.gate, Kind: key.kind, Pool: key.pool, slots: map[string]bool{}, wanting: map[string]bool{}}
	}
	return bs.all[key]
}

// AddSlot counts a slot that is taken. One that has been taken over counts once.
func (bs *Budgets) AddSlot(slot Slot) {
	if !slot.Ticket {
		bs.of(budgetKey{slot.Gate, slot.Pool, slot.Kind}).slots[slot.number()] = true
	}
}

// AddNode counts a node toward the size of its pools, and its gates if they are closed.
func (bs *Budgets) AddNode(n Node, gates []nodeapi.Gate) {
	bs.nodes++
	bs.poolSizes[poolKey{pool: pool.Find(n.Labels, "").String()}]++
	for label, value := range n.Labels {
		bs.poolSizes[poolKey{label, label + "=" + value}]++
		bs.withLabel[label]++
	}
	for _, g := range gates {
		switch {
		case g.State != nodeapi.Closed:
		case g.Damaged && g.MaxDamaged != "":
			bs.addClosedGate(n, g, nodeapi.MaxDamaged, g.MaxDamaged, g.PoolLabel)
		case g.Damaged:
			bs.addClosedGate(n, g, nodeapi.MaxTainted, g.MaxTainted, g.PoolLabel)
		default:
			bs.addClosedGate(n, g, nodeapi.MaxTainted, g.MaxTainted, g.PoolLabel)
			bs.addClosedGate(n, g, nodeapi.PoolMaxTainted, g.Pools.MaxTainted, g.Pools.Label)
		}
	}
}

func (bs *Budgets) addClosedGate(n Node, g nodeapi.Gate, kind nodeapi.LimitName, limitText, poolLabel string) {
	var limit nodeapi.Limit
	if limit.UnmarshalText([]byte(limitText)) != nil || limit.Unlimited() {
		return
	}
	key, inPool := budgetKey{gate: g.Name, kind: kind}, poolKey{}
	if kind == nodeapi.PoolMaxTainted {
		key.gate = ""
	}
	if kind == nodeapi.PoolMaxTainted || poolLabel != "" {
		p := pool.Find(n.Labels, poolLabel)
		inPool = poolKey{poolLabel, p.String()}
		if p.Label != "" {
			key.pool = p.String()
		}
	}
	b := bs.of(key)
	b.MaxTainted, b.poolKey = limitText, inPool
	if !n.TaintState(g).IsOn() {
		b.wanting[n.Name] = true
	}
}

// List returns the budgets by gate and pool, and then those of the pools. clusterSize is more
// than the nodes that were added if a selector left some out.
func (bs *Budgets) List(clusterSize int) []*Budget {
	list := []*Budget{}
	for _, b := range bs.all {
		b.Used, b.Wanted, b.Limit = len(b.slots), len(b.wanting), bs.limitOf(b, clusterSize)
		list = append(list, b)
	}
	order := []nodeapi.LimitName{nodeapi.MaxTainted, nodeapi.MaxDamaged}
	slices.SortFunc(list, func(a, b *Budget) int {
		if (a.Gate == "") != (b.Gate == "") {
			return cmp.Compare(b.Gate, a.Gate)
		}
		return cmp.Or(cmp.Compare(a.Gate, b.Gate), cmp.Compare(slices.Index(order, a.Kind), slices.Index(order, b.Kind)), cmp.Compare(a.Pool, b.Pool))
	})
	return list
}

// limitOf returns a limit as a number of nodes, or nil if that is not known.
func (bs *Budgets) limitOf(b *Budget, clusterSize int) *int {
	var limit nodeapi.Limit
	switch {
	case limit.UnmarshalText([]byte(b.MaxTainted)) != nil:
		return nil
	case b.poolKey == poolKey{}, !limit.Percent && b.Kind != nodeapi.PoolMaxTainted:
		return new(limit.Of(clusterSize))
	case bs.nodes < clusterSize:
		return nil // some of the pool may not have been seen
	}
	size := bs.poolSizes[b.poolKey]
	if label := b.poolKey.dividedBy; label != "" && b.Pool == label+"=" {
		size += bs.nodes - bs.withLabel[label]
	}
	return new(min(limit.OfPool(size), max(1, size-1)))
}
