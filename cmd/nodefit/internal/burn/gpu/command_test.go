package gpu

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheCommandFailsAGPUOnlyWhenStrict(t *testing.T) {
	if _, err := os.Stat("/dev/nvidiactl"); err == nil {
		t.Skip("the real program could reach this machine's own GPUs")
	}
	t.Parallel()
	b := newBoard(t, 2, "1.wrongFMA 0")
	b.write("proc/meminfo", "MemTotal: 8388608 kB\nMemAvailable: 8388608 kB\n")
	// The board has no more of a driver than this test needs, so the probe would only complain of that.
	b.write("config.yaml", "probes: {gpu: {enabled: false}}")
	program := filepath.Join(t.TempDir(), "nodefit")
	out, err := exec.Command("go", "build", "-o", program, top+"cmd/nodefit").CombinedOutput()
	require.NoError(t, err, "%s", out)

	for flag, code := range map[string]int{"--gpu-strict=false": 1, "--gpu-strict": 2} {
		cmd := exec.Command(program, "burn", "--test=gpu", "--duration=1s", "--host-root", b.dir, "--config", b.path("config.yaml"), flag)
		out, _ := cmd.CombinedOutput()
		assert.Equal(t, code, cmd.ProcessState.ExitCode(), "%s", out)
		assert.Contains(t, string(out), "WrongResult "+gpu1)
	}
}
