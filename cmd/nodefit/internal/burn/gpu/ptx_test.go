package gpu

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheKernelsAssembleForEveryGPU(t *testing.T) {
	t.Parallel()
	ptxas := fromToolkit(t, "bin/ptxas")
	help, err := exec.CommandContext(t.Context(), ptxas, "--help").Output()
	require.NoError(t, err)
	var targets []string
	for _, m := range regexp.MustCompile(`'(sm_\d+)'`).FindAllSubmatch(help, -1) {
		targets = append(targets, string(m[1]))
	}
	slices.Sort(targets)
	require.Subset(t, targets, []string{"sm_75", "sm_80", "sm_90", "sm_100", "sm_120"})

	files, err := os.ReadDir(childDir + "/ptx")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		for _, target := range slices.Compact(slices.Clone(targets)) {
			if len(target) == len("sm_75") && target < "sm_75" && file.Name() == "tensor.ptx" {
				continue
			}
			out, err := exec.CommandContext(t.Context(), ptxas, "--warning-as-error", "--gpu-name", target,
				"-o", filepath.Join(t.TempDir(), "cubin"), filepath.Join(childDir, "ptx", file.Name())).CombinedOutput()
			assert.NoError(t, err, "%s for %s: %s", file.Name(), target, out)
		}
	}
}
