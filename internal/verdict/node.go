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

// ObserveNode takes the current Node.
func (e *Engine) ObserveNode(now Moment, node Node) {
	before := e.node.UID
	e.node = node
	if before == "" {
		e.adopt(now) // only the first time: a Node that is created again later holds nothing new
	}
	if node.UID != before {
		e.withdrawUnmeasured()
		if node.UID != e.state.NodeUID && node.hasTaint(e.policy.Taints.PendingPrefix) {
			e.makePendingForJoin(now)
			e.state.Joining = true
		}
		e.state.NodeUID = node.UID
		e.unsaved = true
	}
	e.applyRecheckAndAcks(now, node.UID != before)
	for _, pp := range e.policy.Probes {
		e.updateWork(now, e.state.Probes[pp.Name], before == "") // before the log's next lines are recorded
	}
}

// withdrawUnmeasured drops each verdict, other than fail or absent, that comes only from the
// state file and that the Node does not show. Publishing it would claim health that this
// process has not measured.
func (e *Engine) withdrawUnmeasured() {
	for _, p := range e.state.Probes {
		kind := p.policy.Condition.Type
		onlyFromStateFile := p.last == nil && p.Damper.Level != levelFail && !p.Absent
		if onlyFromStateFile && kind != "" && e.node.Conditions[kind].Status != p.condition().Status {
			p.Damper.Decided, p.Damper.Level = false, levelOK
		}
	}
}

// makePendingForJoin makes every gate pending, for a node that is starting. A gate that is
// already pending keeps its deadline.
func (e *Engine) makePendingForJoin(now Moment) {
	for _, g := range e.state.Gates {
		if g.State != nodeapi.Pending {
			g.makePending(now.Uptime, 0)
		}
	}
}
