package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

const hour nodeapi.Seconds = 3600

// A fixture is a Node as an agent would have left it, for states that are slow
// to reach with a real one. It booted 20½ hours ago, so that ages print alike all through a test.
type fixture struct {
	*corev1.Node
	summary *nodeapi.Summary
}

func healthy(name string) fixture {
	f := fixture{lab.Node(name, nil), &nodeapi.Summary{
		Version: nodeapi.SummaryVersion, Agent: "v1.0.0", BootID: "first", Mode: nodeapi.Enforce, Heartbeat: hour / 2,
		Booted: time.Now().Add(-1230 * time.Minute).UTC(), JoinTaint: nodeapi.DefaultPendingPrefix,
		Gates: []nodeapi.Gate{
			{Name: "network", State: nodeapi.Open, Probes: []string{"cni"}},
			{Name: "storage", State: nodeapi.Open, Probes: []string{"csi"}},
			{Name: "hardware", State: nodeapi.Open, Probes: []string{"memory", "nvme"}},
		},
	}}
	for _, probe := range []string{"cni", "csi", "memory", "nvme", "sensor"} {
		f.summary.Probes = append(f.summary.Probes, nodeapi.Probe{Name: probe, Condition: nodeapi.Prefix + probe, Status: nodeapi.OK})
	}
	f.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("15"), corev1.ResourceMemory: resource.MustParse("60Gi")}
	f.Status.Conditions = append(f.Status.Conditions,
		corev1.NodeCondition{Type: nodeapi.ReadyCondition, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now()})
	return f
}

func (f fixture) probe(name string) *nodeapi.Probe {
	return &f.summary.Probes[slices.IndexFunc(f.summary.Probes, func(p nodeapi.Probe) bool { return p.Name == name })]
}

func (f fixture) with(change func(fixture)) fixture {
	change(f)
	return f
}

func (f fixture) withProbe(probe string, status nodeapi.Status, findings ...nodeapi.Finding) fixture {
	p := f.probe(probe)
	p.Status, p.Since, p.Findings = status, 10*hour, findings
	return f
}

var uncorrected = nodeapi.Finding{
	Reason: "UncorrectedMemoryError", Severity: "fail", Subject: "DIMM_A1", Message: "an uncorrected error",
	Remedy: "Replace the DIMM.", Clears: nodeapi.ByReboot,
}

// closed has a DIMM close the hardware gate.
func closed(name string, mode nodeapi.Mode, withheld nodeapi.Withheld) fixture {
	f := healthy(name).withProbe("memory", nodeapi.Fail, uncorrected)
	f.summary.Mode = mode
	g := &f.summary.Gates[2]
	g.State, g.Since, g.Causes, g.MaxTainted, g.Withheld = nodeapi.Closed, 10*hour, []string{"memory"}, "10%", withheld
	g.Taint = &nodeapi.Taint{Key: "nodefit.io/hardware", Value: "failed", Effect: "NoSchedule"}
	if mode == nodeapi.Enforce && withheld == "" {
		f.Spec.Taints = []corev1.Taint{{Key: g.Taint.Key, Value: g.Taint.Value, Effect: corev1.TaintEffectNoSchedule}}
	}
	return f
}

func (f fixture) lastHeartbeat(ago time.Duration) fixture {
	f.Status.Conditions[1].LastHeartbeatTime = metav1.NewTime(time.Now().Add(-ago))
	return f
}

func (f fixture) annotation(t testing.TB) string {
	text, err := json.Marshal(f.summary)
	require.NoError(t, err)
	return string(text)
}

// add registers Nodes for as long as the test lasts.
func add(t testing.TB, fixtures ...fixture) {
	t.Helper()
	for _, f := range fixtures {
		if f.summary != nil {
			metav1.SetMetaDataAnnotation(&f.ObjectMeta, nodeapi.StateAnnotation, f.annotation(t))
		}
		require.NoError(t, cluster.AddNode(t.Context(), f.Node))
		deleteLater(t, cluster.Client.CoreV1().Nodes().Delete, f.Name)
	}
}

// withoutAgent is a Node on which no agent has reported.
func withoutAgent(name string, taints ...corev1.Taint) fixture {
	return fixture{Node: lab.Node(name, nil, taints...)}
}

// addRoom gives evicted pods somewhere to go, so that a preflight is the same whichever other tests are running.
func addRoom(t *testing.T, beside string) { add(t, withoutAgent(beside+"-room")) }

