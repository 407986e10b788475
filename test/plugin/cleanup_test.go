package plugin

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

const uncorrectedLine = "EDAC MC0: 1 UE memory read error on DIMM_A1 (channel:0 slot:0 page:0x2f3a1)"

func TestCleanupLeavesANodeAsItWasBeforeTheAgent(t *testing.T) {
	ctx := t.Context()
	before := lab.Node("used", map[string]string{featurePrefix + "rack": "12", "nodefit.io/pool": "blue"},
		corev1.Taint{Key: "readiness.k8s.io/other", Value: "pending", Effect: corev1.TaintEffectNoSchedule})
	before.Annotations = map[string]string{"note": "keep"}
	agent := startAgent(t, before.DeepCopy(), hosts.SmallVM(), "mode: enforce\ntaints: {failedPrefix: example.com/unfit-}\ngates: {hardware: {maxTainted: 1}}")
	require.NoError(t, agent.Host.Log(0, uncorrectedLine))
	awaitNode(t, "used", func(n *corev1.Node) bool { return lab.HasTaint(n, "example.com/unfit-hardware") })
	operator.succeeds(t, "silence", "used", "clock", "--for=1h", "--reason=test")
	operator.succeeds(t, "maintain", "used", "--reason=test")
	agent.Kill()
	leases := cluster.Client.CoordinationV1().Leases("kube-system")
	_, err := leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "nodefit.lookalike"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	deleteLater(t, leases.Delete, "nodefit.lookalike")

	assert.Contains(t, operator.succeeds(t, "cleanup", "--yes"), "Removed nodefit's entries on 1 node, and 1 Lease.")
	after := getNode(t, "used")
	assert.Equal(t, before.Labels, after.Labels)
	assert.Equal(t, before.Annotations, after.Annotations)
	assert.Equal(t, before.Spec.Taints, after.Spec.Taints)
	assert.True(t, after.Spec.Unschedulable, "someone may have their hands in the machine")
	require.Len(t, after.Status.Conditions, 1)
	assert.Equal(t, corev1.NodeReady, after.Status.Conditions[0].Type)
	left, err := cluster.Kubectl(ctx, "get", "leases", "--namespace=kube-system", "--output=name")
	require.NoError(t, err)
	assert.Equal(t, 1, strings.Count(left, "nodefit"), left)
	assert.Contains(t, left, "nodefit.lookalike")
	assert.Contains(t, operator.succeeds(t, "cleanup"), "Nothing of nodefit's is left")
}

func TestCleanupAsksFirstAndWaitsForTheUninstall(t *testing.T) {
	add(t, closed("tainted", nodeapi.Enforce, "").with(inPod), withoutAgent("stranded", lab.JoinTaint), withoutAgent("untouched"))
	addSlot(t, 0, "tainted")
	answering := func(answer string, args ...string) session {
		cmd := operator.command(t.Context(), append([]string{"cleanup"}, args...)...)
		cmd.Stdin = strings.NewReader(answer)
		return startCommand(t, cmd)
	}

	t.Run("while installed", func(t *testing.T) {
		apply(t, daemonSet("nodefit", agentLabels, "nodefit", ""), "daemonset/nodefit")
		assert.Contains(t, operator.fails(t, "cleanup", "--yes"), "still installed, and would put everything back: DaemonSet default/nodefit")
	})
	golden(t, "cleanup", viewer.succeeds(t, "cleanup", "--dry-run", "-o", "wide"))
	answering("n\n").exits(t, 1)
	assert.Contains(t, answering("").exits(t, 1), "pass --yes")
	require.NotEmpty(t, getNode(t, "stranded").Spec.Taints)

	assert.Contains(t, answering("y\n", "-l", "kubernetes.io/hostname=stranded").exits(t, 0), "on 1 node, and 0 Leases")
	assert.Empty(t, getNode(t, "stranded").Spec.Taints)
	assert.NotEmpty(t, getNode(t, "tainted").Spec.Taints)
}

func TestCleanupIsStoppedByNeitherADeadNodeNorALostAnnotation(t *testing.T) {
	add(t, closed("dead", nodeapi.Enforce, "").with(inPod).with(func(f fixture) { f.Status.Conditions[0].Status = corev1.ConditionUnknown }))
	addPod(t, agentPod("dead"))
	before := lab.Node("forgetful", map[string]string{featurePrefix + "rack": "12"})
	startAgent(t, before.DeepCopy(), hosts.SmallVM(), "").Kill()
	require.NoError(t, cluster.Annotate(t.Context(), "forgetful", nodeapi.StateAnnotation, "{"))

	assert.Contains(t, operator.succeeds(t, "cleanup", "--yes"), "An agent may still run on dead.")
	assert.Empty(t, getNode(t, "dead").Spec.Taints)
	assert.Equal(t, before.Labels, getNode(t, "forgetful").Labels)
}

