package jobs

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/need"
)

const (
	first, second, third = "0000:1b:00.0", "0000:9a:00.0", "0008:01:00.0"
	nvswitch, amd        = "0000:05:00.0", "0000:c1:00.0"
	operatorRoot         = "run/nvidia/driver"
)

// A gpuHost is a made-up root folder with three GPUs of NVIDIA's, an NVSwitch and a GPU of AMD's.
type gpuHost struct {
	t    *testing.T
	root string
}

func newGPUHost(t *testing.T) gpuHost {
	need.Root(t) // for chroot
	h := gpuHost{t, t.TempDir()}
	for address, driver := range map[string]string{first: "nvidia", second: "nvidia", third: "nvidia", nvswitch: "nvidia-nvswitch", amd: "amdgpu"} {
		h.write(filepath.Join("sys/bus/pci/drivers", driver, address, "vendor"), "")
	}
	h.write("sys/bus/pci/drivers/nvidia/unbind", "")
	return h
}

func (h gpuHost) write(name, text string) {
	h.t.Helper()
	path := filepath.Join(h.root, name)
	require.NoError(h.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(h.t, os.WriteFile(path, []byte(text), 0o755))
}

// lines returns nil for a file that is missing.
func (h gpuHost) lines(name string) []string {
	text, _ := os.ReadFile(filepath.Join(h.root, name))
	return slices.Collect(strings.FieldsSeq(string(text)))
}

// installDriver puts the stand-in for nvidia-smi, and the tools that it needs, under a folder of the host.
func (h gpuHost) installDriver(folder string) {
	for name, source := range map[string]string{"bin/busybox": need.Program(h.t, "busybox", "busybox-static"), "usr/bin/nvidia-smi": "testdata/nvidia-smi"} {
		content, err := os.ReadFile(source)
		require.NoError(h.t, err)
		h.write(filepath.Join(folder, name), string(content))
	}
	for _, tool := range []string{"sh", "cat", "printf", "rm", "touch", "tr"} {
		require.NoError(h.t, os.Symlink("busybox", filepath.Join(h.root, folder, "bin", tool)))
	}
}

// runJob runs the script with this machine's sh and tools. On Debian they are those of the image.
func (h gpuHost) runJob(variables ...string) (string, error) {
	command, env := commandOf(h.t, "gpu-reset.yaml")
	script, found := strings.CutPrefix(command[len(command)-1], "host=/host\n")
	require.True(h.t, found)
	command[len(command)-1] = "host='" + h.root + "'\n" + script
	cmd := exec.CommandContext(h.t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Env = h.root, slices.Concat(env, []string{"PAUSE_SECONDS=0"}, variables)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func repairOf(subjects ...string) []string {
	return []string{"NODEFIT_ACTION=reset", "NODEFIT_SUBJECTS=" + strings.Join(subjects, "\n")}
}

func TestGPUReset(t *testing.T) {
	all := []string{first, second, third}
	for name, c := range map[string]struct {
		env []string
		// files are the stand-in's state.
		files map[string]string
		reset []string
		tries int
		// failure is part of the Job's message, or "" if it succeeds.
		failure string
	}{
		"one GPU":                      {env: repairOf(second), reset: []string{second}, tries: 1},
		"two GPUs in one command":      {env: repairOf(first, third), reset: []string{first, third}, tries: 1},
		"the driver stands for all":    {env: repairOf(first, "driver"), reset: all, tries: 1},
		"a wave has no subjects":       {reset: all, tries: 1},
		"a GPU that is briefly in use": {env: repairOf(first), files: map[string]string{"busy": "2"}, reset: []string{first}, tries: 3},

		"a GPU that stays in use": {env: repairOf(first), files: map[string]string{"busy": "99"}, tries: 6, failure: "still in use after 6 tries"},
		"a reset that fails halfway": {
			env: repairOf(first, second), files: map[string]string{"broken/" + second: ""}, reset: []string{first}, tries: 1, failure: "nvidia-smi has failed",
		},
		"a success that leaves one out": {
			env: repairOf(first, second), files: map[string]string{"skipped/" + second: ""}, reset: []string{first}, tries: 1, failure: "does not say that it has reset " + second,
		},
		"persistence mode that stays on": {
			env: repairOf(first), files: map[string]string{"persistent/" + first: "", "no-pm-0": ""}, failure: "cannot be switched off",
		},
		"persistence mode that stays off": {
			env: repairOf(first), files: map[string]string{"persistent/" + first: "", "no-pm-1": ""}, reset: []string{first}, tries: 1, failure: "on again for " + first,
		},

		"an NVSwitch beside a GPU":  {env: repairOf(first, nvswitch), failure: nvswitch + " is not a GPU of NVIDIA's driver"},
		"a GPU of AMD's":            {env: repairOf(amd), failure: amd + " is not a GPU of NVIDIA's driver"},
		"a GPU that is gone":        {env: repairOf("0000:ee:00.0"), failure: "is not a GPU of NVIDIA's driver"},
		"a repair with no subjects": {env: []string{"NODEFIT_ACTION=reset"}, failure: "not a PCI address"},
		"an empty subject":          {env: repairOf(first, ""), failure: "not a PCI address"},
		"another word":              {env: repairOf("fabricmanager"), failure: "not a PCI address"},
		"an index":                  {env: repairOf("0"), failure: "not a PCI address"},
		"a file of the driver's":    {env: repairOf("unbind"), failure: "not a PCI address"},
		"a path":                    {env: repairOf("../amdgpu/" + amd), failure: "not a PCI address"},
		"a pattern":                 {env: repairOf("0000:??:00.0"), failure: "not a PCI address"},
		"two on one line":           {env: repairOf(first + " " + second), failure: "not a PCI address"},
		"words of the shell":        {env: repairOf("$(touch ran)`touch ran`;touch ran"), failure: "not a PCI address"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newGPUHost(t)
			h.installDriver("")
			for name, text := range c.files {
				h.write(name, text)
			}
			out, err := h.runJob(c.env...)
			assert.Equal(t, c.failure == "", err == nil, "%v: %s", err, out)
			assert.Contains(t, out, c.failure)
			assert.Equal(t, c.reset, h.lines("reset"))
			assert.Len(t, h.lines("tries"), c.tries)
			assert.NoFileExists(t, filepath.Join(h.root, "ran"))
		})
	}
}

func TestPersistenceModeEndsAsItWas(t *testing.T) {
	for busy, succeeds := range map[string]bool{"0": true, "99": false} {
		h := newGPUHost(t)
		h.installDriver("")
		h.write("busy", busy)
		h.write("persistent/"+first, "")
		out, err := h.runJob(repairOf(first, second)...)
		assert.Equal(t, succeeds, err == nil, out)
		assert.FileExists(t, filepath.Join(h.root, "persistent", first))
		assert.NoFileExists(t, filepath.Join(h.root, "persistent", second))
	}
}

func TestTheGPUOperatorsDriverComesFirst(t *testing.T) {
	h := newGPUHost(t)
	h.installDriver("")
	h.installDriver(operatorRoot)
	out, err := h.runJob(repairOf(first)...)
	require.NoError(t, err, out)
	assert.Equal(t, []string{first}, h.lines(operatorRoot+"/reset"))
	assert.Empty(t, h.lines("tries"))
}

func TestAHostWithoutNVIDIAsDriverFails(t *testing.T) {
	h := newGPUHost(t)
	out, err := h.runJob(repairOf(first)...)
	require.Error(t, err)
	assert.Contains(t, out, "has an nvidia-smi that runs")

	h.installDriver("")
	require.NoError(t, os.RemoveAll(filepath.Join(h.root, "sys/bus/pci/drivers/nvidia")))
	out, err = h.runJob(repairOf("driver")...)
	require.Error(t, err)
	assert.Contains(t, out, "has no GPU on this host")
}
