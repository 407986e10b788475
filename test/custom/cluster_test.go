package custom

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/test/lab"
)

// A node is one Node of the shared cluster, with a real agent.
type node struct {
	*lab.Agent
	t       *testing.T
	cluster *lab.Cluster
}

func addNode(t *testing.T, cluster *lab.Cluster, name, config string, taints ...corev1.Taint) node {
	require.NoError(t, cluster.AddNode(t.Context(), lab.Node(name, nil, taints...)))
	options := lab.AgentOptions{Node: name, Host: lab.NewHost(t, nil), Config: config, Flags: []string{"--allow-exec"}}
	return node{cluster.NewAgent(t, options), t, cluster}
}

func (n node) await(wanted func(*corev1.Node) bool) *corev1.Node {
	n.t.Helper()
	got, err := n.cluster.AwaitNode(n.t.Context(), n.Node, wanted)
	require.NoError(n.t, err)
	return got
}

// awaitGate waits for a gate's state, and for the one taint, if any, that goes with it.
func (n node) awaitGate(gate, state string) *corev1.Node {
	n.t.Helper()
	return n.await(func(got *corev1.Node) bool {
		return got.Labels["nodefit.io/gate."+gate] == state && !lab.HasTaint(got, lab.JoinTaint.Key) &&
			lab.HasTaint(got, "readiness.k8s.io/nodefit-"+gate) == (state == "pending") &&
			lab.HasTaint(got, "nodefit.io/"+gate) == (state == "closed")
	})
}

func (n node) awaitCondition(conditionType string, status corev1.ConditionStatus, reason, message string) *corev1.Node {
	n.t.Helper()
	return n.await(func(got *corev1.Node) bool {
		c := lab.Condition(got, conditionType)
		return c.Status == status && c.Reason == reason && strings.Contains(c.Message, message)
	})
}

// awaitPage waits until one of the agent's pages is as wanted.
func (n node) awaitPage(page string, wanted func(string) bool) {
	n.t.Helper()
	require.NoError(n.t, n.Await(n.t.Context(), func(ctx context.Context) error {
		text, err := n.Get(ctx, page)
		if err == nil && !wanted(text) {
			err = fmt.Errorf("%s is %s", page, text)
		}
		return err
	}))
}

func TestInACluster(t *testing.T) {
	cluster := lab.New(t, lab.Options{NoScheduler: true})
	for name, test := range map[string]func(*testing.T, *lab.Cluster){
		"a dead DNS server closes its gate after failAfter": deadDNSServer,
		"a restarted DNS server flips nothing":              restartedDNSServer,
		"a new node waits for its sensor":                   newNodeWaitsForItsSensor,
		"a gate follows another writer":                     gateFollowsAnotherWriter,
		"an NPD config keeps its conditions":                importedConditions,
		"NPD's journald rules follow a real journal":        importedJournalRules,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, cluster)
		})
	}
}

const dnsConfig = `
mode: enforce
custom:
  dns:
    interval: 1s
    timeout: 1m
    damping: {failAfter: %v, recoverAfter: 1s}
    dns: {server: %q, name: four.test}
gates:
  dns: {probes: [dns], maxTainted: 100%%}
`

func deadDNSServer(t *testing.T, cluster *lab.Cluster) {
	const failAfter = 4 * time.Second
	server := newNameServer(t)
	n := addNode(t, cluster, "dns-dead", fmt.Sprintf(dnsConfig, failAfter, server.address))
	n.awaitCondition("nodefit.io/DnsReady", corev1.ConditionTrue, "Healthy", "")

	killed := time.Now()
	server.Kill()
	n.awaitGate("dns", "closed")
	assert.GreaterOrEqual(t, time.Since(killed), failAfter)
	n.awaitCondition("nodefit.io/DnsReady", corev1.ConditionFalse, "LookupFailed", "connection refused")

	server.start()
	n.awaitGate("dns", "open")
}

func restartedDNSServer(t *testing.T, cluster *lab.Cluster) {
	server := newNameServer(t)
	// A long failAfter makes the restart a quick one however busy this machine is.
	n := addNode(t, cluster, "dns-restart", fmt.Sprintf(dnsConfig, 10*time.Minute, server.address))
	n.awaitGate("dns", "open")
	before := n.awaitCondition("nodefit.io/DnsReady", corev1.ConditionTrue, "Healthy", "")

	server.Kill()
	n.awaitPage("/status", func(text string) bool { return strings.Contains(text, "failsAt") })
	server.start()
	n.awaitPage("/status", func(text string) bool { return !strings.Contains(text, "failsAt") })

	after := n.awaitGate("dns", "open")
	assert.Equal(t, lab.Condition(before, "nodefit.io/DnsReady"), lab.Condition(after, "nodefit.io/DnsReady"))
}

