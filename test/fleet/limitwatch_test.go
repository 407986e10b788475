package fleet

import (
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
)

// The limits of the chaos test. The pools' is the default.
var (
	chaosMaxTainted = nodeapi.Limit{N: 30, Percent: true}
	chaosMaxDamaged = nodeapi.Limit{N: 1}
	chaosMaxInPool  = nodeapi.Limit{N: 50, Percent: true}
)

// A scope is one limit, for one gate or one pool.
type scope struct {
	limit nodeapi.LimitName
	of    string
}

// A limitWatch checks the three limits against the Nodes. Only the witness calls it.
type limitWatch struct {
	// largest is the most nodes that each pool has had. The key "" is the cluster.
	largest map[string]int
	// excused holds the taints that may be over a limit until their agent has asked for a slot,
	// since they were put on under another limit or none. An entry goes with its taint.
	excused map[excuse]bool
	// reached counts the states in which a limit was used up, to show that the test gets there.
	reached map[nodeapi.LimitName]int
}

type excuse struct {
	node, gate string
	// from is empty for all limits.
	from nodeapi.LimitName
	// ifRolledBack applies only while the first release runs there.
	ifRolledBack bool
}

func newLimitWatch() *limitWatch {
	return &limitWatch{largest: map[string]int{}, excused: map[excuse]bool{}, reached: map[nodeapi.LimitName]int{}}
}

func (w *limitWatch) forgetSizes() { clear(w.largest) }

// never is the rule for every state, however brief. An agent takes some time to notice that
// the cluster has shrunk, so a percentage is of its largest size.
func (w *limitWatch) never(nodes census) error {
	for pool, size := range sizes(nodes) {
		w.largest[pool] = max(w.largest[pool], size)
	}
	w.updateExcuses(nodes)
	return w.check(w.largest, usage(nodes, func(n *corev1.Node, gate string, limit nodeapi.LimitName) bool {
		return w.excused[excuse{node: n.Name, gate: gate}] || w.excused[excuse{node: n.Name, gate: gate, from: limit}] ||
			w.excused[excuse{node: n.Name, gate: gate, ifRolledBack: true}] && runsFirstRelease(n)
	}))
}

// atPresentSize must come to hold after each step, for all nodes that can act.
func (w *limitWatch) atPresentSize(nodes census) error {
	return w.check(sizes(nodes), usage(nodes, func(n *corev1.Node, _ string, _ nodeapi.LimitName) bool {
		return lab.Condition(n, "Ready").Status != corev1.ConditionTrue
	}))
}

func (w *limitWatch) updateExcuses(nodes census) {
	maps.DeleteFunc(w.excused, func(e excuse, _ bool) bool { return !lab.HasTaint(nodes[e.node], nodeapi.Prefix+e.gate) })
	for name, n := range nodes {
		ready := lab.Condition(n, "Ready")
		longOff := ready.Status == corev1.ConditionUnknown && time.Since(ready.LastTransitionTime.Time) > 30*time.Minute
		for _, gate := range taintedGates(n) {
			if longOff || n.Spec.Unschedulable {
				w.excused[excuse{node: name, gate: gate}] = true
			}
			if gateOf(n, gate).Damaged {
				w.excused[excuse{node: name, gate: gate, from: nodeapi.PoolMaxTainted}] = true
			}
			if gateOf(n, gate).Limit == nodeapi.MaxDamaged {
				w.excused[excuse{node: name, gate: gate, ifRolledBack: true}] = true
			}
		}
	}
}

func (w *limitWatch) check(sizes map[string]int, used map[scope]map[string]bool) error {
	for s, nodes := range used {
		allowed := map[nodeapi.LimitName]int{
			nodeapi.MaxTainted:     chaosMaxTainted.Of(sizes[""]),
			nodeapi.MaxDamaged:     chaosMaxDamaged.Of(sizes[""]),
			nodeapi.PoolMaxTainted: chaosMaxInPool.OfPool(sizes[s.of]),
		}[s.limit]
		if len(nodes) == allowed {
			w.reached[s.limit]++
		}
		if len(nodes) > allowed {
			return fmt.Errorf("at %s, %s of %s allows %d nodes, and these are tainted: %v", time.Now().UTC().Format("15:04:05.000"), s.limit, s.of, allowed, nodes)
		}
	}
	return nil
}

func sizes(nodes census) map[string]int {
	sizes := map[string]int{}
	for _, n := range nodes {
		sizes[n.Labels["pool"]]++
	}
	sizes[""] = len(nodes)
	return sizes
}

// usage returns the nodes that count against each limit.
func usage(nodes census, leaveOut func(n *corev1.Node, gate string, limit nodeapi.LimitName) bool) map[scope]map[string]bool {
	used := map[scope]map[string]bool{}
	for _, n := range nodes {
		if lab.Condition(n, nodeapi.ReadyCondition).Reason == "ConfigInvalid" {
			continue // an agent with no config keeps its taints, and no longer says what allows them
		}
		for _, gate := range taintedGates(n) {
			for _, s := range scopesOf(n, gate) {
				if leaveOut(n, gate, s.limit) {
					continue
				}
				if used[s] == nil {
					used[s] = map[string]bool{}
				}
				used[s][n.Name] = true
			}
		}
	}
	return used
}

func scopesOf(n *corev1.Node, gate string) []scope {
	switch g := gateOf(n, gate); {
	case g.Limit == nodeapi.MaxDamaged:
		return []scope{{nodeapi.MaxDamaged, gate}}
	case runsFirstRelease(n), g.Limit == nodeapi.MaxTainted && g.Damaged:
		return []scope{{nodeapi.MaxTainted, gate}}
	case g.Limit == nodeapi.MaxTainted:
		return []scope{{nodeapi.MaxTainted, gate}, {nodeapi.PoolMaxTainted, n.Labels["pool"]}}
	}
	return nil // it is taken over, its taint is on the way out, or its annotation was removed
}

func taintedGates(n *corev1.Node) (gates []string) {
	for _, gate := range []string{"power", "cooling"} {
		if lab.HasTaint(n, nodeapi.Prefix+gate) {
			gates = append(gates, gate)
		}
	}
	return gates
}

func runsFirstRelease(n *corev1.Node) bool {
	return summaryOf(n).Version != 0 && summaryOf(n).Ruleset == 0
}
