package gpu

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes/internal/pci"
	"nodefit.io/nodefit/probes/probetest"
)

func TestOnlyGPUsMeantForWorkNeedADriver(t *testing.T) {
	missing := []string{"DriverMissing " + gpu0}
	for name, tt := range map[string]struct {
		files    probetest.Files
		expect   int
		status   nodeapi.Status
		problems []string
	}{
		"no PCI bus":                    {status: probetest.Absent},
		"a BMC's display adapter":       {files: device(gpu0, 0x1a03, pci.ClassVGA, "ast"), status: probetest.Absent},
		"an old BMC's ATI adapter":      {files: device(gpu0, pci.VendorAMD, pci.ClassVGA, "radeon"), status: probetest.Absent},
		"Intel's integrated graphics":   {files: device(intelGraphics, pci.VendorIntel, pci.ClassVGA, "i915"), status: probetest.Absent},
		"Intel's neural accelerator":    {files: device("0000:00:0b.0", pci.VendorIntel, pci.ClassAccelerator, ""), status: probetest.Absent},
		"AMD's integrated graphics":     {files: device(gpu0, pci.VendorAMD, pci.ClassVGA, "amdgpu").With(device("0000:18:00.2", vendorAMDCPU, 0x1080, "ccp")), status: probetest.Absent},
		"a desktop card with nouveau":   {files: device(gpu0, pci.VendorNVIDIA, pci.ClassVGA, "nouveau"), status: probetest.Absent},
		"a laptop's second GPU":         {files: device(gpu0, pci.VendorNVIDIA, pci.Class3D, "").With(probetest.Files{"sys/class/dmi/id/chassis_type": "10\n"}), status: probetest.Absent},
		"a GPU's audio function":        {files: device("0000:18:00.1", pci.VendorNVIDIA, 0x0403, ""), status: probetest.Absent},
		"a virtual function":            {files: device(gpu0, pci.VendorNVIDIA, pci.Class3D, "").With(probetest.Files{pciAt + gpu0 + "/physfn": "-> ../" + gpu1}), status: probetest.Absent},
		"a device of class 0":           {files: device(gpu0, pci.VendorIntel, 0, ""), status: probetest.Absent},
		"a GPU bound to vfio":           {files: device(gpu0, pci.VendorNVIDIA, pci.Class3D, "vfio-pci"), expect: 1, status: probetest.OK},
		"a desktop card with a driver":  {files: device(gpu0, pci.VendorNVIDIA, pci.ClassVGA, "nvidia").With(installed), status: probetest.OK},
		"an Intel card with a driver":   {files: device(gpu0, pci.VendorIntel, pci.ClassDisplay, "xe"), status: probetest.OK},
		"NVIDIA with no driver":         {files: device(gpu0, pci.VendorNVIDIA, pci.Class3D, ""), status: probetest.Fail, problems: missing},
		"NVIDIA with nouveau":           {files: device(gpu0, pci.VendorNVIDIA, pci.Class3D, "nouveau"), status: probetest.Fail, problems: missing},
		"AMD with no driver":            {files: device(gpu0, pci.VendorAMD, pci.ClassAccelerator, ""), status: probetest.Fail, problems: missing},
		"Intel with no driver":          {files: device(gpu0, pci.VendorIntel, pci.ClassDisplay, ""), status: probetest.Fail, problems: missing},
		"an expected desktop card":      {files: device(gpu0, pci.VendorNVIDIA, pci.ClassVGA, ""), expect: 1, status: probetest.Fail, problems: missing},
		"fewer than expected":           {files: twoGPUs.With(installed), expect: 8, status: probetest.Fail, problems: []string{"TooFewGPUs gpus"}},
		"none where some are expected":  {expect: 1, status: probetest.Fail, problems: []string{"TooFewGPUs gpus"}},
		"a class that cannot be parsed": {files: twoGPUs.With(installed, probetest.Files{pciAt + gpu0 + "/class": "?"}), expect: 2, status: probetest.Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			n := probetest.New(t, tt.files)
			got := n.Check(newProbe(n, expecting(tt.expect)))
			assert.Equal(t, tt.status, got.Status)
			assert.Equal(t, tt.problems, got.Problems())
		})
	}
}

