package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
)

func inPod(f fixture) { f.summary.InPod = true }

func TestStatusPutsTheWorstFirstAndTrustsNoDeadAgent(t *testing.T) {
	add(t,
		healthy("fine").with(inPod).with(func(f fixture) { f.Labels["pool"] = "blue" }),
		healthy("fine-by-systemd").lastHeartbeat(31*time.Minute),
		closed("closed", nodeapi.Enforce, "").with(func(f fixture) { f.Labels["pool"] = "blue" }),
		closed("observed", nodeapi.Observe, ""),
		closed("over-budget", nodeapi.Enforce, nodeapi.BudgetSpent),
		healthy("ungated").withProbe("sensor", nodeapi.Fail, nodeapi.Finding{Reason: "SensorDown", Severity: "fail", Message: "HTTP 503"}),
		healthy("worn").withProbe("nvme", nodeapi.Warn, nodeapi.Finding{Reason: "WornOut", Severity: "warn", Subject: "nvme0", Message: "95% used"}),
		healthy("blind").withProbe("nvme", nodeapi.Unknown, nodeapi.Finding{Reason: "CheckFailed", Severity: "info", Message: "permission denied"}),
		healthy("booting").with(func(f fixture) {
			f.summary.Gates[0].State, f.summary.Gates[0].Causes = nodeapi.Pending, []string{"cni"}
		}),
		healthy("hushed").with(func(f fixture) {
			f.probe("nvme").Silence = &nodeapi.Silence{Until: time.Now().Add(time.Hour), Reason: "new firmware"}
		}),
		healthy("misconfigured").with(func(f fixture) { f.summary.ConfigError = "line 3: unknown key" }),

		withoutAgent("no-agent", lab.JoinTaint),
		healthy("silent").lastHeartbeat(36*time.Minute),
		closed("silent-and-tainted", nodeapi.Enforce, "").lastHeartbeat(time.Hour),
		healthy("clock-ahead").lastHeartbeat(-24*time.Hour),
		healthy("pod-gone").with(inPod),
		healthy("pod-not-ready").with(inPod),
		healthy("rebooted").with(func(f fixture) { f.Status.NodeInfo.BootID = "second" }),
		healthy("unreachable").with(func(f fixture) { f.Status.Conditions[0].Status = corev1.ConditionUnknown }),
		healthy("too-new").with(func(f fixture) { f.summary.Version = 2 }),
	)
	runPod(t, agentPod("fine"))
	addPod(t, agentPod("pod-not-ready"))
	addSlot(t, 0, "closed")
	addSlot(t, 1, "silent")

	golden(t, "status", viewer.succeeds(t, "status"))
	golden(t, "status-wide", viewer.succeeds(t, "status", "-l", "pool=blue", "--all", "-o", "wide"))
	asJSON := viewer.succeeds(t, "status", "-l", "pool=blue", "-o", "json")
	golden(t, "status-json", asJSON)
	fromYAML, err := yaml.YAMLToJSON([]byte(viewer.succeeds(t, "status", "-l", "pool=blue", "-o", "yaml")))
	require.NoError(t, err)
	assert.JSONEq(t, asJSON, string(fromYAML))
}

func TestStatusReadsEveryPage(t *testing.T) {
	nodes := cluster.Client.CoreV1().Nodes()
	t.Cleanup(func() {
		assert.NoError(t, nodes.DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	})
	for i := range 260 {
		_, err := nodes.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("paged-", i)}}, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	var report struct{ Nodes []struct{ Name string } }
	require.NoError(t, json.Unmarshal([]byte(viewer.succeeds(t, "status", "-o", "json")), &report))
	assert.Len(t, report.Nodes, 260)
}

func TestWatchPrintsEachChange(t *testing.T) {
	t.Parallel()
	node := healthy("watched").with(inPod)
	node.Labels["test"] = "watch"
	add(t, node)
	pod := runPod(t, agentPod("watched"))
	watch := viewer.start(t, "status", "--watch", "-l", "test=watch")
	watch.prints(t, "1 node: 1 ok")

	annotate := func(f fixture) {
		require.NoError(t, cluster.Annotate(t.Context(), "watched", nodeapi.StateAnnotation, f.annotation(t)))
	}
	annotate(closed("watched", nodeapi.Observe, "").with(inPod))
	watch.prints(t, `watched +closed +hardware +would taint +UncorrectedMemoryError: DIMM_A1`)
	annotate(node)
	watch.prints(t, `watched +ok`)
	require.NoError(t, cluster.Client.CoreV1().Pods("default").Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
	watch.prints(t, `watched +unwatched .*AgentMissing`)

	// From here on nothing is written: only time passes.
	annotate(healthy("watched").with(func(f fixture) { f.summary.Heartbeat = 1 }))
	watch.prints(t, `watched +unwatched .*AgentSilent`)
	require.NoError(t, cluster.Client.CoreV1().Nodes().Delete(t.Context(), "watched", metav1.DeleteOptions{}))
	watch.prints(t, `watched +deleted`)

	require.NoError(t, syscall.Kill(watch.PID(), syscall.SIGINT))
	watch.exits(t, 0)
}

func TestStatusTellsAPoolsBudgetFromAGates(t *testing.T) {
	limited := func(f fixture) { f.summary.Gates[2].Pools.MaxTainted = "50%" }
	add(t, closed("unpooled", nodeapi.Observe, "").with(limited),
		closed("rackless", nodeapi.Observe, "").with(func(f fixture) { f.summary.Gates[2].PoolLabel = "rack" }),
		closed("pooled", nodeapi.Observe, "").with(limited).with(func(f fixture) { f.Labels["pool"] = "blue" }))
	golden(t, "status-pools", viewer.succeeds(t, "status"))
}
