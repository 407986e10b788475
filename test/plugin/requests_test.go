package plugin

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

// A requestReport is the JSON of ack, silence and identify.
type requestReport struct {
	Action, Probe, Reason string
	Until                 time.Time
	DryRun                bool
	Nodes                 []struct{ Node, Result, Status, Message string }
}

func (r requestReport) results() map[string]string {
	results := map[string]string{}
	for _, n := range r.Nodes {
		results[n.Node] = n.Result
	}
	return results
}

func inBatch(name string) func(fixture) { return func(f fixture) { f.Labels["batch"] = name } }

func TestAckAndSilenceReachEverySelectedNode(t *testing.T) {
	t.Parallel()
	const gateLabel = nodeapi.GateLabelPrefix + "hardware"
	for _, name := range []string{"many-1", "many-2"} {
		agent := startAgent(t, lab.Node(name, map[string]string{"batch": "many"}), hosts.SmallVM(), quickConfig)
		require.NoError(t, agent.Host.Log(0, uncorrectedLine))
		awaitNode(t, name, func(n *corev1.Node) bool { return n.Labels[gateLabel] == "closed" })
	}
	add(t,
		healthy("many-0-dead").with(inBatch("many")),
		healthy("many-other").with(inBatch("many")).with(func(f fixture) { f.probe("memory").Name = "ram" }),
		healthy("many-absent").with(inBatch("many")).withProbe("memory", nodeapi.Absent),
		withoutAgent("many-no-agent").with(inBatch("many")),
		healthy("many-not-selected"),
	)

	// The ack takes the nodes out of this selection.
	report, stderr := document[requestReport](t, operator, 0, "", "ack", "memory", "-l", "batch=many,"+gateLabel+"=closed")
	assert.Equal(t, map[string]string{"many-1": "confirmed", "many-2": "confirmed"}, report.results())
	assert.NotEmpty(t, report.Nodes[0].Status)
	assert.Empty(t, stderr)

	report, stderr = document[requestReport](t, operator, 1, "", "silence", "-l", "batch=many", "memory", "--for=1h", "--reason=memtest", "--timeout=5s")
	assert.Equal(t, map[string]string{
		"many-0-dead": "unanswered", "many-1": "confirmed", "many-2": "confirmed", "many-other": "skipped", "many-absent": "skipped", "many-no-agent": "failed",
	}, report.results())
	assert.Equal(t, "memtest", report.Reason)
	assert.WithinDuration(t, time.Now().Add(time.Hour), report.Until, time.Minute)
	assert.Contains(t, stderr, "2 of 6 nodes failed or did not answer: many-0-dead, many-no-agent")
	assert.Contains(t, getNode(t, "many-0-dead").Annotations, nodeapi.SilencePrefix+"memory")
	for _, name := range []string{"many-other", "many-absent", "many-no-agent", "many-not-selected"} {
		assert.NotContains(t, getNode(t, name).Annotations, nodeapi.SilencePrefix+"memory", name)
	}

	golden(t, "silence-selected", operator.succeeds(t, "silence", "memory", "--lift", "-l", "kubernetes.io/hostname in (many-1,many-2,many-other)"))
	report, _ = document[requestReport](t, operator, 0, "", "ack", "many-1", "kernel")
	assert.Equal(t, map[string]string{"many-1": "confirmed"}, report.results())
	assert.Equal(t, "ok", report.Nodes[0].Status)
}

func TestSelectedNodesShareOneTimeout(t *testing.T) {
	t.Parallel()
	const nodes = 40
	for i := range nodes {
		add(t, healthy(fmt.Sprint("mute-", i)).with(inBatch("mute")))
	}
	start := time.Now()
	assert.Contains(t, operator.fails(t, "ack", "-l", "batch=mute", "memory", "--timeout=3s"), "40 nodes: 40 unanswered.")
	assert.Less(t, time.Since(start), 15*time.Second, "even eight waits at a time would take this long")
	assert.Contains(t, operator.succeeds(t, "ack", "-l", "batch=mute", "memory", "--timeout=0"), "40 nodes: 40 sent.")
	assert.Regexp(t, `(?s)40 nodes: 40 failed.*Ask the cluster's administrator`, viewer.fails(t, "ack", "-l", "batch=mute", "memory"))
}

func TestADeletedNodeIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	add(t, healthy("leaving").with(inBatch("leaving")))
	ack := operator.start(t, "ack", "-l", "batch=leaving", "memory", "--timeout=10m")
	awaitNode(t, "leaving", func(n *corev1.Node) bool { return n.Annotations[nodeapi.AckPrefix+"memory"] != "" })
	require.NoError(t, cluster.Client.CoreV1().Nodes().Delete(t.Context(), "leaving", metav1.DeleteOptions{}))
	assert.Regexp(t, "leaving +failed +the Node has been deleted", ack.exits(t, 1))
}

func TestAWrongSelectionChangesNothing(t *testing.T) {
	t.Parallel()
	add(t, healthy("spared").with(inBatch("spared")))
	before := getNode(t, "spared").Annotations
	for line, want := range map[string]string{
		"ack|-l||memory":                    "-l needs a label query",
		"ack|-l| |memory":                   "-l needs a label query",
		"ack|-l||spared|memory":             "-l needs a label query",
		"silence|-l||memory|--lift":         "-l needs a label query",
		"ack|-l|batch=spared":               "name the probe",
		"ack|-l|batch=spared|spared|memory": "either name the node, or select",
		"ack|-l|batch=none|memory":          "no node matches",
		"ack|-l|batch=spared|ram":           `spared has no probe "ram"; it has cni, csi, memory`,
	} {
		assert.Contains(t, operator.fails(t, strings.Split(line, "|")...), want, line)
	}
	assert.Equal(t, before, getNode(t, "spared").Annotations)

	stdout, _ := viewer.streams(t, 0, "", "__complete", "ack", "-l", "batch=spared", "")
	assert.Equal(t, "cni\ncsi\nmemory\nnvme\nsensor\n:4\n", stdout)
}

func TestADryRunNeedsOnlyTheViewerAndChangesNothing(t *testing.T) {
	t.Parallel()
	add(t, closed("rehearsed", nodeapi.Observe, "").with(inBatch("rehearsed")))
	before := getNode(t, "rehearsed").Annotations
	for _, c := range []struct{ line, action, says string }{
		{"ack rehearsed memory", "ack", "rehearsed: would acknowledge memory (now fail)"},
		{"ack -l batch=rehearsed memory", "ack", "1 node: 1 would-send."},
		{"silence rehearsed memory --for=1h --reason=x", "silence", "would silence memory until"},
		{"silence rehearsed memory --lift", "lift-silence", "the agent reports none"},
		{"identify rehearsed", "led-on", "would light the LED until"},
		{"identify rehearsed --off", "led-off", "would put the LED out"},
	} {
		args := strings.Fields(c.line + " --dry-run")
		assert.Contains(t, viewer.succeeds(t, args...), c.says)
		report, _ := document[requestReport](t, operator, 0, "", args...)
		assert.Equal(t, c.action, report.Action)
		assert.True(t, report.DryRun, c.line)
		assert.Equal(t, map[string]string{"rehearsed": "would-send"}, report.results(), c.line)
	}
	assert.Equal(t, before, getNode(t, "rehearsed").Annotations)
}

func TestOneNodesFailureIsInTheDocumentAndOnStandardError(t *testing.T) {
	t.Parallel()
	add(t, healthy("deaf"))
	for _, line := range []string{"ack deaf memory", "identify deaf"} {
		stdout, stderr := operator.streams(t, 1, "", strings.Fields(line+" --timeout=1s -o yaml")...)
		var report requestReport
		require.NoError(t, yaml.UnmarshalStrict([]byte(stdout), &report))
		require.Equal(t, map[string]string{"deaf": "unanswered"}, report.results(), line)
		assert.Equal(t, "error: "+report.Nodes[0].Message+"\n", stderr)
	}
}
