//go:build vm

package vm

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/samples"
	"nodefit.io/nodefit/test/lab"
)

var (
	npdPath     = flag.String("npd", "", "absolute path of a static node-problem-detector binary, to time beside the agent")
	sampleCount = flag.Int("samples", 1, "how often to time a record of the kernel log")
)

const (
	// QEMU can raise an NMI at once, and the kernel then logs a record of its own.
	nmiRecord = "Uhhuh. NMI received for unknown reason .*"
	nmiProbe  = `
custom:
  nmi:
    log: {pattern: "` + nmiRecord + `", clears: quiet, quiet: 3s}
    condition: {type: AgentSawNMI, polarity: trueIsProblem, healthyReason: NoNMI}`
	nmiMonitor = `{"plugin": "kmsg", "lookback": "0s", "bufferSize": 10, "source": "kernel",
		"conditions": [{"type": "NPDSawNMI", "reason": "NoNMI", "message": "no fault"}],
		"rules": [{"type": "permanent", "condition": "NPDSawNMI", "reason": "NMI", "pattern": "` + nmiRecord + `"}]}`
	startNPD = `node-problem-detector --hostname-override=` + guestNode + ` --port=0 --prometheus-port=0 --config.system-log-monitor=/monitor.json \
		'--apiserver-override=https://10.96.0.1:443?inClusterConfig=false&auth=/kubeconfig' >/dev/console 2>&1 &
		echo $! >/npd.pid`
)

// TestLogLatency gives the agent and node-problem-detector the same record on the same /dev/kmsg.
func TestLogLatency(t *testing.T) {
	a, _ := startAgent(t, agentConfig+nmiProbe)
	a.write(t, "/monitor.json", nmiMonitor)
	conditions := []string{"AgentSawNMI"}
	if *npdPath != "" {
		conditions = append(conditions, "NPDSawNMI")
	}
	millis := map[string][]float64{}
	for range *sampleCount {
		if *npdPath != "" { // Only a restart clears its condition.
			a.run(t, "[ ! -e /npd.pid ] || kill $(cat /npd.pid)\n"+startNPD)
		}
		for name, took := range a.timeNMI(t, conditions) {
			millis[name] = append(millis[name], took.Seconds()*1000)
		}
	}
	for _, name := range conditions {
		times := millis[name]
		fmt.Printf("%s: median %.0f ms, from %.0f to %.0f ms, in %d samples\n", name, samples.Median(times), slices.Min(times), slices.Max(times), len(times))
	}
}

// timeNMI waits until the conditions are all False, and returns how long each takes to become True.
func (a agent) timeNMI(t *testing.T, conditions []string) map[string]time.Duration {
	node, err := a.cluster.AwaitNode(t.Context(), guestNode, func(n *corev1.Node) bool {
		return !slices.ContainsFunc(conditions, func(name string) bool { return lab.Condition(n, name).Status != corev1.ConditionFalse })
	})
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	watch, err := a.cluster.Client.CoreV1().Nodes().Watch(ctx, metav1.SingleObject(node.ObjectMeta))
	require.NoError(t, err)
	// The guest calms down, and the record falls anywhere in a program's ticker.
	time.Sleep(2*time.Second + rand.N(time.Second))

	began, took := time.Now(), map[string]time.Duration{}
	a.qmp(t, "inject-nmi", "{}")
	for len(took) < len(conditions) {
		node, ok := (<-watch.ResultChan()).Object.(*corev1.Node)
		require.True(t, ok, "the watch ended with only %v", took)
		for _, name := range conditions {
			if took[name] == 0 && lab.Condition(node, name).Status == corev1.ConditionTrue {
				took[name] = time.Since(began)
			}
		}
	}
	return took
}
