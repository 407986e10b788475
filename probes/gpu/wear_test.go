package gpu

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes/gpu/nvreport"
	"nodefit.io/nodefit/probes/internal/pci"
	"nodefit.io/nodefit/probes/probetest"
)

func onLink3(counted nvreport.LinkErrors) func(*nvreport.GPU) {
	counted.Link = 3
	return func(g *nvreport.GPU) { g.LinkErrors = []nvreport.LinkErrors{counted} }
}

// The hosts of these tests have been up for a day.
func TestWear(t *testing.T) {
	for name, tt := range map[string]struct {
		change func(*nvreport.GPU)
		want   string
	}{
		"a link that keeps recovering":   {onLink3(nvreport.LinkErrors{Recoveries: 100}), "NVLinkErrors"},
		"a link that recovered twice":    {onLink3(nvreport.LinkErrors{Recoveries: 2}), ""},
		"a link with many replays":       {onLink3(nvreport.LinkErrors{Replays: 20_000}), "NVLinkErrors"},
		"a link with a flood of errors":  {onLink3(nvreport.LinkErrors{CRC: 9_000_000}), "NVLinkErrors"},
		"a link with the usual few":      {onLink3(nvreport.LinkErrors{CRC: 5000, Replays: 500, BitErrorRate: 1e-15}), ""},
		"a noisy link":                   {onLink3(nvreport.LinkErrors{BitErrorRate: 3e-11}), "NVLinkNoisy"},
		"many PCIe replays":              {func(g *nvreport.GPU) { g.PCIe.Replays = 50_000 }, "PCIeReplays"},
		"some PCIe replays":              {func(g *nvreport.GPU) { g.PCIe.Replays = 900 }, ""},
		"slowed for a fifth of the day":  {func(g *nvreport.GPU) { g.SlowedSeconds = new(uint64(17_000)) }, "OftenSlowed"},
		"slowed for ten minutes":         {func(g *nvreport.GPU) { g.SlowedSeconds = new(uint64(600)) }, ""},
		"a bank with no spare row":       {func(g *nvreport.GPU) { g.Rows.FullBanks = 1 }, "SpareRowsLow"},
		"many rows with corrected bits":  {func(g *nvreport.GPU) { g.Rows.Corrected = 11 }, "SpareRowsLow"},
		"a few remapped rows":            {func(g *nvreport.GPU) { g.Rows.Corrected, g.Rows.Uncorrected = 10, 7 }, ""},
		"every spare row used":           {func(g *nvreport.GPU) { g.Rows.Uncorrected = 512 }, "GPUMemoryUnrepairable"},
		"memory that cannot be repaired": {func(g *nvreport.GPU) { g.Unrepairable = true }, "GPUMemoryUnrepairable"},
		"a failed remap says it all":     {func(g *nvreport.GPU) { g.Rows.Failed, g.Rows.FullBanks, g.Unrepairable = true, 1, true }, "RowRemapFailed"},
	} {
		var want []string
		if tt.want != "" {
			want = []string{tt.want + " " + gpu1}
		}
		assert.Equal(t, want, probetest.Start(t, Definition, "", withGPUs(t, changed(hgx(), tt.change, 1))).Check().Problems(), name)
	}
}

func TestLinksAreNotBlamedForWhatAllOfThemSee(t *testing.T) {
	gpus := changed(hgx(), func(g *nvreport.GPU) {
		for link := range g.Links {
			g.LinkErrors = append(g.LinkErrors, nvreport.LinkErrors{Link: link, Recoveries: uint64(20 + link), BitErrorRate: 1e-9})
		}
	}, allEight...)
	a := probetest.Start(t, Definition, "", withGPUs(t, gpus))
	assert.Empty(t, a.Check().Problems())

	gpus[1].LinkErrors[7].Recoveries = 500
	a.Write(withGPUs(t, gpus))
	got := a.Check()
	assert.Equal(t, []string{"NVLinkErrors " + gpu1}, got.Problems())
	assert.Contains(t, got.Findings[0].Message, "NVLink 7 ")
}

