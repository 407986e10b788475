package gpu_test

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/gpu"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/test/need"
)

const patience = 2 * time.Minute

func (b board) probe(allowExec bool, change func(*gpu.Config)) probes.Probe {
	b.t.Helper()
	h, err := host.Live(b.Dir)
	require.NoError(b.t, err)
	var config gpu.Config
	config.SetDefaults()
	config.LinkGrace = 0 // the uptime is this machine's
	config.NVML.Helper = filepath.Join(built, "nodefit-nvml")
	if change != nil {
		change(&config)
	}
	return gpu.New(probes.Env{Host: h, AllowExec: allowExec}, config)
}

// found lists "Reason subject" for each finding, and for each counter that is not zero.
func found(res probes.Result) (list []string) {
	for _, c := range res.Counters {
		if c.Value > 0 {
			res.Add(c.Finding)
		}
	}
	for _, f := range res.Findings {
		list = append(list, f.Reason.Name+" "+f.Subject)
	}
	return list
}

func TestEightHealthyGPUs(t *testing.T) {
	for _, standIn := range []string{current, old} {
		t.Run(standIn, func(t *testing.T) {
			b := newBoard(t).install(standIn)
			res, err := b.probe(true, nil).Check(t.Context(), probes.Request{})
			require.NoError(t, err)
			assert.Empty(t, found(res))
			assert.Equal(t, probes.Features{
				"gpu.vendor": "nvidia", "gpu.count": "8", "gpu.model": "h100-80gb-hbm3", "gpu.memory-gib": "80", "gpu.driver-major": "570",
				"gpu.cuda": "1208", "gpu.compute-capability": "90", "gpu.nvlink": "true", "gpu.mig": "",
			}, res.Features)

			readings := map[string]float64{}
			for _, r := range res.Readings {
				require.Contains(t, gpu.Metrics, r.Metric)
				require.Len(t, r.Labels, len(r.Metric.Labels))
				if len(r.Labels) > 0 && r.Labels[0] == gpu3 {
					readings[r.Metric.Name] += r.Value
				}
			}
			assert.Subset(t, readings, map[string]float64{
				"gpu_info": 1, "gpu_temperature_celsius": 41, "gpu_power_watts": 71.5, "gpu_ecc_errors_total": 17, "gpu_nvlinks_up": 18,
			})

			require.Len(t, b.sessions(), 1)
			assert.NoDirExists(t, "/proc/"+b.sessions()[0], "whatever opened the GPUs is gone")
		})
	}
}

