package blind

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/probes/probetest"
	"nodefit.io/nodefit/test/lab"
)

// newHost lays out all the healthy hosts as one.
func newHost(t testing.TB, more probetest.Files) *lab.Host {
	for _, files := range healthy {
		more = files.With(more)
	}
	h, err := lab.OpenHost(probetest.New(t, more).Dir)
	require.NoError(t, err)
	return h
}

// quickTimeouts is the "probes" of a config in which a hung check is soon given up.
func quickTimeouts() string {
	config := "probes:\n"
	for name := range healthy {
		config += "  " + name + ": {interval: 2s, timeout: 3s}\n"
	}
	return config
}

// nodefit runs the program on one thread, as the agent does, and returns what it printed.
func nodefit(t *testing.T, args ...string) []byte {
	program, err := lab.Build(t.Context(), "./cmd/nodefit")
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "GOMAXPROCS=1"), t.Output()
	output, _ := cmd.Output() // the exit code is the host's status
	require.NoError(t, ctx.Err(), "nodefit %s did not end", args[0])
	return output
}

// verdicts returns the status and the worst reason of each probe in a report.
func verdicts(t *testing.T, output []byte) map[string]string {
	var report struct {
		Probes []struct {
			Name, Status string
			Findings     []struct{ Reason string }
		}
	}
	require.NoError(t, json.Unmarshal(output, &report))
	all := map[string]string{}
	for _, p := range report.Probes {
		all[p.Name] = p.Status
		if p.Status == "fail" {
			all[p.Name] += " " + p.Findings[0].Reason
		}
	}
	return all
}

func TestCheckJudgesWhatItCanWhileAFolderHangs(t *testing.T) {
	const readOnly = "EXT4-fs (sda1): Remounting filesystem read-only"
	t.Parallel()
	if !lab.OwnMounts(t) {
		return
	}
	for name, tc := range map[string]struct {
		stalled []string
		log     []string
		custom  string
		want    map[string]string
	}{
		"devices that log their own faults": {
			stalled: []string{drive, nic, amdGPU, "proc/1"},
			log: []string{
				"nvme nvme0: Disabling device after reset failure: -19",
				"mlx5_core 0000:3b:00.0: poll_health:819:(pid 0): Fatal error 1 detected",
				"amdgpu 0000:18:00.0: amdgpu: GPU reset(1) failed",
				readOnly, lockup,
			},
			want: map[string]string{
				"nvme": "fail ControllerResetFailed", "infiniband": "fail AdapterFailed", "gpu": "fail GPUResetFailed",
				"kernel": "fail HardLockup", "pcie": "unknown", "memory": "ok",
			},
		},
		"the mount table": {stalled: []string{"proc/1"}, log: []string{readOnly}, want: map[string]string{"kernel": "unknown", "nvme": "ok"}},
		"the pods' logs":  {stalled: []string{"var/log/pods"}, log: []string{lockup}, want: map[string]string{"pods": "unknown", "kernel": "fail HardLockup"}},
		"what may be a pod's adapter": {
			stalled: []string{"sys/bus/pci/devices/0000:3b:00.5"},
			log:     []string{"mlx5_core 0000:3b:00.5: poll_health:819:(pid 0): Fatal error 1 detected", lockup},
			want:    map[string]string{"infiniband": "unknown", "kernel": "fail HardLockup"},
		},
		"a custom probe's files and program": {
			stalled: []string{"mnt"},
			log:     []string{lockup},
			custom: `
custom:
  script: {timeout: 3s, exec: {command: [HOST/mnt/check]}}
  logfile: {timeout: 3s, log: {file: /mnt/app.log, pattern: broken, clears: reboot}}
  both: {timeout: 3s, all: [{file: {path: /mnt/ready}}, {file: {path: /etc/ready}}]}`,
			want: map[string]string{"script": "unknown", "logfile": "unknown", "both": "fail FileCheckFailed", "kernel": "fail HardLockup"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHost(t, probetest.Files{"mnt/": "", "sys/bus/pci/devices/0000:3b:00.5/": "", "sys/bus/pci/devices/0000:3b:00.0": "-> 0000:3b:00.1"})
			for _, line := range tc.log {
				require.NoError(t, h.Log(3, line))
			}
			config := filepath.Join(t.TempDir(), "config.yaml")
			require.NoError(t, os.WriteFile(config, []byte(quickTimeouts()+strings.ReplaceAll(tc.custom, "HOST", h.Dir)), 0o600))
			for _, dir := range tc.stalled {
				lab.Stall(t, filepath.Join(h.Dir, dir))
			}
			got := verdicts(t, nodefit(t, "check", "--replay", h.Dir, "--config", config, "--allow-exec", "-o", "json"))
			assert.Subset(t, got, tc.want)
		})
	}
}

