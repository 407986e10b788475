package nodeapi

import (
	"fmt"
	"strconv"
	"strings"
)

// A LimitName is one of the budget's three limits, named by its config key.
type LimitName string

const (
	MaxTainted     LimitName = "maxTainted"
	MaxDamaged     LimitName = "maxDamaged"
	PoolMaxTainted LimitName = "pools.maxTainted"
)

// A Limit is a number of nodes, or a percentage of the cluster or of a pool.
type Limit struct {
	N       int
	Percent bool
}

// UnmarshalText reads "3" or "10%".
func (l *Limit) UnmarshalText(text []byte) error {
	digits, percent := strings.CutSuffix(string(text), "%")
	n, err := strconv.Atoi(strings.TrimSpace(digits))
	if err != nil || n < 0 || percent && n > 100 {
		return fmt.Errorf("%q is neither a number of nodes nor a whole percentage up to 100%%", text)
	}
	*l = Limit{N: n, Percent: percent}
	return nil
}

func (l Limit) String() string {
	if l.Percent {
		return strconv.Itoa(l.N) + "%"
	}
	return strconv.Itoa(l.N)
}

// Unlimited reports whether every node may be tainted.
func (l Limit) Unlimited() bool { return l.Percent && l.N == 100 }

// Of is the limit in a cluster of the given size. A percentage is rounded up,
// but under 100% it always spares one node.
func (l Limit) Of(nodes int) int {
	switch {
	case !l.Percent:
		return l.N
	case l.Unlimited():
		return nodes
	}
	return max(0, min((nodes*l.N+99)/100, nodes-1))
}

// OfPool is the limit in a pool of the given size. It differs from Of in that
// the only node of a pool may be tainted: many pools are that small.
func (l Limit) OfPool(nodes int) int {
	if l.Percent && nodes == 1 {
		return min(l.N, 1)
	}
	return l.Of(nodes)
}
