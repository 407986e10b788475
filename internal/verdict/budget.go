package verdict

import (
	"slices"

	"nodefit.io/nodefit/internal/nodeapi"
)

// A Budget limits how many nodes may hold a gate's failed taint. The reporter applies it.
type Budget struct {
	// Max is the gate's maxTainted.
	Max nodeapi.Limit
	// MaxDamaged is a separate limit for nodes with damage. If it is nil, they count against Max.
	MaxDamaged *nodeapi.Limit
	// PoolLabel gives each of its values a Max and a MaxDamaged of its own.
	PoolLabel string
	// MaxInPool limits the nodes of one pool that are tainted for anything but damage, by all
	// gates together. If it is nil, this gate's taint does not count.
	MaxInPool *nodeapi.Limit
	// ExcuseAbsent leaves out of every limit the nodes that a person has taken over, and those
	// that have been unreachable for long.
	ExcuseAbsent bool
}

// Pools says how the nodes are divided into pools.
type Pools struct {
	// Label names a node's pool. If it is empty, the well-known labels do.
	Label string
}

// closedByDamage reports whether the hardware's own report of damage is among a gate's causes.
func (e *Engine) closedByDamage(g *gate) bool {
	closesGate := levelFail
	if g.policy.FailOnWarn {
		closesGate = levelWarn
	}
	return slices.ContainsFunc(g.Causes, func(name string) bool {
		p := e.state.Probes[name]
		// A custom rule can look like damage, but it is as easy to get wrong as a threshold.
		return p != nil && !p.policy.Custom && slices.ContainsFunc(p.published(), func(f nodeapi.Finding) bool {
			return isDamage(f) && findingLevel(f) >= closesGate
		})
	})
}

// describeBudget adds a closed gate's limits to its entry in the summary.
func (e *Engine) describeBudget(entry *nodeapi.Gate, g *gate) {
	budget := g.policy.Budget
	entry.Damaged = e.closedByDamage(g)
	entry.MaxTainted, entry.PoolLabel = budget.Max.String(), budget.PoolLabel
	if budget.MaxDamaged != nil {
		entry.MaxDamaged = budget.MaxDamaged.String()
	}
	if budget.MaxInPool != nil {
		entry.Pools = nodeapi.PoolLimit{MaxTainted: budget.MaxInPool.String(), Label: e.policy.Pools.Label}
	}
}