func TestAProgramWhoseLoaderHangsHoldsUpNoOtherProbe(t *testing.T) {
	t.Parallel()
	if !lab.OwnMounts(t) {
		return
	}
	image, err := os.ReadFile("/bin/true")
	require.NoError(t, err)
	loader := regexp.MustCompile(`/lib[^\x00]*/ld-[^\x00]+`).FindIndex(image)
	require.NotNil(t, loader, "/bin/true has no dynamic loader")
	copy(image[loader[0]:], "/mnt/ld\x00")
	h := newHost(t, nil)
	program, script, config := filepath.Join(h.Dir, "program"), filepath.Join(h.Dir, "script"), filepath.Join(h.Dir, "config.yaml")
	require.NoError(t, os.WriteFile(program, image, 0o755))
	require.NoError(t, os.WriteFile(script, []byte("#!"+program+"\n"), 0o755))
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil,
		"custom: {program: {timeout: 3s, exec: {command: [%s]}}, script: {timeout: 3s, exec: {command: [%s]}}}\n", program, script), 0o600))
	require.NoError(t, h.Log(0, lockup))
	lab.Stall(t, "/mnt") // only in this test's own mount namespace

	got := verdicts(t, nodefit(t, "check", "--replay", h.Dir, "--config", config, "--allow-exec", "-o", "json"))
	assert.Subset(t, got, map[string]string{"program": "unknown", "script": "unknown", "kernel": "fail HardLockup"})
}

func TestCaptureEndsWhileAFolderHangs(t *testing.T) {
	t.Parallel()
	if !lab.OwnMounts(t) {
		return
	}
	h := newHost(t, nil)
	require.NoError(t, h.Log(3, "nvme nvme0: controller is down; will reset: CSTS=0xffffffff, PCI_STATUS=0x10"))
	require.NoError(t, h.Log(0, lockup))
	config, archive := filepath.Join(t.TempDir(), "config.yaml"), filepath.Join(t.TempDir(), "capture.tar.gz")
	require.NoError(t, os.WriteFile(config, []byte(quickTimeouts()), 0o600))
	lab.Stall(t, filepath.Join(h.Dir, drive))
	nodefit(t, "capture", "--replay", h.Dir, "--config", config, archive)
	got := verdicts(t, nodefit(t, "check", "--replay", archive, "-o", "json"))
	assert.Equal(t, "fail HardLockup", got["kernel"])
	assert.Equal(t, "warn", got["nvme"])
}

func TestTheAgentJudgesReloadsAndStopsWhileFoldersHang(t *testing.T) {
	t.Parallel()
	if !lab.OwnMounts(t) {
		return
	}
	c := lab.New(t, lab.Options{})
	require.NoError(t, c.AddNode(t.Context(), lab.Node("a", nil)))
	await := func(condition, reason string) {
		t.Helper()
		_, err := c.AwaitNode(t.Context(), "a", func(n *corev1.Node) bool { return lab.Condition(n, "nodefit.io/"+condition).Reason == reason })
		require.NoError(t, err, "%s %s", condition, reason)
	}
	const pod = "0000:3b:00.5"
	h := newHost(t, probetest.Files{"sys/bus/pci/devices/" + pod + "/": ""})
	resumeTable := lab.Stall(t, filepath.Join(h.Dir, "proc/1"))
	lab.Stall(t, filepath.Join(h.Dir, "sys/bus/pci/devices", pod))
	config := "damping: {failAfter: 0s}\n" + quickTimeouts()
	agent := c.NewAgent(t, lab.AgentOptions{Node: "a", Host: h, Config: config})
	await("InfiniBandReady", "Healthy")

	require.NoError(t, h.Log(3, fmt.Sprintf("mlx5_core %s: poll_health:819:(pid 0): Fatal error 1 detected", pod)))
	require.NoError(t, h.Log(3, "EXT4-fs (sda1): Remounting filesystem read-only"))
	require.NoError(t, h.Log(0, lockup))
	await("KernelReady", "HardLockup")

	require.NoError(t, agent.WriteConfig(config+"custom:\n  added: {condition: {type: nodefit.io/AddedReady}, log: {pattern: LOCKUP, clears: reboot}}\n"))
	await("AddedReady", "LogMatched")
	await("InfiniBandReady", "CheckFailed")

	resumeTable()
	await("KernelReady", "FilesystemFailed")
	assert.NoError(t, agent.Stop())
}
