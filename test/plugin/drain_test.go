package plugin

import (
	"context"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	lifecyclev1alpha1 "k8s.io/api/lifecycle/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/test/lab"
)

func withVolume(pod *corev1.Pod, source corev1.VolumeSource) *corev1.Pod {
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
	return pod
}

func TestPreflightNamesWhatWouldBlockOrHurtAndChangesNothing(t *testing.T) {
	t.Parallel()
	const node = "crowded"
	add(t, healthy(node))
	addRoom(t, node)
	apply(t, `
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  csi: {driver: topolvm.io, volumeHandle: "1"}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.topolvm.io/node, operator: In, values: [crowded]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: disk}
spec: {volumeName: disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`+daemonSet("exporter", "", "exporter", ""), "daemonset/exporter")
	slow, mirror := podOn(node, "slow", "ReplicaSet"), podOn(node, "static", "")
	slow.Spec.TerminationGracePeriodSeconds = new(int64(600))
	mirror.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "1"}
	for _, pod := range []*corev1.Pod{
		slow, mirror, podOn(node, "bare", ""), podOn(node, "batch", "Job"), podOn(node, "quorum", "StatefulSet"), podOn(node, "exporter", "DaemonSet"),
		withVolume(podOn(node, "cache", "StatefulSet"), corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}),
		withVolume(podOn(node, "store", "StatefulSet"), corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "disk"}}),
	} {
		runPod(t, pod)
	}
	setDisruptionBudget(t, "quorum", 1, 1)
	before := getNode(t, node)

	golden(t, "preflight", operator.fails(t, "maintain", node, "--reason=test"))
	golden(t, "preflight-accepted", operator.succeeds(t, "maintain", node, "--dry-run", "--force", "--delete-emptydir-data", "--wait-for-jobs=1h", "-o", "wide"))
	golden(t, "preflight-json", viewer.fails(t, "maintain", node, "--dry-run", "--timeout=10m", "-o", "json"))
	assert.Equal(t, before, getNode(t, node))
	assert.Len(t, podsOn(t, node), 8)
}

func TestABudgetBlocksIfItsPodsHaveNowhereToGo(t *testing.T) {
	t.Parallel()
	const node = "solitary"
	pool := map[string]string{"pool": node}
	add(t, healthy(node).with(func(f fixture) { f.Labels["pool"] = node }))
	for _, name := range []string{"pair-0", "pair-1"} {
		pod := podOn(node, name, "StatefulSet")
		pod.Labels["app"], pod.Spec.NodeSelector = "pair", pool
		runPod(t, pod)
	}
	setDisruptionBudget(t, "pair", 1, 2)
	assert.Regexp(t, `blocks: +PodDisruptionBudget default/pair lets 1 pod go .* room for default/pair-0, default/pair-1`,
		viewer.succeeds(t, "maintain", node, "--dry-run"))

	add(t, fixture{Node: lab.Node(node+"-room", pool)})
	preflight := viewer.succeeds(t, "maintain", node, "--dry-run")
	assert.Regexp(t, `slows: +PodDisruptionBudget default/pair`, preflight)
	assert.NotContains(t, preflight, "blocks")
}

func TestDrainNeverBypassesABudgetAndCanBeResumed(t *testing.T) {
	t.Parallel()
	const node = "guarded"
	add(t, healthy(node))
	runPod(t, podOn(node, "etcd", "StatefulSet"))
	setDisruptionBudget(t, "etcd", 1, 1)
	maintain := []string{"maintain", node, "--reason=test", "--force"}

	assert.Contains(t, operator.fails(t, append(maintain, "--timeout=3s")...), "guarded: not drained after 3s")
	interrupted := operator.start(t, maintain...)
	interrupted.prints(t, "waiting for PodDisruptionBudget default/etcd")
	require.NoError(t, syscall.Kill(interrupted.PID(), syscall.SIGINT))
	assert.Contains(t, interrupted.exits(t, 1), "Interrupted")
	assert.Equal(t, []string{"etcd"}, podsOn(t, node))
	assert.Equal(t, []string{"MaintenancePlanned"}, trueConditions(t, node))
	assert.Contains(t, operator.fails(t, "maintain", node, "--reason=other"), `already in maintenance for "test"`)

	setDisruptionBudget(t, "etcd", 0, 1)
	operator.succeeds(t, maintain...)
	assert.Empty(t, podsOn(t, node))
	assert.Contains(t, operator.succeeds(t, "release", node, "--force"), "released, and uncordoned")
}

func TestDrainEndsThoughAReplacementToleratesTheCordon(t *testing.T) {
	t.Parallel()
	const node = "sticky"
	add(t, healthy(node))
	tolerant := func(name string) *corev1.Pod {
		pod := podOn(node, name, "StatefulSet")
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		return pod
	}
	runPod(t, tolerant("operator"))
	setDisruptionBudget(t, "operator", 1, 1) // so that the others come in mid-drain

	maintain := operator.start(t, "maintain", node, "--reason=test")
	maintain.prints(t, "(?s)default/operator tolerates the cordon.*waiting for PodDisruptionBudget")
	runPod(t, tolerant("replacement"))
	runPod(t, podOn(node, "latecomer", "StatefulSet"))
	setDisruptionBudget(t, "operator", 0, 1)
	assert.Contains(t, maintain.exits(t, 0), "leaving default/replacement, which came in spite of the cordon")
	assert.Equal(t, []string{"replacement"}, podsOn(t, node))
}