func TestAGPUThatLeavesWarnsUntilAcknowledged(t *testing.T) {
	n := healthyNode(t)
	labels := n.Check(newProbe(n)).Features

	n.Remove(pciAt + gpu1)
	n.Write(nvmlAnswer(t, func(a *answer) { a.GPUs = a.GPUs[:1] }))
	n.Reboot()
	p := newProbe(n)
	got := n.Check(p)
	assert.Equal(t, []string{"GPUMissing " + gpu1}, got.Problems())
	assert.Equal(t, labels, got.Features)

	n.Ack()
	got = n.Check(p)
	assert.Equal(t, probetest.OK, got.Status)
	assert.Equal(t, "1", got.Features["gpu.count"])
}

func TestARenumberedBusIsALossOnlyIfTheCountFalls(t *testing.T) {
	at := func(address string) probetest.Files {
		return device(address, pci.VendorAMD, pci.ClassAccelerator, "amdgpu")
	}
	n := probetest.New(t, at(gpu0).With(at(gpu1)))
	require.Equal(t, probetest.OK, n.Check(newProbe(n)).Status)

	n.Remove(pciAt)
	n.Write(at("0001:00:00.0").With(at("0002:00:00.0")))
	assert.Equal(t, probetest.OK, n.Check(newProbe(n)).Status)

	n.Remove(pciAt)
	n.Write(at("0003:00:00.0"))
	assert.Equal(t, []string{"GPUMissing gpus"}, n.Check(newProbe(n)).Problems())

	n.Write(at("0004:00:00.0"))
	assert.Equal(t, probetest.OK, n.Check(newProbe(n)).Status)
}

func TestADesktopCardThatHadItsDriverStillNeedsIt(t *testing.T) {
	n := probetest.New(t, device(gpu0, pci.VendorNVIDIA, pci.ClassVGA, "nvidia").With(installed))
	p := newProbe(n)
	n.Check(p)
	n.Remove(pciAt + gpu0 + "/driver")
	assert.Equal(t, []string{"DriverMissing " + gpu0}, n.Check(p).Problems())
}

func TestAMDErrorCounters(t *testing.T) {
	const ras = pciAt + gpu0 + "/ras/"
	n := probetest.New(t, device(gpu0, pci.VendorAMD, pci.ClassAccelerator, "amdgpu").With(probetest.Files{
		ras + "umc_err_count": "ue: 0\nce: 41\nde: 0\n", ras + "aca_gfx": "ue: 0\nce: 1\n", ras + "features": "feature mask: 0x3fff\n",
	}))
	p := newProbe(n)
	got := n.Check(p)
	assert.Equal(t, probetest.OK, got.Status)
	corrected, _ := got.Reading("gpu_ecc_errors_total", gpu0, "corrected")
	assert.EqualValues(t, 42, corrected)

	n.Write(probetest.Files{ras + "aca_gfx": "Query inaccessible\n", ras + "umc_err_count": "ue: 1\nce: 41\n"})
	got = n.Check(p)
	assert.Equal(t, []string{"UncorrectableECC " + gpu0}, got.Problems())
	assert.Equal(t, []string{"CheckFailed", "SourceUnreadable " + gpu0}, got.Notes())

	n.Ack()
	assert.Equal(t, probetest.Unknown, n.Check(p).Status)
	n.Write(probetest.Files{ras + "aca_gfx": "ue: 0\nce: 1\n"})
	assert.Equal(t, probetest.OK, n.Check(p).Status)
}

func FuzzParseRAS(f *testing.F) {
	f.Add("ue: 0\nce: 3\n")
	f.Add("Query inaccessible")
	f.Fuzz(func(t *testing.T, text string) {
		if ecc, ok := parseRAS("umc", text); !ok {
			assert.Zero(t, ecc.Uncorrected)
		}
	})
}
