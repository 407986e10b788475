package plugin

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
)

const featurePrefix = "declared.feature.node.kubernetes.io/"

func addEvent(t *testing.T, node, reason, message string) {
	t.Helper()
	events := cluster.Client.CoreV1().Events("default")
	event, err := events.Create(t.Context(), &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: node}, InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: node},
		Type: corev1.EventTypeWarning, Reason: reason, Message: message, Count: 2, LastTimestamp: metav1.NewTime(time.Now().Add(-630 * time.Minute)),
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, events.Delete(context.Background(), event.Name, metav1.DeleteOptions{})) })
}

func TestExplainGivesThePartTheRemedyAndWhatIsHeldBack(t *testing.T) {
	t.Parallel()
	add(t, closed("troubled", nodeapi.Enforce, nodeapi.BudgetSpent).
		withProbe("nvme", nodeapi.Warn, nodeapi.Finding{
			Reason: "ControllerReset", Severity: "warn", Subject: "nvme0", Message: "the controller was reset",
			Remedy: "Update its firmware.", Clears: nodeapi.ByQuiet, Until: 34 * hour,
		}).
		withProbe("sensor", nodeapi.Fail, nodeapi.Finding{Reason: "SensorDown", Severity: "fail", Message: "HTTP 503", Remedy: "Restart it."}).
		with(func(f fixture) {
			f.probe("cni").FailsAt, f.probe("sensor").HeldUntil = 30*hour, 31*hour
			f.summary.Gates[1].Conditions = []string{"example.com/DisksReady"}
		}),
		closed("forsaken", nodeapi.Enforce, "").lastHeartbeat(time.Hour))
	addEvent(t, "troubled", "GateClosed", "gate hardware is closed by memory")

	golden(t, "explain", viewer.succeeds(t, "explain", "troubled"))
	golden(t, "explain-runbooks-json", jsonField(t, viewer.succeeds(t, "explain", "troubled", "-o", "json"), "runbooks")+"\n")
	golden(t, "explain-unwatched", viewer.succeeds(t, "explain", "node/forsaken"))
	golden(t, "explain-unwatched-json", jsonField(t, viewer.succeeds(t, "explain", "forsaken", "-o", "json"), "unwatched")+"\n")
}

func TestExplainSaysWhatKeepsAPodOff(t *testing.T) {
	t.Parallel()
	add(t, closed("picky", nodeapi.Enforce, "").with(func(f fixture) {
		f.Labels[featurePrefix+"gpu.memory-gib"], f.Spec.Unschedulable = "40", true
		f.Spec.Taints = append(f.Spec.Taints,
			corev1.Taint{Key: "dedicated", Value: "ml", Effect: corev1.TaintEffectNoSchedule},
			corev1.Taint{Key: "spot", Effect: corev1.TaintEffectPreferNoSchedule})
	}), closed("lenient", nodeapi.Observe, ""))

	needs := func(key string, operator corev1.NodeSelectorOperator, value string) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: corev1.LabelOSStable, Operator: corev1.NodeSelectorOpExists}, {Key: featurePrefix + key, Operator: operator, Values: []string{value}},
		}}
	}
	affinity := func(terms ...corev1.NodeSelectorTerm) *corev1.Affinity {
		return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms}}}
	}
	demanding, tolerant := lab.Pod("demanding"), lab.Pod("tolerant")
	demanding.Spec.NodeSelector = map[string]string{featurePrefix + "network.rdma": "true"}
	demanding.Spec.Affinity = affinity(needs("gpu.memory-gib", corev1.NodeSelectorOpGt, "79"), needs("gpu.vendor", corev1.NodeSelectorOpIn, "amd"))
	tolerant.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	tolerant.Spec.Affinity = affinity(needs("gpu.memory-gib", corev1.NodeSelectorOpGt, "39"), needs("gpu.vendor", corev1.NodeSelectorOpIn, "amd"))
	addPod(t, demanding)
	addPod(t, tolerant)

	golden(t, "explain-pod", viewer.succeeds(t, "explain", "picky", "--pod", "demanding"))
	require.Contains(t, viewer.succeeds(t, "explain", "picky", "--pod", "default/tolerant"), "No gate, taint or label keeps pod default/tolerant off")
	require.Contains(t, viewer.succeeds(t, "explain", "lenient", "--pod", "demanding"), "in enforce mode: gate hardware is closed")
	require.Contains(t, viewer.fails(t, "explain", "picky", "--pod", "demanding", "-n", "other"), `no pod "demanding" in namespace "other"`)
}
