package compat

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/test/lab"
)

// stuckFor is the log of a CPU that has been locked up for so long, until now.
func stuckFor(host *lab.Host, d time.Duration) string {
	var log strings.Builder
	now := time.Since(host.Booted())
	for seq, at := 1, now-d; at <= now; seq, at = seq+1, at+20*time.Second {
		fmt.Fprintf(&log, "0,%d,%d,-;watchdog: BUG: soft lockup - CPU#2 stuck for 22s! [kworker/2:1:88]\n", seq, at.Microseconds())
	}
	return log.String()
}

// An operator previews the newer ruleset, adopts it, and goes all the way back, as the manual says.
func TestANewerRulesetIsPreviewedAdoptedAndRolledBack(t *testing.T) {
	const (
		noRuleset = "mode: enforce\ndamping: {failAfter: 0s, recoverAfter: 0s}\ngates: {system: {maxTainted: 100%}}\n"
		taint     = "nodefit.io/system"
	)
	first, plugin := lab.FirstRelease(t), today(t, "./cmd/kubectl-nodefit")
	ctx, c, host := t.Context(), newCluster(t), lab.NewHost(t, nil)
	addNode(t, c, nil)
	require.NoError(t, host.Write("dev/kmsg", stuckFor(host, 10*time.Minute)))
	agent := c.NewAgent(t, lab.AgentOptions{Node: nodeName, Host: host, Config: noRuleset})
	await := func(status corev1.ConditionStatus, tainted bool) *corev1.Node {
		t.Helper()
		node, err := c.AwaitNode(ctx, nodeName, func(n *corev1.Node) bool {
			kernel := lab.Condition(n, "nodefit.io/KernelReady")
			return kernel.Status == status && kernel.Reason == "SoftLockup" && lab.HasTaint(n, taint) == tainted
		})
		require.NoError(t, err)
		return node
	}

	assert.Contains(t, lab.Condition(await(corev1.ConditionTrue, false), "nodefit.io/KernelReady").Message, "ruleset 2 would fail it")
	status := string(run(t, plugin, "--kubeconfig", c.Kubeconfig, "status"))
	assert.Contains(t, status, nodeName)
	assert.Contains(t, status, "ruleset: 2")
	assert.Regexp(t, `(?i)ruleset 2 would close.*system`, string(run(t, plugin, "--kubeconfig", c.Kubeconfig, "explain", nodeName)))

	require.NoError(t, agent.WriteConfig("ruleset: 2\n"+noRuleset))
	await(corev1.ConditionFalse, true)
	require.NoError(t, agent.WriteConfig(noRuleset))
	before := await(corev1.ConditionTrue, false)

	require.NoError(t, agent.RestartAs(ctx, first.Agent))
	require.Equal(t, lab.FirstReleaseVersion, awaitFreshVerdicts(t, c, agent, "kernel").Agent)
	for _, node := range versionsSince(t, c, before) {
		assert.Empty(t, node.Spec.Taints)
		assert.Equal(t, corev1.ConditionTrue, lab.Condition(node, "nodefit.io/KernelReady").Status)
	}
}
