package blind

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/test/lab"
)

// memoryRequestMiB is what the chart requests for the agent.
const memoryRequestMiB = 48

const stormRecords = 200_000

func address(i int) string { return fmt.Sprintf("%04x:%02x:%02x.0", i>>13, i>>5&0xff, i&0x1f) }

// storms give the text of each record. Most have a new subject every time.
var storms = map[string]func(i int) string{
	"memory": func(i int) string {
		return fmt.Sprintf("EDAC MC0: 4294967295 CE memory read error on DIMM_%d (channel:1 slot:0 page:0x1 offset:0x0 grain:32)", i)
	},
	"pcie": func(i int) string {
		return "pcieport " + address(i) + ": PCIe Bus Error: severity=Corrected, type=Physical Layer, (Receiver ID)"
	},
	"nvme":       func(i int) string { return fmt.Sprintf("nvme nvme%d: controller is down; will reset: CSTS=0x3", i) },
	"kernel":     func(i int) string { return fmt.Sprintf("I/O error, dev sd%d, sector 8 op 0x0:(READ) flags 0x0", i) },
	"gpu":        func(i int) string { return fmt.Sprintf("NVRM: Xid (PCI:%s): %d, pid=1, name=x", address(i), i%200) },
	"infiniband": func(i int) string { return "mlx5_core " + address(i) + ": Port module event[error]: Cable error" },
	"filesystem": func(i int) string { return fmt.Sprintf("nfs: server files%d not responding, still trying", i) },
	"limits": func(i int) string {
		return fmt.Sprintf("cgroup: fork rejected by pids controller in /system.slice/s%d.service", i)
	},
	"disk": func(i int) string { return "megaraid_sas " + address(i) + ": resetting fusion adapter scsi0." },
	"nic": func(i int) string {
		return fmt.Sprintf("ena %s eth%d: Reset attempt failed. Can not reset the device", address(i), i)
	},
	"cpu": func(i int) string {
		return fmt.Sprintf("CPU%d: Core temperature above threshold, cpu clock throttled", i)
	},
	"custom": func(i int) string { return fmt.Sprint("app ", i, strings.Repeat(" long", 180), " broken") },
}

const stormConfig = `
probes:
  memory: {correctedErrors: {count: 1000000, window: 24h}}
custom:
  kmsg: {condition: {type: nodefit.io/LogReady}, log: {pattern: '(?s)^app.*0 long.*broken', lines: 100, count: 1000, window: 1h, clears: reboot}}
  last: {condition: {type: nodefit.io/LastReady}, log: {pattern: the storm has ended, clears: reboot}}
`

// BenchmarkStorm reports the agent's peak memory when its log holds a storm, and fails if that is
// more than the chart requests.
func BenchmarkStorm(b *testing.B) {
	c := lab.New(b, lab.Options{})
	nodes := 0
	run := func(b *testing.B, record func(int) string) {
		for b.Loop() {
			nodes++
			name, h := fmt.Sprint("n", nodes), newHost(b, nil)
			writeStorm(b, h, record)
			require.NoError(b, c.AddNode(b.Context(), lab.Node(name, nil)))
			agent := c.NewAgent(b, lab.AgentOptions{Node: name, Host: h, Config: stormConfig})
			_, err := c.AwaitNode(b.Context(), name, hasJudgedTheStorm)
			require.NoError(b, err)
			peak := agent.PeakMiB(b)
			agent.Kill()
			b.ReportMetric(peak, "peak-MiB")
			require.Less(b, peak, float64(memoryRequestMiB))
		}
	}
	var all []func(int) string
	for name, record := range storms {
		all = append(all, record)
		b.Run(name, func(b *testing.B) { run(b, record) })
	}
	b.Run("all", func(b *testing.B) { run(b, func(i int) string { return all[i%len(all)](i) }) })
}

// hasJudgedTheStorm reports whether every probe has been checked, which comes after its reading of the log.
func hasJudgedTheStorm(n *corev1.Node) bool {
	for _, c := range n.Status.Conditions {
		if c.Reason == "NotMeasured" {
			return false
		}
	}
	return lab.Condition(n, "nodefit.io/LastReady").Status == corev1.ConditionFalse &&
		lab.Condition(n, "nodefit.io/KernelReady").Reason == "HardLockup"
}

func writeStorm(b *testing.B, h *lab.Host, record func(int) string) {
	file, err := os.Create(filepath.Join(h.Dir, "dev/kmsg"))
	require.NoError(b, err)
	defer file.Close()
	log, now := bufio.NewWriter(file), time.Since(h.Booted()).Microseconds()
	for i := range stormRecords {
		fmt.Fprintf(log, "3,%d,%d,-;%s\n", i+1, now, record(i))
	}
	fmt.Fprintf(log, "0,%d,%d,-;%s, and the storm has ended\n", stormRecords+1, now, lockup)
	require.NoError(b, log.Flush())
}
