//go:build vm

package vm

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/test/lab"
)

// The bond probe's interval outlasts the test, so only netlink can wake it.
const agentConfig = `
mode: enforce
damping: {failAfter: 1s, recoverAfter: 1s, flap: {holdAt: 100}}
probes:
  cni: {enabled: false}
  services: {enabled: false}
  clock: {enabled: false}
  pods: {enabled: false}
  nvme: {interval: 3s}
  bond: {interval: 1h, bootGrace: 0s, flaps: {count: 100}}`

// An agent is "nodefit run" in a guest, with an API server on this machine.
type agent struct {
	*guest
	cluster *lab.Cluster
}

const guestNode = "guest"

// startAgent returns once the node has joined and has no taint.
func startAgent(t *testing.T, config string, parts ...part) (agent, *corev1.Node) {
	t.Helper()
	c := lab.New(t, lab.Options{NoScheduler: true})
	require.NoError(t, c.AddNode(t.Context(), lab.Node(guestNode, nil, lab.JoinTaint)))
	require.NoError(t, c.AddNode(t.Context(), lab.Node("other", nil))) // The budget never taints every node.
	a := bootAgent(t, c, config, parts...)
	node, err := c.AwaitNode(t.Context(), guestNode, func(n *corev1.Node) bool { return len(n.Spec.Taints) == 0 })
	require.NoError(t, err)
	return a, node
}

// bootAgent boots a guest, and starts its agent.
func bootAgent(t *testing.T, c *lab.Cluster, config string, parts ...part) agent {
	t.Helper()
	g := boot(t, append(parts, uplink(t, c.Address.Port()))...)

	kubeconfig, err := os.ReadFile(c.Kubeconfig)
	require.NoError(t, err)
	g.write(t, "/kubeconfig", strings.Replace(string(kubeconfig), c.Address.String(), "10.96.0.1:443", 1))
	g.configure(t, config)
	g.run(t, "nodefit run --config "+configPath+" --kubeconfig /kubeconfig --node-name "+guestNode+" >/dev/console 2>&1 &")
	return agent{g, c}
}

// awaitReason waits for a condition's reason, and for the node to have just the given gates' taints.
func (a agent) awaitReason(t *testing.T, condition, reason string, failedGates ...string) *corev1.Node {
	t.Helper()
	node, err := a.cluster.AwaitNode(t.Context(), guestNode, func(n *corev1.Node) bool {
		lacking := slices.ContainsFunc(failedGates, func(gate string) bool { return !lab.HasTaint(n, "nodefit.io/"+gate) })
		return lab.Condition(n, "nodefit.io/"+condition).Reason == reason && !lacking && len(n.Spec.Taints) == len(failedGates)
	})
	require.NoError(t, err)
	return node
}

// TestAgent has the cases that need the agent's memory of earlier checks.
func TestAgent(t *testing.T) {
	g, node := startAgent(t, agentConfig, drive(0), drive(1), lacp)
	assert.Equal(t, "2", node.Labels["declared.feature.node.kubernetes.io/storage.nvme-count"])

	t.Run("a failing drive taints the node until it recovers", func(t *testing.T) {
		g.setWarnings(t, 0, readOnly)
		node := g.awaitReason(t, "NVMeReady", "DriveReadOnly", "hardware")
		assert.Contains(t, lab.Condition(node, "nodefit.io/NVMeReady").Message, "SERIAL0")
		g.setWarnings(t, 0, 0)
		g.awaitReason(t, "NVMeReady", "Healthy")
	})

	t.Run("a pulled cable wakes the bond probe", func(t *testing.T) {
		g.awaitReason(t, "BondReady", "Healthy")
		g.setCable(t, 1, "off")
		g.awaitReason(t, "BondReady", "BondMemberDown")
		g.setCable(t, 1, "on")
		g.awaitReason(t, "BondReady", "Healthy")
	})

	t.Run("an unplugged drive is missed", func(t *testing.T) {
		g.unplug(t, 1)
		g.awaitReason(t, "NVMeReady", "DriveMissing")
		g.command(t, "device_add %s", driveDevice(1))
		g.awaitReason(t, "NVMeReady", "Healthy")
	})

	if !testing.Short() { // The kernel waits a minute before it resets the controller.
		t.Run("a hung controller delays no other", func(t *testing.T) {
			g.run(t, "setpci -s $(cat /sys/class/nvme/nvme0/address) COMMAND=0")
			g.awaitReason(t, "NVMeReady", "DriveHung", "hardware")
			g.setWarnings(t, 1, tooHot)
			g.await(t, "wget -qO /tmp/status 127.0.0.1:20260/status; grep -q DriveHung /tmp/status; grep -q DriveTemperature /tmp/status")
			g.setWarnings(t, 1, 0)
			g.awaitReason(t, "NVMeReady", "ControllerTimeout")
		})
	}
}