func TestFaultsThatNVMLReports(t *testing.T) {
	for name, tt := range map[string]struct {
		scenario, standIn string
		// Without a subject, a reason is about gpu3.
		reason, subject string
	}{
		"a lost GPU":                         {scenario: "3.lost 1", reason: "GPUUnreachable"},
		"a GPU with no handle":               {scenario: "3.nvmlDeviceGetHandleByIndex_v2 15", reason: "GPUUnreachable"},
		"fewer GPUs than on the bus":         {scenario: "count 7", reason: "GPUUnreachable", subject: "0000:8a:00.0"},
		"a reset is the recovery action":     {scenario: "3.recovery 1", reason: "RecoveryRequired"},
		"a reboot is the recovery action":    {scenario: "3.recovery 2", reason: "RecoveryRequired"},
		"a query says that a reset is due":   {scenario: "3.nvmlDeviceGetPowerUsage 16", reason: "RecoveryRequired"},
		"peer traffic must drain":            {scenario: "3.recovery 3", reason: "RecoveryAdvised"},
		"an uncorrectable error":             {scenario: "3.uncorrected 1", reason: "UncorrectableECC"},
		"a failed row remap":                 {scenario: "3.remapFailed 1", reason: "RowRemapFailed"},
		"a pending row remap":                {scenario: "3.remapPending 1", reason: "RowRemapPending"},
		"worn SRAM":                          {scenario: "3.sramWorn 1", reason: "GPUMemoryWorn"},
		"a pending channel repair":           {scenario: "3.channelRepair 1", reason: "RepairPending"},
		"some retired pages":                 {scenario: "3.retiredPerCause 29", standIn: old},
		"too many retired pages":             {scenario: "3.retiredPerCause 30", standIn: old, reason: "GPUMemoryWorn"},
		"a pending page retirement":          {scenario: "3.retiredPerCause 1 3.retirementPending 1", standIn: old, reason: "RepairPending"},
		"a link that went down":              {scenario: "3.linksDown 0x20000", reason: "NVLinkDown"},
		"a link that is asleep":              {scenario: "3.linksDown 0x20000 3.field165.17 2"},
		"links that cannot be read":          {scenario: "3.nvmlDeviceGetNvLinkState 999", reason: "SourceUnreadable"},
		"no Fabric Manager":                  {scenario: "3.fabricState 2", reason: "FabricNotReady"},
		"a failed registration":              {scenario: "3.fabricStatus 23", reason: "FabricNotReady"},
		"an unhealthy fabric":                {scenario: "3.fabricSummary 2", reason: "FabricUnhealthy"},
		"an unhealthy route, in version 2":   {scenario: "fabricV2 1 3.fabricMask 0x9a", reason: "FabricUnhealthy"},
		"too few links for the fabric":       {scenario: "3.fabricMask 0x5aa", reason: "FabricUnhealthy"},
		"degraded bandwidth":                 {scenario: "3.fabricMask 0x1a9", reason: "FabricDegraded"},
		"heat":                               {scenario: "3.clocks 0x48", reason: "ThermalSlowdown"},
		"heat, by an old driver":             {scenario: "3.clocks 0x20", standIn: old, reason: "ThermalSlowdown"},
		"the power brake":                    {scenario: "3.clocks 0x88", reason: "PowerBrake"},
		"the power cap of a busy GPU":        {scenario: "clocks 0x4"},
		"a slowdown with no cause":           {scenario: "3.clocks 0x8", reason: "HardwareSlowdown"},
		"time spent slowed":                  {scenario: "3.field270.0 900000000000", reason: "OftenSlowed"},
		"left out of the fabric":             {scenario: "3.fabricStatus 3", reason: "NVLinksMissing"},
		"a narrow PCIe link":                 {scenario: "3.lanes 8", reason: "SlowerPCIeLink"},
		"a slot of an older generation":      {scenario: "3.generation 4 3.maxGeneration 4", reason: "SlowerPCIeLink"},
		"an idle PCIe link":                  {scenario: "3.generation 1 3.lanes 8"},
		"ECC off":                            {scenario: "3.ecc 0", reason: "ECCModeDiffers"},
		"a lower power limit":                {scenario: "3.powerLimit 400000", reason: "LowerPowerLimit"},
		"another VBIOS":                      {scenario: "3.vbios 2", reason: "VBIOSDiffers"},
		"a setting that cannot be read":      {scenario: "3.nvmlDeviceGetEnforcedPowerLimit 999"},
		"PCIe replays":                       {scenario: "3.field94.0 9000", reason: "PCIeReplays"},
		"NVLink recoveries":                  {scenario: "3.field162.17 40", reason: "NVLinkErrors"},
		"a bank with no spare row":           {scenario: "3.fullBanks 1", reason: "SpareRowsLow"},
		"unrepairable memory":                {scenario: "3.unrepairable 1", reason: "GPUMemoryUnrepairable"},
		"MIG":                                {scenario: "mig 1"},
		"a consumer card":                    {scenario: "nvmlDeviceGetTotalEccErrors 3 nvmlDeviceGetRemappedRows 3 nvmlDeviceGetMigMode 3 fabricState 0"},
		"a mismatch that only NVML can tell": {scenario: "nvmlInit_v2 18", reason: "DriverVersionMismatch", subject: "driver"},
		"a driver that is not ready":         {scenario: "nvmlInit_v2 9", reason: "DriverNotReady", subject: "driver"},
		"no permission":                      {scenario: "nvmlInit_v2 4", reason: "SourceUnreadable", subject: "nvml"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBoard(t).install(cmp.Or(tt.standIn, current))
			before, err := b.probe(true, nil).Check(t.Context(), probes.Request{})
			require.NoError(t, err)

			b.play(tt.scenario)
			res, err := b.probe(true, nil).Check(t.Context(), probes.Request{Known: before.Inventory, Memories: before.Memories})
			require.NoError(t, err)
			if tt.reason == "" {
				assert.Empty(t, found(res))
				return
			}
			assert.Equal(t, []string{tt.reason + " " + cmp.Or(tt.subject, gpu3)}, found(res))
			assert.Subset(t, before.Features, res.Features, "a fault changes no label")
		})
	}
}

func TestBlackwellsLinksHaveOtherCounters(t *testing.T) {
	for scenario, want := range map[string][]string{
		"":                   nil,
		"3.field162.5 40":    nil,
		"3.field213.5 40":    {"NVLinkErrors " + gpu3},
		"3.field220.5 0x30b": {"NVLinkNoisy " + gpu3}, // 3e-11
		"3.field220.5 0x30e": nil,
	} {
		b := newBoard(t).install(current)
		b.play("major 10 " + scenario)
		res, err := b.probe(true, nil).Check(t.Context(), probes.Request{})
		require.NoError(t, err)
		assert.Equal(t, want, found(res), scenario)
	}
}

func TestADriverThatCameAfterTheContainerIsReached(t *testing.T) {
	need.Root(t)
	if _, err := os.Stat("/dev/nvidiactl"); err == nil {
		need.Missing(t, "a machine with no NVIDIA driver of its own")
	}
	b := newBoard(t).install(current)
	control := filepath.Join(b.Dir, "run/nvidia/driver/dev/nvidiactl")
	require.NoError(t, os.Remove(control))
	require.NoError(t, unix.Mknod(control, unix.S_IFCHR|0o600, int(unix.Mkdev(1, 3)))) // another name for /dev/null
	b.play("needsDev 1")
	res, err := b.probe(true, nil).Check(t.Context(), probes.Request{})
	require.NoError(t, err)
	assert.Empty(t, found(res))
	assert.Equal(t, "h100-80gb-hbm3", res.Features["gpu.model"])
	assert.NoFileExists(t, "/dev/nvidiactl", "only the child sees the mount")
}

