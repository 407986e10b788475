package fleet

import (
	"cmp"
	"maps"
	"slices"

	"nodefit.io/nodefit/internal/nodeapi"
)

// A Budget is how much is in use of a gate's limit on tainted nodes.
type Budget struct {
	Gate string `json:"gate"`
	Pool string `json:"pool,omitempty"`
	// Used counts the whole cluster, whatever the selector.
	Used int `json:"used"`
	// MaxTainted is the limit as configured, and Limit is that as a number of nodes.
	// Agents report it only for a closed gate, so both are empty while none is closed.
	MaxTainted string `json:"maxTainted,omitempty"`
	Limit      *int   `json:"limit,omitempty"`
	// Wanted counts the closed gates without a taint: withheld, or in observe mode.
	Wanted int `json:"wanted"`
}

type budgetKey struct{ gate, pool string }

// Budgets adds up the use of every budget, from the slots and the closed gates.
type Budgets map[budgetKey]*Budget

func (all Budgets) of(gate, pool string) *Budget {
	key := budgetKey{gate, pool}
	if all[key] == nil {
		all[key] = &Budget{Gate: gate, Pool: pool}
	}
	return all[key]
}

// AddSlot counts a slot that is taken.
func (all Budgets) AddSlot(slot Slot) { all.of(slot.Gate, slot.Pool).Used++ }

// AddClosedGate counts a node's closed gate. One with no limit has no budget.
func (all Budgets) AddClosedGate(n Node, g nodeapi.Gate) {
	var limit nodeapi.Limit
	if limit.UnmarshalText([]byte(g.MaxTainted)) != nil || limit.Unlimited() {
		return
	}
	var pool string
	if g.PoolLabel != "" {
		pool = g.PoolLabel + "=" + n.Labels[g.PoolLabel]
	}
	b := all.of(g.Name, pool)
	b.MaxTainted = g.MaxTainted
	if n.TaintState(g) != Tainted {
		b.Wanted++
	}
}

// List returns the budgets by gate and pool. A percentage is of clusterSize.
func (all Budgets) List(clusterSize int) []*Budget {
	list := slices.AppendSeq([]*Budget{}, maps.Values(all))
	for _, b := range list {
		var limit nodeapi.Limit
		if limit.UnmarshalText([]byte(b.MaxTainted)) == nil {
			b.Limit = new(limit.Of(clusterSize))
		}
	}
	slices.SortFunc(list, func(a, b *Budget) int { return cmp.Or(cmp.Compare(a.Gate, b.Gate), cmp.Compare(a.Pool, b.Pool)) })
	return list
}
