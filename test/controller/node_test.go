package controller

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
)

// A node is a Node that lasts as long as its test. It may have a real agent.
type node struct {
	t     testing.TB
	name  string
	agent *lab.Agent
}

func newNode(t testing.TB) *node {
	t.Helper()
	n := &node{t: t, name: randomName("node-")}
	require.NoError(t, cluster.AddNode(t.Context(), lab.Node(n.name, nil)))
	deleteLater(t, cluster.Client.CoreV1().Nodes().Delete, n.name)
	return n
}

func randomName(prefix string) string { return prefix + strings.ToLower(rand.Text()[:8]) }

func deleteLater(t testing.TB, remove func(context.Context, string, metav1.DeleteOptions) error, name string) {
	t.Cleanup(func() {
		if err := remove(context.Background(), name, *metav1.NewDeleteOptions(0)); !apierrors.IsNotFound(err) {
			assert.NoError(t, err)
		}
	})
}

// startAgent starts a real agent on a host with the given files. The lab fills in the options' Node and Host.
func (n *node) startAgent(files map[string]string, options lab.AgentOptions) {
	n.t.Helper()
	options.Node, options.Host = n.name, lab.NewHost(n.t, files)
	n.agent = cluster.NewAgent(n.t, options)
}

func (n *node) get() *corev1.Node {
	n.t.Helper()
	got, err := cluster.GetNode(n.t.Context(), n.name)
	require.NoError(n.t, err)
	return got
}

// await waits until the Node is all that is wanted, and returns it.
func (n *node) await(wanted ...func(*corev1.Node) bool) *corev1.Node {
	n.t.Helper()
	got, err := cluster.AwaitNode(n.t.Context(), n.name, func(node *corev1.Node) bool {
		return !slices.ContainsFunc(wanted, func(is func(*corev1.Node) bool) bool { return !is(node) })
	})
	require.NoError(n.t, err)
	return got
}

func hasCondition(kind string, status corev1.ConditionStatus) func(*corev1.Node) bool {
	return func(node *corev1.Node) bool { return lab.Condition(node, kind).Status == status }
}

func hasTaint(key string) func(*corev1.Node) bool {
	return func(node *corev1.Node) bool { return lab.HasTaint(node, key) }
}

// setCondition writes a condition as another tool would.
func (n *node) setCondition(kind string, status corev1.ConditionStatus, since time.Time) {
	n.t.Helper()
	require.NoError(n.t, cluster.UpdateNodeStatus(n.t.Context(), n.name, func(node *corev1.Node) {
		c := corev1.NodeCondition{Type: corev1.NodeConditionType(kind), Status: status, LastHeartbeatTime: metav1.NewTime(since), LastTransitionTime: metav1.NewTime(since)}
		node.Status.Conditions = append(slices.DeleteFunc(node.Status.Conditions, func(old corev1.NodeCondition) bool { return old.Type == c.Type }), c)
	}))
}

// editSummary changes the state annotation, or makes one. No agent may be running.
func (n *node) editSummary(change func(*nodeapi.Summary)) {
	n.t.Helper()
	summary, err := nodeapi.ReadSummary(n.get().Annotations)
	require.NoError(n.t, err)
	if summary == nil {
		summary = &nodeapi.Summary{Version: nodeapi.SummaryVersion, Heartbeat: nodeapi.SecondsOf(30 * time.Minute)}
	}
	change(summary)
	text, err := json.Marshal(summary)
	require.NoError(n.t, err)
	require.NoError(n.t, cluster.Annotate(n.t.Context(), n.name, nodeapi.StateAnnotation, string(text)))
}

// agentPod is the pod of a node's agent, as far as the API server knows.
func agentPod(node string) *corev1.Pod {
	pod := lab.Pod(randomName("nodefit-"))
	pod.Labels, pod.Spec.NodeName = map[string]string{"app.kubernetes.io/name": "nodefit"}, node
	return pod
}

// addAgentPod gives the node an agent's pod that has had a Ready status since some time.
func (n *node) addAgentPod(ready corev1.ConditionStatus, since time.Time) *corev1.Pod {
	n.t.Helper()
	pod, err := cluster.AddPod(n.t.Context(), agentPod(n.name))
	require.NoError(n.t, err)
	deleteLater(n.t, cluster.Client.CoreV1().Pods(pod.Namespace).Delete, pod.Name)
	n.setPodReady(pod, ready, since)
	return pod
}

// setPodReady reports in the kubelet's stead.
func (n *node) setPodReady(pod *corev1.Pod, ready corev1.ConditionStatus, since time.Time) {
	n.t.Helper()
	pod.Status.Phase = corev1.PodRunning
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.NewTime(since)}}
	updated, err := cluster.Client.CoreV1().Pods(pod.Namespace).UpdateStatus(n.t.Context(), pod, metav1.UpdateOptions{})
	require.NoError(n.t, err)
	*pod = *updated
}

func (n *node) deletePod(pod *corev1.Pod) {
	n.t.Helper()
	require.NoError(n.t, cluster.Client.CoreV1().Pods(pod.Namespace).Delete(n.t.Context(), pod.Name, metav1.DeleteOptions{}))
}

// requests counts what a controller has asked about the objects of one name.
func requests(t testing.TB, c *lab.Controller, name string) map[string]int {
	t.Helper()
	all, err := cluster.Requests()
	require.NoError(t, err)
	return all.By(c.Username).Where(func(r lab.Request) bool { return r.Name == name }).Count()
}