func TestCleanupAsJSONSaysWhatWasRemoved(t *testing.T) {
	add(t, closed("tainted", nodeapi.Enforce, "").with(inPod), withoutAgent("stranded", lab.JoinTaint))
	addSlot(t, 0, "tainted")
	type removed struct{ Nodes, Leases []string }
	type report struct {
		Nodes   []struct{ Node string }
		DryRun  bool
		Removed removed
		Error   string
	}
	nothing := removed{[]string{}, []string{}}

	got, _ := document[report](t, viewer, 0, "", "cleanup", "--dry-run")
	assert.True(t, got.DryRun)
	assert.Len(t, got.Nodes, 2)
	assert.Equal(t, nothing, got.Removed)

	got, stderr := document[report](t, operator, 1, "n\n", "cleanup")
	assert.Regexp(t, `(?s)stranded +readiness.*\[y/N\]`, stderr)
	assert.Equal(t, nothing, got.Removed)

	got, stderr = document[report](t, viewer, 1, "", "cleanup", "--yes")
	assert.Contains(t, got.Error, "forbidden")
	assert.Contains(t, stderr, got.Error)
	assert.Equal(t, nothing, got.Removed)

	got, _ = document[report](t, operator, 0, "", "cleanup", "--yes")
	assert.Equal(t, removed{[]string{"stranded", "tainted"}, []string{"kube-system/nodefit.hardware.0"}}, got.Removed)
	assert.Empty(t, getNode(t, "tainted").Spec.Taints)
}

func TestCleanupRemovesTheControllersLeaseOnlyOnceItHasStopped(t *testing.T) {
	const namespace = "kube-system"
	leases := cluster.Client.CoordinationV1().Leases(namespace)
	deleteLater(t, leases.Delete, nodeapi.ControllerName)
	lease := func() *coordinationv1.Lease {
		l, err := leases.Get(t.Context(), nodeapi.ControllerName, metav1.GetOptions{})
		require.NoError(t, err)
		return l
	}
	controller := cluster.NewController(t, lab.ControllerOptions{Namespace: namespace, Config: "leader: {leaseDuration: 6s}"})
	require.NoError(t, lab.Await(t.Context(), func(ctx context.Context) error {
		_, err := leases.Get(ctx, nodeapi.ControllerName, metav1.GetOptions{})
		return err
	}))
	first := lease().UID
	assert.Contains(t, operator.fails(t, "cleanup", "--yes"), "a controller is still using Lease kube-system/nodefit-controller")
	assert.Equal(t, first, lease().UID)

	controller.Kill() // so that it leaves its name in the Lease
	t.Run("while it has a pod", func(t *testing.T) {
		pod := lab.Pod("restarting")
		pod.Namespace, pod.Labels = namespace, map[string]string{"app.kubernetes.io/name": nodeapi.ControllerName}
		addPod(t, pod)
		output := operator.succeeds(t, "cleanup", "--yes")
		assert.Contains(t, output, "The controller is still installed")
		assert.NotContains(t, output, "Nothing")
	})
	add(t, withoutAgent("selected"))
	operator.succeeds(t, "cleanup", "--yes", "-l", "kubernetes.io/hostname=selected")
	assert.Equal(t, first, lease().UID)

	output := operator.succeeds(t, "cleanup", "--yes")
	assert.Contains(t, output, "and 1 Lease.")
	assert.Contains(t, output, `If any are left, "kubectl -n kube-system delete configmaps -l nodefit.io/wave" removes them.`)
	_, err := leases.Get(t.Context(), nodeapi.ControllerName, metav1.GetOptions{})
	assert.True(t, apierrors.IsNotFound(err), "the Lease is still there: %v", err)
}

func TestCleanupNamesTheWavesAndJobsThatItLeaves(t *testing.T) {
	apply(t, fmt.Sprintf(`
{apiVersion: v1, kind: ConfigMap, metadata: {name: old-wave, labels: {%s: kernel}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: unrelated}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: old-job, labels: {%s: wave}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: main}]}}}`, nodeapi.WaveLabel, nodeapi.JobLabel),
		"configmap/old-wave", "configmap/unrelated", "job/old-job")
	golden(t, "cleanup-kept", user(cluster.Kubeconfig).succeeds(t, "cleanup", "--yes"))
}
