package gpu_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
)

const upgradeState = "nvidia.com/gpu-driver-upgrade-state"

// eager has no damping and no grace, so that any check during the work would show. A pending gate asks
// for checks whatever the interval, which is long so that no session is under way when the work begins.
var eager = `ruleset: 2
mode: enforce
damping: {failAfter: 0s, recoverAfter: 0s}
gates: {gpu: {maxTainted: 20}}
probes:
  gpu: {interval: 1h, linkGrace: 0s}
  devices: {interval: 2s, grace: 0s}
` + lab.ProbesOff("gpu", "devices")

func (n gpuNode) label(key, value string) {
	require.NoError(n.t, n.cluster.UpdateNode(n.t.Context(), n.agent.Node, func(node *corev1.Node) { node.Labels[key] = value }))
}

// offer sets how many of the eight GPUs the kubelet offers.
func (n gpuNode) offer(count string) {
	require.NoError(n.t, n.cluster.UpdateNodeStatus(n.t.Context(), n.agent.Node, func(node *corev1.Node) {
		node.Status.Capacity["nvidia.com/gpu"], node.Status.Allocatable["nvidia.com/gpu"] = resource.MustParse("8"), resource.MustParse(count)
	}))
}

// uninstall takes the driver away, as the GPU Operator's driver manager does. The list of sessions stays.
func (b board) uninstall() {
	names := []string{"sys/module/nvidia", "run/nvidia/driver/dev", libDir + "/libnvidia-ml.so.1"}
	for _, address := range addresses() {
		names = append(names, pciDir+address+"/driver")
	}
	for _, name := range names {
		require.NoError(b.t, b.Remove(name))
	}
}

// upgradesDrivers replays the GPU Operator's labels, and what happens on the host meanwhile.
func upgradesDrivers(t *testing.T, c *lab.Cluster) {
	nodes := make([]gpuNode, 20)
	each := func(step func(n gpuNode)) {
		for _, n := range nodes {
			step(n)
		}
	}
	state := func(name string) { each(func(n gpuNode) { n.label(upgradeState, name) }) }
	for i := range nodes {
		nodes[i] = joinConfined(c, fmt.Sprint("upgraded-", i), newBoard(t).install(current), eager)
		nodes[i].offer("8")
	}
	before, sessions := map[string]*corev1.Node{}, map[string][]string{}
	each(func(n gpuNode) { before[n.agent.Node] = n.awaitGate("open", "Healthy") })
	leases, err := c.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Watch(t.Context(), metav1.ListOptions{LabelSelector: nodeapi.SlotNodeLabel})
	require.NoError(t, err)
	defer leases.Stop()

	for _, name := range []string{"upgrade-required", "cordon-required", "wait-for-jobs-required", "pod-deletion-required"} {
		state(name)
	}
	each(func(n gpuNode) { n.awaitGate("pending", "PlannedWork") })
	state("drain-required")
	state("pod-restart-required")
	each(func(n gpuNode) {
		sessions[n.agent.Node] = n.sessions()
		n.label("nvidia.com/gpu.deploy.device-plugin", "paused-for-driver-upgrade")
		n.offer("0")
		n.uninstall()
		require.NoError(t, n.Log(4, xidOnGPU3+"119, Timeout after 6s of waiting for RPC response from GPU3 GSP!"))
		require.NoError(t, n.Log(4, "NVRM: GPU "+gpu3+": RmInitAdapter failed! (0x62:0x40:1860)"))
	})
	each(func(n gpuNode) { n.awaitMetric(`nodefit_log_findings_total{probe="gpu",reason="GPUInitFailed"} 1`) })
	assert.Contains(t, plugin(t, c, "explain", "upgraded-0"), "for a driver upgrade, until")
	require.NoError(t, nodes[0].agent.Restart(t.Context()))
	each(func(n gpuNode) {
		n.install(current)
		n.label("nvidia.com/gpu.deploy.device-plugin", "true")
	})
	state("validation-required")
	each(func(n gpuNode) {
		n.awaitMetric(`nodefit_probe_planned_work{probe="gpu"} 1`)
		assert.Equal(t, sessions[n.agent.Node], n.sessions(), n.agent.Node)
	})

	// The plugin is still away: it may be waiting for the gate.
	state("uncordon-required")
	state("upgrade-done")
	each(func(n gpuNode) {
		n.awaitGate("open", "Healthy")
		n.offer("8")
		assert.Greater(t, len(n.sessions()), len(sessions[n.agent.Node]), "the GPUs are measured afresh")
		for _, node := range n.history(before[n.agent.Node]) {
			require.False(t, lab.HasTaint(node, failedTaint), node.Name)
			for _, kind := range []string{condition, "nodefit.io/DevicesReady"} {
				require.NotEqual(t, corev1.ConditionFalse, lab.Condition(node, kind).Status, "%s: %v", node.Name, lab.Condition(node, kind))
			}
		}
	})
	select {
	case event := <-leases.ResultChan():
		t.Errorf("the upgrade used the budget: %v", event)
	default:
	}

	n := nodes[0]
	n.label(upgradeState, "pod-restart-required")
	n.awaitGate("pending", "PlannedWork")
	n.label(upgradeState, "upgrade-failed")
	n.awaitGate("closed", "DriverUpgradeFailed")
	n.label(upgradeState, "upgrade-done")
	n.awaitGate("open", "Healthy")
	awaitNoSlots(t, c)
}