func TestJobsMayFinishFirstUpToADeadline(t *testing.T) {
	t.Parallel()
	add(t, healthy("patient"), healthy("hurried"))
	job := runPod(t, podOn("patient", "render", "Job"))
	runPod(t, podOn("patient", "helper", "StatefulSet"))
	runPod(t, podOn("hurried", "endless", "Job"))

	maintain := operator.start(t, "maintain", "patient", "--reason=test", "--wait-for-jobs=1h")
	maintain.prints(t, "waiting for Jobs to finish: default/render")
	assert.True(t, getNode(t, "patient").Spec.Unschedulable)
	assert.Len(t, podsOn(t, "patient"), 2, "a Job may need the other pods")
	_, err := cluster.Client.CoreV1().Pods("default").Patch(t.Context(), job.Name, types.MergePatchType,
		[]byte(`{"status":{"phase":"Succeeded"}}`), metav1.PatchOptions{}, "status")
	require.NoError(t, err)
	maintain.exits(t, 0)
	assert.Empty(t, podsOn(t, "patient"))

	assert.Contains(t, operator.succeeds(t, "maintain", "hurried", "--reason=test", "--wait-for-jobs=1s"), "the Jobs have had their 1s")
	assert.Empty(t, podsOn(t, "hurried"))
}

func TestEvictionRequestFallsBackOnlyWhereNothingActs(t *testing.T) {
	t.Parallel()
	const node = "asked"
	add(t, healthy(node))
	addRoom(t, node)
	answered := runPod(t, podOn(node, "answered", "StatefulSet"))
	runPod(t, podOn(node, "ignored", "StatefulSet"))
	setDisruptionBudget(t, "answered", 1, 1) // so that only the responder can remove it
	maintain := operator.start(t, "maintain", node, "--reason=test", "--eviction-request")

	// This release of Kubernetes has no controller for them, so the test plays its part.
	requests := cluster.Client.LifecycleV1alpha1().EvictionRequests("default")
	var request *lifecyclev1alpha1.EvictionRequest
	require.NoError(t, maintain.Await(t.Context(), func(ctx context.Context) (err error) {
		if request, err = requests.Get(ctx, "nodefit-"+string(answered.UID), metav1.GetOptions{}); err != nil {
			return err
		}
		request.Status.ObservedGeneration = &request.Generation
		request, err = requests.UpdateStatus(ctx, request, metav1.UpdateOptions{})
		return err
	}))
	maintain.prints(t, "nothing acts on the EvictionRequest for default/ignored")
	require.NoError(t, cluster.Client.CoreV1().Pods("default").Delete(t.Context(), answered.Name, metav1.DeleteOptions{}))
	request.Status.Conditions = []metav1.Condition{{Type: "TargetEvicted", Status: metav1.ConditionTrue, Reason: "PodDeleted", LastTransitionTime: metav1.Now()}}
	_, err := requests.UpdateStatus(t.Context(), request, metav1.UpdateOptions{})
	require.NoError(t, err)

	golden(t, "maintain-request", withoutWaits(maintain.exits(t, 0)))
	assert.Empty(t, podsOn(t, node))
	left, err := requests.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.Empty(t, left.Items)
}

func TestEvictionRequestFallsBackOnAClusterWithoutTheAPI(t *testing.T) {
	t.Parallel()
	plain := lab.New(t, lab.Options{NoScheduler: true})
	require.NoError(t, plain.AddNode(t.Context(), lab.Node("plain", nil)))
	_, err := plain.AddPod(t.Context(), podOn("plain", "web", "StatefulSet"))
	require.NoError(t, err)
	assert.Regexp(t, "(?s)does not serve EvictionRequests.*evicted default/web",
		user(plain.Kubeconfig).succeeds(t, "maintain", "plain", "--reason=test", "--eviction-request"))
}

func TestDrainTakesTheSamePodsAsKubectlAndWaitsUntilTheyAreGone(t *testing.T) {
	t.Parallel()
	const node = "lingering"
	add(t, healthy(node))
	apply(t, daemonSet("shipper", "", "shipper", ""), "daemonset/shipper")
	static, slow := podOn(node, "kube-vip", ""), podOn(node, "finalized", "StatefulSet")
	static.Annotations, slow.Finalizers = map[string]string{corev1.MirrorPodAnnotationKey: "1"}, []string{"example.com/hold"}
	for _, pod := range []*corev1.Pod{static, slow, podOn(node, "shipper", "DaemonSet"), podOn(node, "orphan", "DaemonSet")} {
		runPod(t, pod)
	}
	assert.Contains(t, operator.fails(t, "maintain", node, "--reason=test"), "default/orphan has no controller")

	maintain := operator.start(t, "maintain", node, "--reason=test", "--force")
	maintain.prints(t, "waiting for default/finalized to terminate")
	assert.Equal(t, []string{"MaintenancePlanned", "DrainInProgress"}, trueConditions(t, node))
	_, err := cluster.Client.CoreV1().Pods("default").Patch(t.Context(), slow.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	maintain.exits(t, 0)
	assert.Equal(t, []string{"kube-vip", "shipper"}, podsOn(t, node))
}

func TestDrainStopsAtAPodThatArrivesLateAndMayNotBeEvicted(t *testing.T) {
	t.Parallel()
	const node = "surprising"
	add(t, healthy(node))
	runPod(t, podOn(node, "ledger", "StatefulSet"))
	setDisruptionBudget(t, "ledger", 1, 1)
	maintain := operator.start(t, "maintain", node, "--reason=test")
	maintain.prints(t, "waiting for PodDisruptionBudget")
	runPod(t, podOn(node, "debugger", ""))
	setDisruptionBudget(t, "ledger", 0, 1)

	assert.Contains(t, maintain.exits(t, 1), "surprising: pod default/debugger has no controller, so nothing will replace it; --force accepts that")
	assert.Equal(t, []string{"debugger"}, podsOn(t, node))
	assert.Equal(t, []string{"MaintenancePlanned"}, trueConditions(t, node))
}
