package readiness

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/test/lab"
)

const allOpen = "network=open storage=open system=open"

// A node is a machine that has joined a cluster and runs the agent.
type node struct {
	*machine
	cluster *lab.Cluster
	agent   *lab.Agent
	name    string
}

func join(c *lab.Cluster, m *machine, config string) *node {
	n := &node{machine: m, cluster: c, name: filepath.Base(m.Dir)}
	require.NoError(m.t, c.AddNode(m.t.Context(), lab.Node(n.name, nil, lab.JoinTaint)))
	config += `mode: enforce
gates: {network: {maxTainted: 100%}, storage: {maxTainted: 100%}, system: {maxTainted: 100%}}
`
	n.agent = c.NewAgent(m.t, lab.AgentOptions{Node: n.name, Host: m.Host, Live: true, Config: config})
	return n
}

// newNode returns a node with everything installed and every gate open.
func newNode(t *testing.T, c *lab.Cluster, damping, settings string) *node {
	m := newMachine(t)
	m.installCNI()
	m.driver.start()
	m.registrar.start()
	n := join(c, m, damping+m.probes(settings))
	n.registerDriver()
	n.awaitGates(allOpen)
	return n
}

// registerDriver does the kubelet's part.
func (n *node) registerDriver() {
	_, err := n.cluster.Client.StorageV1().CSINodes().Create(n.t.Context(), &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: n.name},
		Spec:       storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: driverName, NodeID: n.name}}},
	}, metav1.CreateOptions{})
	require.NoError(n.t, err)
}

// gates gives each gate's state as its taints show it, with a "?" if its label differs.
func gates(node *corev1.Node) string {
	var states []string
	for _, gate := range []string{"network", "storage", "system"} {
		state := "open"
		if lab.HasTaint(node, "nodefit.io/"+gate) {
			state = "closed"
		} else if lab.HasTaint(node, "readiness.k8s.io/nodefit-"+gate) {
			state = "pending"
		}
		if node.Labels["nodefit.io/gate."+gate] != state {
			state += "?"
		}
		states = append(states, gate+"="+state)
	}
	return strings.Join(states, " ")
}

func (n *node) await(wanted func(*corev1.Node) bool) *corev1.Node {
	n.t.Helper()
	node, err := n.cluster.AwaitNode(n.t.Context(), n.name, wanted)
	require.NoError(n.t, err)
	return node
}

func (n *node) awaitGates(want string) *corev1.Node {
	n.t.Helper()
	return n.await(func(node *corev1.Node) bool { return gates(node) == want })
}

func (n *node) awaitReason(condition, reason string) *corev1.Node {
	n.t.Helper()
	return n.await(func(node *corev1.Node) bool { return lab.Condition(node, "nodefit.io/"+condition).Reason == reason })
}

// awaitMetric waits for a reading, which unlike the Node is not damped.
func (n *node) awaitMetric(series string, value int) {
	n.t.Helper()
	line := regexp.MustCompile(fmt.Sprintf(`(?m)^nodefit_%s %d$`, regexp.QuoteMeta(series), value))
	require.NoError(n.t, n.agent.Await(n.t.Context(), func(ctx context.Context) error {
		page, err := n.agent.Get(ctx, "/metrics")
		if err == nil && !line.MatchString(page) {
			err = fmt.Errorf("no metric matches %s", line)
		}
		return err
	}))
}

// flipsDuring returns every state of the Node, while do ran, in which a gate
// was not open, a condition not True, or a feature missing.
func (n *node) flipsDuring(do func()) (flips []string) {
	const marker = "example.com/marker"
	ctx, start := n.t.Context(), n.awaitGates(allOpen).ResourceVersion
	watch, err := n.cluster.Client.CoreV1().Nodes().Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + n.name, ResourceVersion: start})
	require.NoError(n.t, err)
	defer watch.Stop()
	do()
	require.NoError(n.t, n.cluster.Annotate(ctx, n.name, marker, start))
	for event := range watch.ResultChan() {
		node, ok := event.Object.(*corev1.Node)
		require.True(n.t, ok, "%v", event.Object)
		if gates(node) != allOpen || !hasFeatures(node) {
			flips = append(flips, fmt.Sprint(gates(node), node.Labels))
		}
		for _, c := range node.Status.Conditions {
			if strings.HasPrefix(string(c.Type), "nodefit.io/") && (lab.ShowsFault(c) || c.Status == corev1.ConditionUnknown) {
				flips = append(flips, fmt.Sprint(c.Type, " ", c.Reason))
			}
		}
		if node.Annotations[marker] == start {
			return flips
		}
	}
	require.FailNow(n.t, "the watch ended early")
	return nil
}

func hasFeatures(node *corev1.Node) bool {
	const prefix = "declared.feature.node.kubernetes.io/"
	return node.Labels[prefix+"network.cni"] == "bridge" && node.Labels[prefix+"storage.csi."+driverName] == "true"
}
