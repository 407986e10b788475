package fleet

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

const (
	memoryReady    = "nodefit.io/MemoryReady"
	kernelDeadlock = "KernelDeadlock"
)

// reportedAt is when the annotation of the nodes below was written.
var reportedAt = now.Add(-time.Minute)

// A change is one write to a Node.
type change func(*Node)

func condition(at time.Time, kind string, status corev1.ConditionStatus, reason, message string) change {
	return func(n *Node) {
		n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{
			Type: corev1.NodeConditionType(kind), Status: status, Reason: reason, Message: message,
			LastHeartbeatTime: metav1.NewTime(now), LastTransitionTime: metav1.NewTime(at),
		})
	}
}

func gateLabel(state string) change {
	return func(n *Node) { n.Labels = map[string]string{nodeapi.GateLabelPrefix + "hardware": state} }
}

func taint(key, value string) change {
	return func(n *Node) { n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Value: value}) }
}

func ready(status corev1.ConditionStatus, message string) change {
	return func(n *Node) { n.Status.Conditions[1].Status, n.Status.Conditions[1].Message = status, message }
}

// customProbe puts the probe of kernelDeadlock in the annotation.
func customProbe(status nodeapi.Status, findings ...nodeapi.Finding) change {
	return func(n *Node) {
		n.Summary.Probes = append(n.Summary.Probes, nodeapi.Probe{Name: "deadlock", Condition: kernelDeadlock, Status: status, Findings: findings})
	}
}

