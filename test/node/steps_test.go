//go:build node

package node

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/test/lab"
)

// step runs a subtest that the later ones depend on.
func step(t *testing.T, name string, run func(*testing.T)) {
	t.Helper()
	if !t.Run(name, run) {
		t.FailNow()
	}
}

func (n *node) await(t *testing.T, wanted func(*corev1.Node) bool) *corev1.Node {
	t.Helper()
	got, err := n.AwaitNode(t.Context(), n.name, wanted)
	require.NoError(t, err)
	return got
}

func (n *node) current(t *testing.T) *corev1.Node {
	t.Helper()
	return n.await(t, func(*corev1.Node) bool { return true })
}

// agent waits for the agent's pod to be the DaemonSet's latest, and returns it.
func (n *node) agent(t *testing.T) corev1.Pod {
	t.Helper()
	n.kubectl(t, "--namespace=kube-system", "rollout", "status", "daemonset/nodefit", "--timeout=5m")
	pods, err := n.Client.CoreV1().Pods("kube-system").List(t.Context(), metav1.ListOptions{LabelSelector: fleet.AgentSelector, FieldSelector: "spec.nodeName=" + n.name})
	require.NoError(t, err)
	require.Len(t, pods.Items, 1)
	require.Zero(t, pods.Items[0].Status.ContainerStatuses[0].RestartCount)
	return pods.Items[0]
}

// exec runs a command in the agent's container.
func (n *node) exec(t *testing.T, command ...string) (string, error) {
	return n.Kubectl(t.Context(), append([]string{"--namespace=kube-system", "exec", "daemonset/nodefit", "--"}, command...)...)
}

// joins takes a node that has the join taint and no CNI to its first workload.
func (n *node) joins(t *testing.T) {
	ctx := t.Context()
	workload, err := n.AddPod(ctx, lab.Pod("workload"))
	require.NoError(t, err)
	cni := read(t, "testdata/cni.yaml")
	const notReady = "  - {key: node.kubernetes.io/not-ready, operator: Exists}\n"
	require.NoError(t, n.Apply(ctx, cni+indent("tolerations:\n"+notReady, 6)))

	pending := n.await(t, func(node *corev1.Node) bool {
		return lab.HasTaint(node, "readiness.k8s.io/nodefit-network") && lab.Condition(node, "nodefit.io/CNIReady").Status == corev1.ConditionFalse
	})
	assert.Equal(t, "pending", pending.Labels["nodefit.io/gate.network"])
	assert.False(t, lab.HasTaint(pending, lab.JoinTaint.Key))
	_, err = n.AwaitUnschedulable(ctx, workload)
	require.NoError(t, err)
	n.agent(t)
	require.Empty(t, n.kubectl(t, "get", "pods", "--selector=app=cni", "--output=name"), "a CNI without our tolerations cannot land")

	tolerations, err := n.exec(t, "nodefit", "config", "snippets", "tolerations", "--config", "/etc/nodefit/config.yaml")
	require.NoError(t, err)
	require.NoError(t, n.Apply(ctx, cni+indent(tolerations+notReady, 6)))
	n.kubectl(t, "wait", "pod/workload", "--for=condition=Ready", "--timeout=5m")
	open := n.await(t, func(node *corev1.Node) bool {
		return lab.Condition(node, "nodefit.io/Ready").Status == corev1.ConditionTrue && len(node.Spec.Taints) == 0
	})
	assert.Equal(t, "open", open.Labels["nodefit.io/gate.network"])
}

func indent(text string, width int) string {
	var indented strings.Builder
	for line := range strings.Lines(text) {
		indented.WriteString(strings.Repeat(" ", width) + line)
	}
	return indented.String()
}

func (n *node) rollsQuietly(t *testing.T) {
	old := n.agent(t)
	before := n.await(t, func(node *corev1.Node) bool {
		return !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return slices.Contains([]string{"NotMeasured", "CheckFailed", "Confirming", "Recovering"}, c.Reason)
		})
	})
	n.kubectl(t, "--namespace=kube-system", "rollout", "restart", "daemonset/nodefit")
	require.NotEqual(t, old.UID, n.agent(t).UID)
	for _, after := range n.history(t, before) {
		assert.Equal(t, before.Labels, after.Labels)
		assert.Equal(t, before.Spec.Taints, after.Spec.Taints)
		assert.Equal(t, ourConditions(before), ourConditions(after))
	}
}

func ourConditions(node *corev1.Node) []corev1.NodeCondition {
	return slices.DeleteFunc(slices.Clone(node.Status.Conditions), func(c corev1.NodeCondition) bool {
		return !strings.HasPrefix(string(c.Type), "nodefit.io/")
	})
}

// history returns every version of the Node after the given one.
func (n *node) history(t *testing.T, since *corev1.Node) []*corev1.Node {
	versions, err := n.History(t.Context(), since)
	require.NoError(t, err)
	return versions
}

// unread runs every probe in the agent's container, and returns the sources that each lacks.
func (n *node) unread(t *testing.T, flags ...string) map[string][]string {
	out, err := n.exec(t, append([]string{"nodefit", "check", "--output=json"}, flags...)...)
	var report struct {
		Probes []struct {
			Name, Status string
			Findings     []struct{ Reason, Subject, Message string }
		}
	}
	// The exit status is the verdict on this machine.
	require.NoError(t, json.Unmarshal([]byte(out), &report), "%v", err)
	sources := map[string][]string{}
	for _, p := range report.Probes {
		t.Logf("%+v", p)
		if p.Name != "pods" || strings.Contains(n.kubectl(t, "get", "pods", "--selector=app=cni", "--field-selector=spec.nodeName="+n.name), "Running") {
			assert.NotEqual(t, "unknown", p.Status, p.Name) // without a CNI, no pod tries to start
		}
		for _, f := range p.Findings {
			if f.Reason == "SourceUnreadable" {
				sources[p.Name] = append(sources[p.Name], f.Subject)
			}
		}
	}
	return sources
}

// metric reads a series from the pod's address, as Prometheus would.
func (n *node) metric(ctx context.Context, pod corev1.Pod, series string) (value float64, err error) {
	page, err := n.Client.CoreV1().Pods(pod.Namespace).ProxyGet("http", pod.Name, pod.Annotations["prometheus.io/port"], "metrics", nil).DoRaw(ctx)
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(page), "\n"+series+" ")
	if _, err := fmt.Sscan(rest, &value); err != nil {
		return 0, fmt.Errorf("%s: %w", series, err)
	}
	return value, nil
}
