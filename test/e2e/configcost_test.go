package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"nodefit.io/nodefit/test/configs"
)

// BenchmarkConfigMemory pushes each costly file to a real agent. The agent holds the last valid
// config while it reads the next, so the largest comes first.
func BenchmarkConfigMemory(b *testing.B) {
	for _, c := range append(configs.Slow(), configs.Costly()...) {
		b.Run(c.Name, func(b *testing.B) {
			n := healthyNode(b, enforcing)
			before := n.peakMiB()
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
			b.ReportMetric(n.peakMiB(), "peak-MiB")
			b.ReportMetric(n.peakMiB()-before, "added-MiB")
		})
	}
}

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
			before := n.peakMiB()
			lines := strings.Repeat(line+"\n", 1100)
			n.must(n.host.WriteAll(map[string]string{"big": lines, "app.log": ""}))
			config := "damping: {failAfter: 0s}\ncustom:\n"
			for i := range 256 {
				config += fmt.Sprintf("  p%d: {interval: 5s, timeout: 2m, all: [%s]}\n", i, strings.Repeat(check+",", 4))
			}
			n.configure(config)
			n.await(stateHas(`"p255"`))
			n.must(os.WriteFile(filepath.Join(n.host.Dir, "app.log"), []byte(lines), 0o644))
			for range 1500 {
				n.must(n.host.Log(3, line))
			}
			n.must(n.host.Log(0, memoryFault))
			n.await(memoryFailed)
			time.Sleep(30 * time.Second) // the checks go on working
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(n.peakMiB()-before, "added-MiB")
		})
	}
}

func (n *node) peakMiB() float64 {
	process, err := procfs.NewProc(n.PID())
	n.must(err)
	status, err := process.NewStatus()
	n.must(err)
	return float64(status.VmHWM) / (1 << 20)
}