func TestAVersionMismatchShowsBothVersionsAndStartsNoChild(t *testing.T) {
	b := newBoard(t).install(current)
	require.NoError(t, b.Write("sys/module/nvidia/version", "565.57.01\n"))
	res, err := b.probe(true, nil).Check(t.Context(), probes.Request{})
	require.NoError(t, err)
	require.Equal(t, []string{"DriverVersionMismatch driver"}, found(res))
	assert.Regexp(t, `565\.57\.01.*570\.211\.01`, res.Findings[0].Message)
	assert.Empty(t, b.sessions())
}

func TestWhatKeepsNVMLFromAnsweringIsUnknown(t *testing.T) {
	for want, breakIt := range map[string]func(board) error{
		"SIGSEGV":                    func(b board) error { return b.Write(libDir+"/scenario", "crash 1") },
		"load NVML: ":                func(b board) error { return b.Write(libDir+"/libnvidia-ml.so."+version, "not a library") },
		"not installed in any known": func(b board) error { return b.Remove(libDir) },
	} {
		b := newBoard(t).install(current)
		require.NoError(t, breakIt(b))
		res, err := b.probe(true, nil).Check(t.Context(), probes.Request{})
		assert.ErrorContains(t, err, want)
		assert.Empty(t, found(res))
	}
}

func TestAMissingHelperLeavesTheOtherChecksWorking(t *testing.T) {
	b := newBoard(t).install(current)
	require.NoError(t, b.Remove(pciDir+gpu3+"/driver"))
	t.Setenv("PATH", t.TempDir())
	res, err := b.probe(false, func(c *gpu.Config) { c.NVML.Helper = "" }).Check(t.Context(), probes.Request{})
	require.NoError(t, err)
	assert.Equal(t, []string{"DriverMissing " + gpu3, "SourceUnreadable nvml"}, found(res))
}

func TestTheConfigChoosesCodeOnlyWithAllowExec(t *testing.T) {
	b := newBoard(t).install(current)
	t.Setenv("PATH", built)
	require.NoError(t, os.Rename(b.beside("libnvidia-ml.so.1"), b.beside("elsewhere.so")))
	library := func(c *gpu.Config) { c.NVML.Helper, c.NVML.Library = "", "/"+libDir+"/elsewhere.so" }
	for _, change := range []func(*gpu.Config){nil, library} {
		_, err := b.probe(false, change).Check(t.Context(), probes.Request{})
		assert.ErrorContains(t, err, "--allow-exec")
	}
	assert.Empty(t, b.sessions())

	_, err := b.probe(true, library).Check(t.Context(), probes.Request{})
	require.NoError(t, err)
	assert.Len(t, b.sessions(), 1)
}

// checkUntil checks far more often than the agent does, and returns how many checks it took.
func checkUntil(t *testing.T, p probes.Probe, done func(probes.Result, error) bool) (checks int) {
	t.Helper()
	require.Eventually(t, func() bool {
		checks++
		return done(p.Check(t.Context(), probes.Request{}))
	}, patience, 20*time.Millisecond)
	return checks
}

func hung(res probes.Result, _ error) bool {
	return slices.Equal(found(res), []string{"DriverHung driver"})
}

func TestADriverThatKeepsHangingFailsAndIsNotHammered(t *testing.T) {
	t.Parallel()
	b := newBoard(t).install(current)
	b.play("hang 1")
	p := b.probe(true, func(c *gpu.Config) { c.NVML.Timeout = 300 * time.Millisecond })

	res, err := p.Check(t.Context(), probes.Request{})
	require.ErrorContains(t, err, "did not answer in time")
	assert.Empty(t, found(res))

	checks := checkUntil(t, p, hung)
	assert.Greater(t, checks, 3)
	assert.LessOrEqual(t, len(b.sessions()), 3)
	for _, pid := range b.sessions() {
		assert.Eventually(t, func() bool {
			_, err := os.Stat("/proc/" + pid)
			return err != nil
		}, patience, 20*time.Millisecond, "a hung child is killed")
	}
}

func TestAnUnkillableChildIsNeitherWaitedForNorJoined(t *testing.T) {
	t.Parallel()
	b := newBoard(t).install(current)
	b.play("stick 1 hang 1")
	p := b.probe(true, nil)

	// The check's own deadline ends the session too. Only on a very busy machine is the first too short for the child to stick.
	checkBriefly := func() (probes.Result, error) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		return p.Check(ctx, probes.Request{})
	}
	require.Eventually(t, func() bool {
		_, _ = checkBriefly()
		_, err := os.Stat(b.beside("stuck"))
		return err == nil
	}, patience, 20*time.Millisecond)
	sessions := b.sessions()

	b.play("")
	checkUntil(t, p, hung)
	assert.Equal(t, sessions, b.sessions())

	require.NoError(t, os.Remove(b.beside("stuck")))
	checkUntil(t, p, func(res probes.Result, err error) bool { return err == nil && len(found(res)) == 0 })
}