func deleteLater(t testing.TB, remove func(context.Context, string, metav1.DeleteOptions) error, name string) {
	t.Cleanup(func() { _ = remove(context.Background(), name, *metav1.NewDeleteOptions(0)) }) // the test may have
}

func getNode(t testing.TB, name string) *corev1.Node {
	t.Helper()
	node, err := cluster.GetNode(t.Context(), name)
	require.NoError(t, err)
	return node
}

func awaitNode(t testing.TB, name string, wanted func(*corev1.Node) bool) *corev1.Node {
	t.Helper()
	node, err := cluster.AwaitNode(t.Context(), name, wanted)
	require.NoError(t, err)
	return node
}

func hasCondition(kind string, status corev1.ConditionStatus) func(*corev1.Node) bool {
	return func(n *corev1.Node) bool { return lab.Condition(n, kind).Status == status }
}

// addSlot takes a slot of the hardware budget for a node.
func addSlot(t *testing.T, number int, node string) {
	t.Helper()
	leases := cluster.Client.CoordinationV1().Leases("kube-system")
	lease, err := leases.Create(t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name:        fmt.Sprint("nodefit.hardware.", number),
			Labels:      map[string]string{nodeapi.SlotGateLabel: "hardware", nodeapi.SlotNodeLabel: string(getNode(t, node).UID)},
			Annotations: map[string]string{nodeapi.SlotTaintAnnotation: "nodefit.io/hardware"},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &node},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	deleteLater(t, leases.Delete, lease.Name)
}

// podOn returns a pod that is bound, and has a controller of some kind unless that is "".
func podOn(node, name, controller string) *corev1.Pod {
	pod := lab.Pod(name)
	pod.Spec.NodeName, pod.Labels = node, map[string]string{"app": name}
	if controller != "" {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: controller, Name: name, UID: "1", Controller: new(true)}}
	}
	return pod
}

func agentPod(node string) *corev1.Pod {
	pod := podOn(node, "nodefit-"+node, "")
	pod.Labels = map[string]string{"app.kubernetes.io/name": "nodefit"}
	return pod
}

func addPod(t *testing.T, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	pod, err := cluster.AddPod(t.Context(), pod)
	require.NoError(t, err)
	deleteLater(t, cluster.Client.CoreV1().Pods(pod.Namespace).Delete, pod.Name)
	return pod
}

func runPod(t *testing.T, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	pod = addPod(t, pod)
	require.NoError(t, cluster.MarkRunning(t.Context(), pod))
	return pod
}

func podsOn(t *testing.T, node string) (names []string) {
	t.Helper()
	list, err := cluster.Client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	require.NoError(t, err)
	for _, pod := range list.Items {
		names = append(names, pod.Name)
	}
	return names
}

// apply applies manifests, and at the end deletes what is named, as "kind/name".
func apply(t *testing.T, manifests string, made ...string) {
	t.Helper()
	require.NoError(t, cluster.Apply(t.Context(), manifests))
	if len(made) > 0 {
		t.Cleanup(func() {
			_, err := cluster.Kubectl(context.Background(), append([]string{"delete", "--wait=false", "--ignore-not-found"}, made...)...)
			assert.NoError(t, err)
		})
	}
}

const quickConfig = "mode: enforce\ndamping: {failAfter: 1s, recoverAfter: 1s}\ngates: {hardware: {maxTainted: 100%}}\n"

// startAgent runs a real agent on a new Node, and waits until it finds the node fit.
func startAgent(t testing.TB, node *corev1.Node, spec hosts.Spec, config string) *lab.Agent {
	t.Helper()
	add(t, fixture{Node: node})
	dir := t.TempDir()
	require.NoError(t, spec.Write(dir))
	host, err := lab.CreateHost(dir)
	require.NoError(t, err)
	agent := cluster.NewAgent(t, lab.AgentOptions{Node: node.Name, Host: host, Config: config})
	awaitNode(t, node.Name, isFit)
	return agent
}

// isFit waits for every probe, even one that is in no gate.
func isFit(n *corev1.Node) bool {
	summary, _ := nodeapi.ReadSummary(n.Annotations)
	return summary != nil && hasCondition(nodeapi.ReadyCondition, corev1.ConditionTrue)(n) &&
		!slices.ContainsFunc(summary.Probes, func(p nodeapi.Probe) bool { return p.Status == nodeapi.Unknown })
}
