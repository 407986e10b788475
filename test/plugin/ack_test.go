package plugin

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

func TestAckAndSilenceReachARealAgent(t *testing.T) {
	t.Parallel()
	agent := startAgent(t, lab.Node("ordered", nil), hosts.SmallVM(), quickConfig)
	tainted := func(n *corev1.Node) bool { return lab.HasTaint(n, "nodefit.io/hardware") }
	untainted := func(n *corev1.Node) bool { return !tainted(n) }
	status := func() string { return viewer.succeeds(t, "status", "-l", "kubernetes.io/hostname=ordered") }
	require.NoError(t, agent.Host.Log(0, uncorrectedLine))
	awaitNode(t, "ordered", tainted)

	assert.Contains(t, operator.succeeds(t, "silence", "ordered", "memory", "--for=150m", "--reason=running memtest"), "ordered: memory silenced until")
	awaitNode(t, "ordered", untainted)
	assert.Regexp(t, `ordered +silenced .* \(running memtest\)`, status())
	golden(t, "silence-lift", operator.succeeds(t, "silence", "ordered", "memory", "--lift"))
	assert.Contains(t, operator.succeeds(t, "silence", "ordered", "memory", "--lift"), "memory had no silence to lift")
	awaitNode(t, "ordered", tainted)

	assert.Contains(t, operator.succeeds(t, "ack", "ordered", "memory"), "ordered: memory acknowledged\n")
	awaitNode(t, "ordered", untainted)
	golden(t, "ack", operator.succeeds(t, "ack", "ordered", "kernel"))

	require.NoError(t, agent.Host.Log(0, uncorrectedLine))
	awaitNode(t, "ordered", tainted)
	assert.Regexp(t, `ordered +closed +hardware +tainted`, status(), "a new fault still counts")

	require.NoError(t, agent.Stop())
	assert.Contains(t, operator.fails(t, "ack", "ordered", "memory", "--timeout=1s"), "has not answered")
	require.NoError(t, agent.Restart(t.Context()))
	awaitNode(t, "ordered", untainted)
}
