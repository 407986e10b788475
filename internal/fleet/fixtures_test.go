package fleet

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

var now = time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)

// healthyNode has a live agent in enforce mode, and one open gate.
func healthyNode(name string) Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	node.Status.Conditions = []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue},
		{Type: nodeapi.ReadyCondition, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.NewTime(now)},
	}
	return Node{Node: node, Summary: &nodeapi.Summary{
		BootID: "first", Mode: nodeapi.Enforce, Heartbeat: nodeapi.SecondsOf(30 * time.Minute),
		Gates:  []nodeapi.Gate{{Name: "hardware", State: nodeapi.Open, Probes: []string{"memory"}}},
		Probes: []nodeapi.Probe{{Name: "memory", Status: nodeapi.OK}},
	}}
}

// closedNode has its gate closed by a DIMM, and no taint yet.
func closedNode(name string) Node {
	n := healthyNode(name)
	g, p := &n.Summary.Gates[0], &n.Summary.Probes[0]
	g.State, g.Causes, g.MaxTainted, g.Taint = nodeapi.Closed, []string{"memory"}, "10%", &nodeapi.Taint{Key: "nodefit.io/hardware"}
	p.Status, p.Findings = nodeapi.Fail, []nodeapi.Finding{{Reason: "Uncorrected", Severity: "fail"}}
	return n
}

func tainted(n Node) Node {
	n.Spec.Taints = []corev1.Taint{{Key: "nodefit.io/hardware"}}
	return n
}
