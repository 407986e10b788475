package gpu_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/lab/proxy"
)

const (
	condition    = "nodefit.io/GPUReady"
	gateLabel    = "nodefit.io/gate.gpu"
	failedTaint  = "nodefit.io/gpu"
	pendingTaint = "readiness.k8s.io/nodefit-gpu"
	xidOnGPU3    = "NVRM: Xid (PCI:0000:4a:00): "
)

// onlyGPU switches off every other probe, since the host is live. Its interval
// and failAfter are so long that no test can have waited for them.
var onlyGPU = `mode: enforce
damping: {failAfter: 1h, recoverAfter: 1s}
gates: {gpu: {maxTainted: 100%}}
probes:
  gpu: {interval: 1h, linkGrace: 0s}
` + lab.ProbesOff("gpu")

// A gpuNode is a Node whose agent runs the real helper on a board.
type gpuNode struct {
	board
	cluster *lab.Cluster
	agent   *lab.Agent
	// proxy is the way in of an agent that has the token of its pod.
	proxy *proxy.Proxy
}

func join(c *lab.Cluster, name string, b board) gpuNode {
	b.t.Helper()
	require.NoError(b.t, c.AddNode(b.t.Context(), lab.Node(name, nil, lab.JoinTaint)))
	agent := c.NewAgent(b.t, lab.AgentOptions{
		Node: name, Host: b.Host, Live: true, Config: onlyGPU,
		Env: []string{"PATH=" + built + ":" + os.Getenv("PATH")},
	})
	return gpuNode{board: b, cluster: c, agent: agent}
}

// install gives the agents the rights and the admission policies that the chart does.
func install(t *testing.T, c *lab.Cluster) {
	manifests, err := os.ReadFile("../../deploy/nodefit.yaml")
	require.NoError(t, err)
	require.NoError(t, c.Apply(t.Context(), string(manifests)))
}

// joinConfined is like join, for an agent with its own config and the token of its pod.
func joinConfined(c *lab.Cluster, name string, b board, config string) gpuNode {
	t := b.t
	t.Helper()
	require.NoError(t, c.AddNode(t.Context(), lab.Node(name, map[string]string{"kubernetes.io/hostname": name}, lab.JoinTaint)))
	access, err := c.AgentOn(t.Context(), metav1.NamespaceSystem, name)
	require.NoError(t, err)
	way, access := proxy.New(t, access)
	agent := c.NewAgent(t, lab.AgentOptions{
		Node: name, Host: b.Host, Live: true, Config: config, As: access,
		Env: []string{"PATH=" + built + ":" + os.Getenv("PATH"), "POD_NAMESPACE=" + metav1.NamespaceSystem},
	})
	return gpuNode{b, c, agent, way}
}

func (n gpuNode) await(wanted func(*corev1.Node) bool) *corev1.Node {
	n.t.Helper()
	node, err := n.cluster.AwaitNode(n.t.Context(), n.agent.Node, wanted)
	require.NoError(n.t, err)
	return node
}

// history returns every version of the Node after the given one.
func (n gpuNode) history(since *corev1.Node) []*corev1.Node {
	n.t.Helper()
	versions, err := n.cluster.History(n.t.Context(), since)
	require.NoError(n.t, err)
	return versions
}

// awaitGate waits for the gate's state, its taint and the condition's reason.
func (n gpuNode) awaitGate(state, reason string) *corev1.Node {
	n.t.Helper()
	return n.await(func(node *corev1.Node) bool {
		return node.Labels[gateLabel] == state && lab.Condition(node, condition).Reason == reason &&
			lab.HasTaint(node, failedTaint) == (state == "closed") && lab.HasTaint(node, pendingTaint) == (state == "pending")
	})
}