func TestWearIsJudgedByItsRateAndClearsWhenItStops(t *testing.T) {
	recovered := func(times uint64) probetest.Files {
		return withGPUs(t, changed(hgx(), onLink3(nvreport.LinkErrors{Recoveries: times}), 1))
	}
	a := probetest.Start(t, Definition, "wear: {linkRecoveries: {count: 3, window: 1h}}", recovered(10))
	assert.Equal(t, probetest.OK, a.Check().Status)
	a.Write(recovered(13))
	assert.Equal(t, probetest.Warn, a.Check().Status)
	a.Advance(25 * time.Hour)
	assert.Equal(t, probetest.OK, a.Check().Status)
}

func TestOnlyASevereSlowdownThatLastsFails(t *testing.T) {
	for name, tt := range map[string]struct {
		change func(*nvreport.GPU)
		want   probetest.Status
	}{
		"heat, by the hardware": {func(g *nvreport.GPU) { g.ThermalSlowdown, g.HardwareSlowdown = true, true }, probetest.Fail},
		"the power brake":       {func(g *nvreport.GPU) { g.PowerBrake, g.HardwareSlowdown = true, true }, probetest.Fail},
		"no stated cause":       {func(g *nvreport.GPU) { g.HardwareSlowdown = true }, probetest.Fail},
		"heat, by the driver":   {func(g *nvreport.GPU) { g.ThermalSlowdown, g.MildSlowdown = true, true }, probetest.Warn},
	} {
		a := probetest.Start(t, Definition, "", withGPUs(t, changed(hgx(), tt.change, 1)))
		assert.Len(t, a.Check().Problems(), 1, name)
		a.Advance(14 * time.Minute)
		assert.Equal(t, probetest.Warn, a.Check().Status, name)
		a.Advance(2 * time.Minute)
		assert.Equal(t, tt.want, a.Check().Status, name)
	}
}

func TestAMDWear(t *testing.T) {
	const ras = pciAt + gpu0 + "/ras/"
	for name, tt := range map[string]struct {
		files probetest.Files
		want  []string
	}{
		"a deferred error":             {probetest.Files{ras + "umc_err_count": "ue: 0\nce: 4\nde: 1\n"}, []string{"DeferredGPUError " + gpu0}},
		"retired pages":                {probetest.Files{ras + "gpu_vram_bad_pages": "0x00000001 : 0x00001000 : R\n"}, nil},
		"a bad page that is in use":    {probetest.Files{ras + "gpu_vram_bad_pages": "0x00000001 : 0x00001000 : R\n0x00000002 : 0x00001000 : P\n"}, []string{"BadPageInUse " + gpu0}},
		"no device for compute":        {probetest.Files{"dev/dri/renderD128": ""}, []string{"ComputeDeviceMissing driver"}},
		"a device for compute as well": {probetest.Files{"dev/dri/renderD128": "", "dev/kfd": ""}, nil},
	} {
		a := probetest.Start(t, Definition, "", device(gpu0, pci.VendorAMD, pci.ClassAccelerator, "amdgpu").With(tt.files))
		assert.Equal(t, tt.want, a.Check().Problems(), name)
	}
}

func TestABurstFromZeroIsNotSpreadOverTheBoot(t *testing.T) {
	a := probetest.Start(t, Definition, "", withGPUs(t, hgx()))
	a.Advance(30 * 24 * time.Hour)
	a.Check()
	a.Write(withGPUs(t, changed(hgx(), func(g *nvreport.GPU) {
		g.PCIe.Replays, g.LinkErrors = 1000, []nvreport.LinkErrors{{Recoveries: 20}}
	}, 1)))
	assert.Equal(t, []string{"NVLinkErrors " + gpu1, "PCIeReplays " + gpu1}, a.Check().Problems())
}
