package memory

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/machine"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/size"
	"nodefit.io/nodefit/probes/host"
)

// BenchmarkAgainstSTREAM measures this machine with the test and with a C program in turn, and
// reports the best of each. Run it with -benchtime 5x.
func BenchmarkAgainstSTREAM(b *testing.B) {
	if _, err := exec.LookPath("gcc"); err != nil {
		b.Skip("it needs gcc")
	}
	stream := filepath.Join(b.TempDir(), "stream")
	out, err := exec.Command("gcc", "-O3", "-march=native", "-fopenmp", "-o", stream, "testdata/stream.c").CombinedOutput()
	require.NoError(b, err, "%s", out)
	h, err := host.Live("/")
	require.NoError(b, err)
	m, err := machine.Read(h)
	require.NoError(b, err)
	array := max(128*size.MiB, 4*machine.CacheSize(m.CPUs))

	var ours, bestCopy, bestTriad float64
	for b.Loop() {
		var allNodes float64
		for _, f := range Run(b.Context(), m, 4*array, 8*time.Second).Figures {
			allNodes += f.Value
		}
		cmd := exec.CommandContext(b.Context(), stream, fmt.Sprint(int64(array)), "4")
		cmd.Env = append(os.Environ(), "OMP_PROC_BIND=true")
		out, err := cmd.Output()
		require.NoError(b, err)
		var copied, triad float64
		_, err = fmt.Sscan(string(out), &copied, &triad)
		require.NoError(b, err)
		b.Logf("nodefit %.1f, copy %.1f, triad %.1f GB/s", allNodes, copied, triad)
		ours, bestCopy, bestTriad = max(ours, allNodes), max(bestCopy, copied), max(bestTriad, triad)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours, "nodefit-GB/s")
	b.ReportMetric(bestCopy, "copy-GB/s")
	b.ReportMetric(bestTriad, "triad-GB/s")
	b.ReportMetric(100*ours/max(bestCopy, bestTriad), "%-of-STREAM")
}
