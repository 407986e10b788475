package fleet

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/lab/proxy"
)

// A node has a real agent behind a proxy, and a sensor that a test can break.
type node struct {
	*lab.Agent
	*group
	t     *testing.T
	proxy *proxy.Proxy
	// status is what the sensor answers.
	status atomic.Int32
	sensor *httptest.Server
}

// newNode returns a healthy node that has neither a Node nor an agent yet.
func (g *group) newNode(t *testing.T) *node {
	n := &node{group: g, t: t}
	n.heal()
	n.sensor = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(n.status.Load())) }))
	t.Cleanup(n.sensor.Close)
	return n
}

// start starts the agent, behind a proxy unless it is given another way in.
func (n *node) start(name, config string, as *lab.Access) {
	if as == nil {
		n.proxy, as = proxy.New(n.t, n.user)
	}
	n.Agent = n.cluster.NewAgent(n.t, lab.AgentOptions{
		Node: name, Host: lab.NewHost(n.t, nil), Config: config, As: as, Flags: []string{"--namespace", n.name},
	})
}

// addNodes returns nodes that have been published as healthy. gate holds the gate's settings.
func (g *group) addNodes(t *testing.T, count int, gate string) []*node {
	return g.addNodesWith(t, count, func(n *node) string { return n.config(gate) })
}

func (g *group) addNodesWith(t *testing.T, count int, config func(*node) string) (nodes []*node) {
	for i := range count {
		n, name := g.newNode(t), fmt.Sprintf("%s-%d", g.name, i)
		g.register(t, name)
		n.start(name, config(n), nil)
		nodes = append(nodes, n)
	}
	for _, n := range nodes {
		n.await(recovered)
	}
	return nodes
}

func (n *node) config(gate string) string {
	return fmt.Sprintf(`
mode: enforce
damping: {failAfter: 500ms, recoverAfter: 500ms, flap: {maxHold: 0s}}
custom:
  sensor: {interval: 500ms, timeout: 1m, http: {url: %q}}
gates:
  hardware: {enabled: false}
  power: {probes: [sensor, memory], %s}
`, n.sensor.URL, gate)
}

func (n *node) reconfigure(config string) { require.NoError(n.t, n.WriteConfig(config)) }

func (n *node) fail() { n.status.Store(http.StatusInternalServerError) }
func (n *node) heal() { n.status.Store(http.StatusOK) }

// damage has the kernel log an uncorrected memory error, and acknowledge clears it.
func (n *node) damage() {
	require.NoError(n.t, n.Host.Log(3, "EDAC MC0: 1 UE memory read error on DIMM_A1 (channel:1 slot:0 page:0x12345 offset:0x0 grain:32)"))
}

func (n *node) acknowledge() {
	require.NoError(n.t, n.cluster.Annotate(n.t.Context(), n.Node, nodeapi.AckPrefix+"memory", rand.Text()))
}

// takeOver does to the Node what "kubectl nodefit maintain" does, and release undoes it.
func (n *node) takeOver() {
	n.update(func(node *corev1.Node) {
		node.Spec.Unschedulable = true
		fleet.Maintenance{Reason: "RMA", Phase: fleet.Drained}.Record(node)
	})
}

func (n *node) release() {
	n.update(func(node *corev1.Node) {
		node.Spec.Unschedulable = false
		fleet.Maintenance{Reason: "RMA", Phase: fleet.Released}.Record(node)
	})
}

// powerOff kills the agent, and marks the Node as one that has been unreachable for some time.
func (n *node) powerOff(ago time.Duration) {
	n.Kill()
	n.setReady(corev1.ConditionUnknown, ago)
}

// powerOn only marks the Node as ready.
func (n *node) powerOn() { n.setReady(corev1.ConditionTrue, 0) }

func (n *node) setReady(status corev1.ConditionStatus, ago time.Duration) {
	since := time.Now().Add(-ago).UTC().Format(time.RFC3339)
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":%q,"lastTransitionTime":%q}]}}`, status, since)
	_, err := n.cluster.Client.CoreV1().Nodes().PatchStatus(n.t.Context(), n.Node, patch)
	require.NoError(n.t, err)
}

func (n *node) alive() bool {
	select {
	case <-n.Done():
		return false
	default:
		return true
	}
}

func (n *node) await(wanted func(*corev1.Node) bool) *corev1.Node {
	n.t.Helper()
	got, err := n.cluster.AwaitNode(n.t.Context(), n.Node, wanted)
	require.NoError(n.t, err)
	return got
}

func (n *node) update(change func(*corev1.Node)) {
	require.NoError(n.t, n.cluster.UpdateNode(n.t.Context(), n.Node, change))
}

// awaitPage waits until one of the agent's pages, whatever its HTTP status, has a text.
func (n *node) awaitPage(page, text string) {
	n.t.Helper()
	require.NoError(n.t, n.Await(n.t.Context(), func(ctx context.Context) error {
		if body, _ := n.Get(ctx, page); !strings.Contains(body, text) {
			return fmt.Errorf("%s lacks %q: %.2000s", page, text, body)
		}
		return nil
	}))
}

func (n *node) events(ctx context.Context, reason string) ([]corev1.Event, error) {
	selector := "involvedObject.name=" + n.Node + ",reason=" + reason
	list, err := n.cluster.Client.CoreV1().Events(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func (n *node) awaitEvent(reason, text string) {
	n.t.Helper()
	require.NoError(n.t, lab.Await(n.t.Context(), func(ctx context.Context) error {
		events, err := n.events(ctx, reason)
		if err == nil && !slices.ContainsFunc(events, func(e corev1.Event) bool { return strings.Contains(e.Message, text) }) {
			err = fmt.Errorf("none of %d %s Events says %q", len(events), reason, text)
		}
		return err
	}))
}