func newNodeWaitsForItsSensor(t *testing.T, cluster *lab.Cluster) {
	ctx := t.Context()
	addSensor := func(name, node string) *corev1.Pod {
		pod := lab.Pod(name)
		pod.Spec.NodeName = node
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "sensor", UID: "1", Controller: new(true)}}
		pod, err := cluster.AddPod(ctx, pod)
		require.NoError(t, err)
		return pod
	}
	require.NoError(t, cluster.MarkRunning(ctx, addSensor("sensor-elsewhere", "elsewhere")))
	// With so long an interval, only the watch can tell the probe of a change.
	n := addNode(t, cluster, "new", `
mode: enforce
custom:
  sensor:
    interval: 1h
    damping: {failAfter: 1s}
    pod: {namespace: default, daemonSet: sensor}
gates:
  security: {probes: [sensor], onUnknown: hold, maxTainted: 100%}
`, lab.JoinTaint)
	n.awaitCondition("nodefit.io/SensorReady", corev1.ConditionFalse, "PodNotReady", "is on this node")
	n.awaitGate("security", "pending")

	pod := addSensor("sensor-here", n.Node)
	n.awaitCondition("nodefit.io/SensorReady", corev1.ConditionFalse, "PodNotReady", "on this node is Ready")
	n.awaitGate("security", "pending")

	require.NoError(t, cluster.MarkRunning(ctx, pod))
	n.awaitGate("security", "open")

	require.NoError(t, cluster.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{}))
	n.awaitGate("security", "closed")
}

func gateFollowsAnotherWriter(t *testing.T, cluster *lab.Cluster) {
	const theirs = "example.com/FabricReady"
	n := addNode(t, cluster, "follower", `
mode: enforce
gates:
  fabric:
    conditions: [{type: `+theirs+`, status: "True"}]
    maxTainted: 100%
`, lab.JoinTaint)
	n.awaitGate("fabric", "pending")
	for _, step := range []struct {
		status corev1.ConditionStatus
		state  string
	}{{corev1.ConditionTrue, "open"}, {corev1.ConditionFalse, "closed"}, {corev1.ConditionTrue, "open"}} {
		patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":%q,"status":%q}]}}`, theirs, step.status)
		_, err := cluster.Client.CoreV1().Nodes().PatchStatus(t.Context(), n.Node, patch)
		require.NoError(t, err)
		assert.Equal(t, step.status, lab.Condition(n.awaitGate("fabric", step.state), theirs).Status)
	}
}

func importedConditions(t *testing.T, cluster *lab.Cluster) {
	script := tempFile(t, "check.sh", "#!/bin/sh\nif [ -e \"$HOST_ROOT/$1\" ]; then echo \"$1 is down\"; exit 1; fi\n")
	plugin := tempFile(t, "plugin.json", fmt.Sprintf(`{
		"plugin": "custom", "source": "time", "pluginConfig": {"invoke_interval": "1s", "timeout": "1m"},
		"conditions": [{"type": "NTPProblem", "reason": "NTPIsUp"}],
		"rules": [
			{"type": "permanent", "condition": "NTPProblem", "reason": "NTPIsDown", "path": %[1]q, "args": ["ntp"]},
			{"type": "permanent", "condition": "NTPProblem", "reason": "PTPIsDown", "path": %[1]q, "args": ["ptp"]}
		]}`, script))
	monitor := tempFile(t, "kernel.json", `{
		"plugin": "kmsg", "source": "filer",
		"conditions": [{"type": "FilerLost", "reason": "FilerIsThere"}],
		"rules": [{"type": "permanent", "condition": "FilerLost", "reason": "FilerTimedOut", "pattern": "filer \\w+ timed out"}]}`)
	config, err := nodefit(t, "config", "import-npd", plugin, monitor).Output()
	require.NoError(t, err)

	n := addNode(t, cluster, "from-npd", string(config)+"damping: {failAfter: 1s, recoverAfter: 1s}\n")
	n.awaitCondition("NTPProblem", corev1.ConditionFalse, "NTPIsUp", "")
	n.awaitCondition("FilerLost", corev1.ConditionFalse, "FilerIsThere", "")

	require.NoError(t, n.Host.Write("ntp", ""))
	require.NoError(t, n.Host.Log(3, "filer one timed out, but came back"))
	require.NoError(t, n.Host.Log(3, "nfs: filer two timed out"))
	n.awaitCondition("NTPProblem", corev1.ConditionTrue, "NTPIsDown", "ntp is down")
	n.awaitCondition("FilerLost", corev1.ConditionTrue, "FilerTimedOut", "filer two")

	require.NoError(t, n.Host.Remove("ntp"))
	n.awaitCondition("NTPProblem", corev1.ConditionFalse, "NTPIsUp", "")
}
