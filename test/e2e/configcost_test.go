package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/test/configs"
	"nodefit.io/nodefit/test/lab"
)

// BenchmarkConfigMemory pushes each costly file to a real agent. The agent holds the last valid
// config while it reads the next, so the largest comes first.
func BenchmarkConfigMemory(b *testing.B) {
	for _, c := range append(configs.Slow(), configs.Costly()...) {
		b.Run(c.Name, func(b *testing.B) {
			n := healthyNode(b, enforcing)
			before := n.PeakMiB(b)
			n.configure(configs.MostValues() + "heartbeat: 1001s\n")
			n.await(stateHas(`"heartbeat":1001`))
			if c.Refusal != "" {
				n.configure(c.Text)
				n.awaitMetric("nodefit_config_valid", 0)
			} else {
				n.configure(c.Text + "heartbeat: 1002s\n")
				n.await(stateHas(`"heartbeat":1002`))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(n.PeakMiB(b), "peak-MiB")
			b.ReportMetric(n.PeakMiB(b)-before, "added-MiB")
		})
	}
}

const mostCustomProbes = 256

// BenchmarkChecksMemory runs as many checks as a config may have, each with all the input that it takes.
func BenchmarkChecksMemory(b *testing.B) {
	line := "app " + strings.Repeat("x", 900) + " broken"
	for name, check := range map[string]string{
		"file":       "{file: {path: /big, matches: 'missing$'}}",
		"kernel log": "{log: {pattern: broken, clears: reboot}}",
		"log file":   "{log: {file: /app.log, pattern: broken, clears: reboot}}",
	} {
		b.Run(name, func(b *testing.B) {
			n := healthyNode(b, enforcing)
			before := n.PeakMiB(b)
			lines := strings.Repeat(line+"\n", 1100)
			n.must(n.host.WriteAll(map[string]string{"big": lines, "app.log": ""}))
			config := "damping: {failAfter: 0s}\ncustom:\n"
			for i := range mostCustomProbes {
				config += fmt.Sprintf("  p%d: {interval: 5s, timeout: 2m, all: [%s]}\n", i, strings.Repeat(check+",", 4))
			}
			n.configure(config)
			// Lines that are in a file before its first check have no date, and do not count.
			n.await(everyProbeHas(corev1.ConditionTrue, corev1.ConditionFalse))
			n.must(os.WriteFile(filepath.Join(n.host.Dir, "app.log"), []byte(lines), 0o644))
			for range 1500 {
				n.must(n.host.Log(3, line))
			}
			n.must(n.host.Log(0, memoryFault))
			n.await(memoryFailed, everyProbeHas(corev1.ConditionFalse))
			time.Sleep(30 * time.Second) // the checks go on working
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(n.PeakMiB(b)-before, "added-MiB")
		})
	}
}

// everyProbeHas wants the condition of each of those custom probes to have one of the statuses.
func everyProbeHas(statuses ...corev1.ConditionStatus) want {
	return func(n *corev1.Node) error {
		for i := range mostCustomProbes {
			if c := lab.Condition(n, fmt.Sprintf("nodefit.io/P%dReady", i)); !slices.Contains(statuses, c.Status) {
				return fmt.Errorf("the condition of probe p%d is %q", i, c.Status)
			}
		}
		return nil
	}
}
