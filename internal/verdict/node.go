package verdict

import (
	"slices"

	"nodefit.io/nodefit/internal/nodeapi"
)

// The statuses of a Node condition.
const (
	StatusTrue    = "True"
	StatusFalse   = "False"
	StatusUnknown = "Unknown"
)

// A Node is what the engine needs to know of the Node object.
type Node struct {
	// UID is empty before the Node has been seen.
	UID         string
	Labels      map[string]string
	Annotations map[string]string
	Taints      []nodeapi.Taint
	// Conditions are by type.
	Conditions map[string]Condition
	// ShutdownOf is the id of the boot that the kubelet says is ending, if any.
	ShutdownOf string
}

// A Condition is a Node condition, without its times.
type Condition struct {
	Type, Status, Reason, Message string
}

func (n Node) hasTaint(key string) bool {
	return slices.ContainsFunc(n.Taints, func(t nodeapi.Taint) bool { return t.Key == key })
}

// ObserveNode takes the Node as it now stands.
func (e *Engine) ObserveNode(now Moment, node Node) {
	before := e.node.UID
	e.node = node
	if before == "" {
		e.adopt(now) // a Node that is made anew later can know nothing that we do not
	}
	if node.UID != before {
		e.withdrawUnmeasured()
		if node.UID != e.state.NodeUID && node.hasTaint(e.policy.Taints.PendingPrefix) {
			e.join(now)
		}
		e.state.NodeUID, e.unsaved = node.UID, true
	}
	e.takeOrders(now, node.UID != before)
}

// withdrawUnmeasured keeps health from a state file off a Node that has lost it.
func (e *Engine) withdrawUnmeasured() {
	for _, p := range e.state.Probes {
		kind := p.policy.Condition.Type
		remembered := p.last == nil && p.Damper.Level != levelFail && !p.Absent
		if remembered && kind != "" && e.node.Conditions[kind].Status != p.condition().Status {
			p.Damper.Decided, p.Damper.Level = false, levelOK
		}
	}
}

// join gates a node that is coming up. A gate that is already pending keeps its deadline.
func (e *Engine) join(now Moment) {
	for _, g := range e.state.Gates {
		if g.State != nodeapi.Pending {
			g.arm(now.Uptime, 0)
		}
	}
}
