package plugin

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

func server(gib int) hosts.Spec {
	spec := hosts.SmallVM()
	spec.Virtual, spec.NICGbps, spec.MemoryGiB = false, 25, gib
	return spec
}

// setDisruptionBudget puts the pods of an app under a PodDisruptionBudget, and waits until the controller has counted them.
func setDisruptionBudget(t *testing.T, app string, minAvailable, healthy int) {
	t.Helper()
	apply(t, fmt.Sprintf("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, spec: {minAvailable: %d, selector: {matchLabels: {app: %[1]s}}}}",
		app, minAvailable))
	budgets := cluster.Client.PolicyV1().PodDisruptionBudgets("default")
	deleteLater(t, budgets.Delete, app)
	require.NoError(t, lab.Await(t.Context(), func(ctx context.Context) error {
		b, err := budgets.Get(ctx, app, metav1.GetOptions{})
		if err == nil && (b.Status.ObservedGeneration != b.Generation || int(b.Status.CurrentHealthy) != healthy) {
			return fmt.Errorf("the budget's status is %+v", b.Status)
		}
		return err
	}))
}

func TestADIMMIsReplaced(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	const node = "db-1"
	agent := startAgent(t, lab.Node(node, map[string]string{"test": "story"}), server(64), quickConfig+"probes: {memory: {interval: 1s, expect: {gib: 64}}}")
	add(t, healthy("db-2"))
	addRoom(t, node)
	runPod(t, podOn(node, "postgres", "StatefulSet"))
	setDisruptionBudget(t, "postgres", 1, 1)
	rebootWith := func(gib int) {
		agent.Kill()
		files := server(gib).Files()
		for _, name := range []string{"proc/meminfo", "proc/zoneinfo", "sys/devices/system/edac/mc/mc0/ce_count", "sys/devices/system/edac/mc/mc0/dimm1/dimm_ce_count"} {
			require.NoError(t, agent.Host.Write(name, files[name]))
		}
		require.NoError(t, agent.Reboot(ctx))
	}

	t.Log("Corrected errors rise on a DIMM, and status and explain name it.")
	require.NoError(t, agent.Host.Write("sys/devices/system/edac/mc/mc0/dimm1/dimm_ce_count", "400\n"))
	require.NoError(t, agent.Host.Write("sys/devices/system/edac/mc/mc0/ce_count", "400\n"))
	awaitNode(t, node, func(n *corev1.Node) bool {
		return lab.Condition(n, "nodefit.io/MemoryReady").Reason == "CorrectedMemoryErrors"
	})
	assert.Regexp(t, `db-1 +warn .*CorrectedMemoryErrors: DIMM_A2`, viewer.succeeds(t, "status", "-l", "test=story"))
	assert.Regexp(t, `(?s)Part: +DIMM_A2.*Remedy: .*Clears: `, viewer.succeeds(t, "explain", node))

	t.Log("Maintain reports the budget, and waits for it.")
	assert.Regexp(t, `blocks: +PodDisruptionBudget default/postgres has no headroom`, viewer.succeeds(t, "maintain", node, "--dry-run"))
	maintain := operator.start(t, "maintain", node, "--reason", "replace DIMM_A2")
	maintain.prints(t, "waiting for PodDisruptionBudget default/postgres to let default/postgres go")
	assert.Equal(t, []string{"MaintenancePlanned", "DrainInProgress"}, trueConditions(t, node))
	assert.True(t, getNode(t, node).Spec.Unschedulable)
	assert.Equal(t, []string{"postgres"}, podsOn(t, node))

	t.Log("A second replica gives it headroom.")
	replica := podOn("db-2", "postgres-2", "StatefulSet")
	replica.Labels["app"] = "postgres"
	runPod(t, replica)
	golden(t, "maintain", withoutWaits(maintain.exits(t, 0)))
	assert.Equal(t, []string{"MaintenancePlanned", "Drained", "MaintenanceInProgress"}, trueConditions(t, node))
	assert.Empty(t, podsOn(t, node))

	t.Log("The node comes back a DIMM short, and is refused.")
	rebootWith(48)
	assert.Regexp(t, `not released, as it still fails memory \(MemoryBelowExpected`, operator.fails(t, "release", node, "--patience=0s"))
	assert.True(t, getNode(t, node).Spec.Unschedulable)

	t.Log("With all its memory it is released.")
	rebootWith(64)
	golden(t, "release", withoutWaits(operator.succeeds(t, "release", node, "--patience=2m")))
	released := awaitNode(t, node, func(n *corev1.Node) bool { return isFit(n) && len(n.Spec.Taints) == 0 })
	assert.False(t, released.Spec.Unschedulable)
	assert.Empty(t, trueConditions(t, node))
	assert.Contains(t, viewer.succeeds(t, "status", "-l", "test=story"), "1 node: 1 ok")
}

// trueConditions lists the maintenance conditions that are true.
func trueConditions(t *testing.T, name string) (kinds []string) {
	t.Helper()
	node := getNode(t, name)
	for _, kind := range []string{"MaintenancePlanned", "DrainInProgress", "Drained", "MaintenanceInProgress"} {
		if hasCondition(kind, corev1.ConditionTrue)(node) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}