func (n gpuNode) awaitMetric(line string) {
	n.t.Helper()
	require.NoError(n.t, n.agent.Await(n.t.Context(), func(ctx context.Context) error {
		page, err := n.agent.Get(ctx, "/metrics")
		if err == nil && !strings.Contains(page, line+"\n") {
			err = errors.New("no metric " + line)
		}
		return err
	}))
}

func TestAgainstTheAPIServer(t *testing.T) {
	t.Parallel()
	newBoard(t)
	c := lab.New(t, lab.Options{})
	install(t, c)
	t.Run("with device scope", func(t *testing.T) { losesOneGPU(t, c) })
	t.Run("a driver upgrade", func(t *testing.T) { upgradesDrivers(t, c) })

	t.Run("Xid 79 closes the gate at once and survives a restart", func(t *testing.T) {
		n := join(c, "lost", newBoard(t).install(current))
		healthy := n.awaitGate("open", "Healthy")

		require.NoError(t, n.Log(4, xidOnGPU3+"79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus."))
		closed := n.awaitGate("closed", "GPULost")
		assert.Contains(t, lab.Condition(closed, condition).Message, uuid3)

		// The ring buffer has moved on, and NVML sees nothing wrong.
		n.agent.Kill()
		require.NoError(t, n.Write("dev/kmsg", ""))
		require.NoError(t, n.agent.Restart(t.Context()))
		n.awaitMetric(`nodefit_gpu_nvlinks_up{gpu="` + gpu3 + `"} 18`)
		// A label that is put back shows that the new agent has written the Node.
		require.NoError(t, c.UpdateNode(t.Context(), "lost", func(node *corev1.Node) { delete(node.Labels, gateLabel) }))
		restarted := n.awaitGate("closed", "GPULost")
		assert.Equal(t, lab.Condition(closed, condition).LastTransitionTime, lab.Condition(restarted, condition).LastTransitionTime)

		require.NoError(t, c.Annotate(t.Context(), "lost", "nodefit.io/ack.gpu", "reseated"))
		assert.Equal(t, healthy.Labels, n.awaitGate("open", "Healthy").Labels)
	})

	t.Run("Xid 31 only leaves an Event", func(t *testing.T) {
		n := join(c, "buggy", newBoard(t).install(current))
		before := n.awaitGate("open", "Healthy")

		require.NoError(t, n.Log(4, xidOnGPU3+"31, pid=4242, name=train, channel 0x00000002, intr 00000000. MMU Fault"))
		require.NoError(t, lab.Await(t.Context(), func(ctx context.Context) error {
			events, err := c.Client.CoreV1().Events("").List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=buggy,reason=ApplicationXid"})
			if err == nil && (len(events.Items) == 0 || !strings.Contains(events.Items[0].Message, "Xid 31 on GPU "+gpu3)) {
				err = fmt.Errorf("the Events are %v", events.Items)
			}
			return err
		}))
		after, err := c.GetNode(t.Context(), "buggy")
		require.NoError(t, err)
		assert.Empty(t, after.Spec.Taints)
		assert.Equal(t, before.Labels, after.Labels)
		assert.Equal(t, lab.Condition(before, condition), lab.Condition(after, condition))
	})

	t.Run("a late driver holds the gate and then opens it within 5 seconds", func(t *testing.T) {
		// A busy machine can delay any one attempt, but cannot hasten one.
		var delays []time.Duration
		for attempt := range 10 {
			n := join(c, fmt.Sprint("late-", attempt), newBoard(t))
			n.awaitGate("pending", "DriverMissing")
			n.install(current)
			installed := time.Now()
			node := n.awaitGate("open", "Healthy")
			delays = append(delays, time.Since(installed))
			assert.Equal(t, "80", node.Labels["declared.feature.node.kubernetes.io/gpu.memory-gib"])
			if delays[attempt] < 5*time.Second {
				t.Log("the gate opened after", delays)
				return
			}
			require.NoError(t, n.agent.Stop())
		}
		t.Error("the gate opened after", delays)
	})
}
