package bench

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes/gpu/nvreport"
	"nodefit.io/nodefit/test/need"
	"nodefit.io/nodefit/test/standin"
)

func nvmlHeaders(t *testing.T) string {
	dir, err := standin.NVMLHeaders()
	require.NoError(t, err)
	return dir
}

// measureNVML runs the child on the stand-in for NVIDIA's library, so it finds our share of a session's cost.
func measureNVML(t *testing.T) {
	dir := t.TempDir()
	child, library := filepath.Join(dir, "nodefit-nvml"), filepath.Join(dir, "libnvidia-ml.so.1")
	require.NoError(t, standin.Build(
		[]string{"go", "build", "-o", child, "../../cmd/nodefit-nvml"},
		[]string{need.Program(t, "gcc", "gcc"), "-shared", "-fPIC", "-I", nvmlHeaders(t), "-o", library, "../gpu/testdata/nvml.c"},
	))
	control := writeFile(t, "nvidiactl", "")
	var cpus, walls []time.Duration
	for range fewer() {
		cmd, began := exec.Command(child, library, control), time.Now()
		out, err := cmd.Output()
		require.NoError(t, err)
		cpus, walls = append(cpus, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()), append(walls, time.Since(began))
		var report nvreport.Report
		require.NoError(t, json.Unmarshal(out, &report))
		require.Len(t, report.GPUs, 8)
	}
	cpu := percentile(cpus, 50)
	printTable(t, "NVML child | Lasts, ms | CPU, ms | CPU at one a minute, s/h",
		fmt.Sprintf("8 GPUs | %.1f | %.1f | %.2f", millis(percentile(walls, 50)), millis(cpu), 60*cpu.Seconds()))
}