func TestWhatTheNodeShowsOutranksItsAnnotation(t *testing.T) {
	var (
		memoryFails  = condition(now, memoryReady, corev1.ConditionFalse, "Uncorrected", "DIMM_A1")
		gateClosed   = ready(corev1.ConditionFalse, "hardware is closed (memory)")
		deleted      = func(n *Node) { n.Summary = nil }
		damaged      = func(n *Node) { n.Summary, n.Unreadable = nil, errors.New("not JSON") }
		agentDead    = func(n *Node) { n.Status.Conditions[1].LastHeartbeatTime = metav1.NewTime(now.Add(-time.Hour)) }
		markedSilent = condition(now, memoryReady, corev1.ConditionUnknown, "AgentSilent", "the agent has stopped reporting")
		failedTaint  = taint("nodefit.io/hardware", "failed")
		ownsTaint    = func(n *Node) { n.Summary.Owns.Taints = []string{"nodefit.io/hardware"} }
		justWritten  = func(n *Node) { n.Summary.Booted = now }
		slow         = nodeapi.Finding{Reason: "Slow", Severity: "warn"}
	)
	const stale = "unwatched StateStale"
	for name, c := range map[string]struct {
		node    func(string) Node
		changes []change
		want    []string
	}{
		"a failure that closes a gate": {healthyNode, []change{memoryFails, gateClosed, gateLabel("closed"), failedTaint}, []string{"closed Uncorrected", stale}},
		"a failing condition alone":    {healthyNode, []change{memoryFails}, []string{"failing Uncorrected", stale}},
		"a closed label alone":         {healthyNode, []change{gateLabel("closed")}, []string{"closed GateClosed", stale}},
		"the Ready condition alone":    {healthyNode, []change{gateClosed}, []string{"closed GateClosed", stale}},
		"a failed taint alone":         {healthyNode, []change{failedTaint}, []string{"closed GateClosed", stale}},
		"a pending taint alone":        {healthyNode, []change{taint("readiness.k8s.io/nodefit-hardware", "pending")}, []string{stale, "pending GatePending"}},
		"a new warning":                {healthyNode, []change{condition(reportedAt, memoryReady, corev1.ConditionTrue, "Corrected", "DIMM_A1")}, []string{stale, "warn Corrected"}},
		"a probe that went blind":      {healthyNode, []change{condition(now, memoryReady, corev1.ConditionUnknown, "CheckFailed", "hung")}, []string{stale, "unknown CheckFailed"}},
		"a new silence": {healthyNode, []change{condition(now, memoryReady, corev1.ConditionUnknown, "Silenced", "silenced until 2030-02-01T00:00:00Z memtest")},
			[]string{stale, "silenced Silenced"}},
		"a recovery": {closedNode, []change{condition(now, memoryReady, corev1.ConditionTrue, "Healthy", healthyMessage), gateLabel("open")}, []string{stale}},
		"a second failure beside a reported one": {closedNode, []change{condition(now, "nodefit.io/NVMeReady", corev1.ConditionFalse, "DriveMissing", "gone")},
			[]string{"closed Uncorrected", "failing DriveMissing", stale}},
		"a deleted annotation":                      {healthyNode, []change{memoryFails, gateClosed, deleted}, []string{"closed Uncorrected", "unwatched StateMissing"}},
		"a damaged annotation":                      {healthyNode, []change{memoryFails, gateClosed, damaged}, []string{"closed Uncorrected", "unwatched StateUnreadable"}},
		"a dead agent's stale one":                  {healthyNode, []change{memoryFails, agentDead}, []string{"failing Uncorrected", "unwatched AgentSilent", stale}},
		"the controller's Unknown":                  {healthyNode, []change{markedSilent, agentDead}, []string{"unwatched AgentSilent"}},
		"the same, before the heartbeat is overdue": {healthyNode, []change{markedSilent}, []string{"unwatched AgentSilent"}},
		"the same, with the pod gone":               {healthyNode, []change{markedSilent, func(n *Node) { n.Summary.InPod = true }}, []string{"unwatched AgentMissing"}},
		"a taint that is being lifted":              {healthyNode, []change{failedTaint, ownsTaint, justWritten}, nil},
		"a taint that was never lifted":             {healthyNode, []change{failedTaint, ownsTaint}, []string{"closed GateClosed", stale}},
		"a taint that is yet to come":               {closedNode, []change{memoryFails, gateClosed, gateLabel("closed")}, []string{"closed Uncorrected"}},
		"another tool's taint under the user's prefix": {healthyNode,
			[]change{func(n *Node) { n.Summary.FailedPrefix = "example.com/" }, taint("example.com/burn-in", "failed")}, nil},
		"a warning that a shortened annotation left out": {healthyNode, []change{
			func(n *Node) { n.Summary.Shortened, n.Summary.Probes[0].Status = true, nodeapi.Warn },
			condition(reportedAt, memoryReady, corev1.ConditionTrue, "Corrected", "DIMM_A1"),
		}, []string{"warn Corrected"}},
		"another writer's condition": {healthyNode, []change{condition(now, kernelDeadlock, corev1.ConditionTrue, "Hung", "dockerd")}, nil},

		"True is the problem, and it is False": {healthyNode,
			[]change{customProbe(nodeapi.OK), condition(now, kernelDeadlock, corev1.ConditionFalse, "NoDeadlock", healthyMessage)}, nil},
		"True is the problem, and it is True": {healthyNode,
			[]change{customProbe(nodeapi.OK), condition(now, kernelDeadlock, corev1.ConditionTrue, "Hung", "dockerd")}, []string{"failing Hung", stale}},
		"True is the problem, and a warning has become a failure": {healthyNode,
			[]change{customProbe(nodeapi.Warn, slow), condition(now, kernelDeadlock, corev1.ConditionTrue, "Slow", "dockerd")}, []string{"failing Slow", stale}},
		"a warning whose polarity is guessed wrong": {healthyNode,
			[]change{customProbe(nodeapi.Warn, slow), condition(reportedAt, kernelDeadlock, corev1.ConditionTrue, "Slow", "dockerd")}, []string{"warn Slow"}},
	} {
		t.Run(name, func(t *testing.T) {
			n := c.node("a")
			n.Summary.Booted, n.Summary.Probes[0].Condition = reportedAt, memoryReady
			for _, change := range c.changes {
				change(&n)
			}
			_, problems := Assess(n, new(Agents).Problem(n, now))
			var got []string
			for _, p := range problems {
				got = append(got, string(p.State)+" "+p.Reason)
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestTheLikelyCauseIsNamed(t *testing.T) {
	node := healthyNode("a").Node
	why := func() string { return Read(node).AnnotationProblem(now).Message }
	assert.Contains(t, why(), "may refuse")
	node.Annotations = map[string]string{"a": "b", "example.com/inventory": strings.Repeat("x", 250<<10)}
	assert.Contains(t, why(), "take 250 of 256 KiB, and the largest is example.com/inventory")
	node.Status.Conditions[1].Reason = "ConfigInvalid"
	assert.Contains(t, why(), "no valid config")
}
