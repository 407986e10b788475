package e2e

import (
	"testing"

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

func (n *node) peakMiB() float64 {
	process, err := procfs.NewProc(n.PID())
	n.must(err)
	status, err := process.NewStatus()
	n.must(err)
	return float64(status.VmHWM) / (1 << 20)
}
