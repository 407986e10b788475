package compat

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/test/lab"
)

func TestUpgradeAndRollbackChangeNothingOnTheNode(t *testing.T) {
	first, todaysPlugin := lab.FirstRelease(t), today(t, "./cmd/kubectl-nodefit")
	ctx, c, host := t.Context(), newCluster(t), newHost(t, server())
	addNode(t, c, nil)
	agent := c.NewAgent(t, lab.AgentOptions{Node: nodeName, Host: host, Config: serverConfig, Binary: first.Agent})
	awaitReason(t, c, "Ready", "Healthy")

	// A latched failure, and a warning that only the state file can keep up.
	require.NoError(t, host.Log(0, hardLockup))
	require.NoError(t, host.Remove("sys/class/nvme/nvme1"))
	awaitReason(t, c, "NVMeReady", "DriveMissing")
	awaitTaint(t, c, "nodefit.io/system")
	awaitFreshVerdicts(t, c, agent, "kernel", "nvme")
	require.NoError(t, agent.Stop())
	before, err := c.GetNode(ctx, nodeName)
	require.NoError(t, err)
	require.Equal(t, "2", before.Labels["declared.feature.node.kubernetes.io/gpu.count"])
	assertExplainsBothFaults(t, c, todaysPlugin)

	require.NoError(t, host.Write("dev/kmsg", ""))
	awaitNextSecond(t) // or a new lastTransitionTime could equal the old
	switchTo := func(binary, step string) statusPage {
		require.NoError(t, agent.RestartAs(ctx, binary))
		status := awaitFreshVerdicts(t, c, agent, "kernel", "nvme")
		require.NoError(t, agent.Stop())
		for _, node := range versionsSince(t, c, before) {
			requireSameEntries(t, before, node, step)
		}
		setAside, err := filepath.Glob(filepath.Join(agent.StateDir, "*unreadable*"))
		require.NoError(t, err)
		require.Empty(t, setAside, step)
		return status
	}

	require.NotEqual(t, lab.FirstReleaseVersion, switchTo(today(t, "./cmd/nodefit"), "upgrade").Agent)
	assertExplainsBothFaults(t, c, first.Plugin)
	require.Equal(t, lab.FirstReleaseVersion, switchTo(first.Agent, "rollback").Agent)
}

// awaitNextSecond waits until the wall clock shows another second.
func awaitNextSecond(t *testing.T) {
	t.Helper()
	start := time.Now().Unix()
	require.Eventually(t, func() bool { return time.Now().Unix() != start }, time.Minute, 20*time.Millisecond)
}

// versionsSince returns every version of a Node after the given one, however briefly it lasted.
func versionsSince(t *testing.T, c *lab.Cluster, since *corev1.Node) []*corev1.Node {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	versions, err := c.History(ctx, since)
	require.NoError(t, err)
	return versions
}

// requireSameEntries allows new conditions and labels, but no new taint.
func requireSameEntries(t *testing.T, before, after *corev1.Node, step string) {
	t.Helper()
	for _, want := range before.Status.Conditions {
		got := lab.Condition(after, string(want.Type))
		got.LastHeartbeatTime = want.LastHeartbeatTime
		require.Equal(t, want, got, step)
	}
	require.ElementsMatch(t, before.Spec.Taints, after.Spec.Taints, step)
	require.Subset(t, after.Labels, before.Labels, step)
}

func assertExplainsBothFaults(t *testing.T, c *lab.Cluster, plugin string) {
	t.Helper()
	explained := explain(t, c, plugin)
	assert.Equal(t, "closed", explained.State, plugin)
	var reasons []string
	for _, problem := range explained.Problems {
		reasons = append(reasons, problem.Reason)
	}
	assert.Subset(t, reasons, []string{"HardLockup", "DriveMissing"}, plugin)
}
