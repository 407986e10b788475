package reporter

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

var (
	start = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

	joinTaint    = nodeapi.Taint{Key: "readiness.k8s.io/nodefit", Value: "pending", Effect: "NoSchedule"}
	pendingTaint = nodeapi.Taint{Key: "readiness.k8s.io/nodefit-gpu", Value: "pending", Effect: "NoSchedule"}
	failedTaint  = nodeapi.Taint{Key: "nodefit.io/gpu", Value: "failed", Effect: "NoSchedule"}
	foreignTaint = nodeapi.Taint{Key: "example.com/dedicated", Value: "batch", Effect: "NoSchedule"}

	healthy = verdict.Condition{Type: "nodefit.io/GPUReady", Status: "True", Reason: "Healthy", Message: "no fault found"}
	failing = verdict.Condition{Type: "nodefit.io/GPUReady", Status: "False", Reason: "GPUMissing", Message: "GPU 3 is gone"}

	errNoResponse = errors.New("connection reset")
	errForbidden  = apierrors.NewForbidden(schema.GroupResource{}, "x", errors.New("by policy"))
	errThrottled  = apierrors.NewTooManyRequests("busy", 60)
)

func newNode(taints ...nodeapi.Taint) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: "node-1", UID: "uid-1", ResourceVersion: "7", Labels: map[string]string{}, Annotations: map[string]string{},
	}}
	for _, t := range taints {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)})
	}
	return node
}

func apiCondition(c verdict.Condition, heartbeat, transition time.Time) corev1.NodeCondition {
	return corev1.NodeCondition{
		Type: corev1.NodeConditionType(c.Type), Status: corev1.ConditionStatus(c.Status), Reason: c.Reason, Message: c.Message,
		LastHeartbeatTime: metav1.NewTime(heartbeat), LastTransitionTime: metav1.NewTime(transition),
	}
}

// openPlan is the plan of a node whose one gate, gpu, is open.
func openPlan() *verdict.Plan {
	return &verdict.Plan{
		Conditions: []verdict.Condition{healthy},
		Labels:     map[string]string{"nodefit.io/gate.gpu": "open"},
		TaintKeys:  []string{pendingTaint.Key, failedTaint.Key},
		Summary: &nodeapi.Summary{
			Version: nodeapi.SummaryVersion, Mode: nodeapi.Enforce, JoinTaint: joinTaint.Key,
			Gates: []nodeapi.Gate{{Name: "gpu", State: nodeapi.Open}},
		},
	}
}

// closedPlan is the plan of a node whose gpu gate is closed, with maxTainted: 10%.
func closedPlan() *verdict.Plan {
	plan := openPlan()
	plan.Conditions = []verdict.Condition{failing}
	plan.Labels["nodefit.io/gate.gpu"] = "closed"
	plan.Taints = []verdict.PlannedTaint{{Taint: failedTaint, Gate: "gpu", Budget: &verdict.Budget{Max: nodeapi.Limit{N: 10, Percent: true}}}}
	plan.Summary.Gates = []nodeapi.Gate{{Name: "gpu", State: nodeapi.Closed, Taint: &failedTaint}}
	return plan
}

// patched returns a copy of node with the edits made. It merges the JSON that would
// be sent, using the library that the API server uses.
func patched(t *testing.T, node *corev1.Node, edits []edit) *corev1.Node {
	t.Helper()
	merged, err := strategicpatch.StrategicMergePatch([]byte(toJSON(t, node)), []byte(toJSON(t, newPatch(node, edits))), corev1.Node{})
	require.NoError(t, err)
	result := newNode()
	require.NoError(t, json.Unmarshal(merged, result))
	return result
}

func toJSON[T any](t *testing.T, value T) string {
	t.Helper()
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func taintsOf(node *corev1.Node) (taints []nodeapi.Taint) {
	for _, t := range node.Spec.Taints {
		taints = append(taints, fromAPITaint(t))
	}
	return taints
}

func entriesOf(edits []edit) (names []string) {
	for _, e := range edits {
		names = append(names, e.entry.String())
	}
	return names
}

func reasonsOf(events []verdict.Event) (reasons []string) {
	for _, e := range events {
		reasons = append(reasons, e.Reason)
	}
	return reasons
}

// assertDelay checks that got is from least to most after start.
func assertDelay(t *testing.T, got time.Time, least, most time.Duration) {
	t.Helper()
	assert.WithinRange(t, got, start.Add(least), start.Add(most))
}

// pooledPlan is closedPlan under the default budget of ruleset 2.
func pooledPlan() *verdict.Plan {
	plan := closedPlan()
	b := plan.Taints[0].Budget
	b.MaxDamaged, b.MaxInPool, b.ExcuseAbsent = &nodeapi.Limit{N: 10, Percent: true}, &nodeapi.Limit{N: 50, Percent: true}, true
	return plan
}

func takenOver(node *corev1.Node) *corev1.Node {
	node.Spec.Unschedulable = true
	node.Annotations[nodeapi.MaintenanceAnnotation] = `{"reason":"RMA","phase":"drained"}`
	return node
}

// updateClaims gives a budget a plan and a Node, as the editor does.
func updateClaims(b *budget, now time.Time, plan *verdict.Plan, node *corev1.Node) {
	b.updateClaims(now, plan, node, new(summaryCache).of(node))
}
