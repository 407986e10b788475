package gpu

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes/gpu/nvreport"
	"nodefit.io/nodefit/probes/internal/pci"
	"nodefit.io/nodefit/probes/probetest"
)

func TestTheDriverIsFoundWhereInstallersPutIt(t *testing.T) {
	for name, dirs := range map[string]struct{ dev, lib string }{
		"Debian":       {"dev", "usr/lib/x86_64-linux-gnu"},
		"GPU Operator": {"run/nvidia/driver/dev", "run/nvidia/driver/usr/lib/aarch64-linux-gnu"},
		"Bottlerocket": {"dev", "usr/lib/nvidia/tesla"},
		"Talos":        {"dev", "usr/local/glibc/usr/lib"},
		"GKE":          {"dev", "home/kubernetes/bin/nvidia/lib64"},
	} {
		t.Run(name, func(t *testing.T) {
			n := probetest.New(t, twoGPUs.With(probetest.Files{
				"proc/driver/nvidia/version": "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  570.211.01  Release Build\nGCC version:  gcc version 12.2.0\n",
				dirs.dev + "/nvidiactl":      "", dirs.dev + "/nvidia2": "", dirs.dev + "/nvidia5": "",
				dirs.lib + "/libnvidia-ml.so.1":       "-> libnvidia-ml.so.580.159",
				dirs.lib + "/libnvidia-ml.so.580.159": "",
			}))
			got := n.Check(newProbe(n))
			require.Equal(t, []string{"DriverVersionMismatch driver"}, got.Problems())
			assert.Equal(t, "the kernel module is version 570.211.01, but /"+dirs.lib+"/libnvidia-ml.so.580.159 is version 580.159", got.Findings[0].Message)
		})
	}
}

func TestAStaleLibraryBesideTheRightOneIsNoMismatch(t *testing.T) {
	n := healthyNode(t)
	n.Write(probetest.Files{
		"run/nvidia/driver/usr/lib64/libnvidia-ml.so.1":          "-> libnvidia-ml.so.535.104.05",
		"run/nvidia/driver/usr/lib64/libnvidia-ml.so.535.104.05": "",
	})
	assert.Equal(t, probetest.OK, n.Check(newProbe(n)).Status)
}

func TestMissingDeviceNodesFail(t *testing.T) {
	for _, node := range []string{"dev/nvidiactl", "dev/nvidia1"} {
		n := healthyNode(t)
		n.Remove(node)
		assert.Equal(t, []string{"DeviceNodesMissing driver"}, n.Check(newProbe(n)).Problems(), node)
	}
}

func TestACaptureWithoutTheDriverIsJudgedByPCI(t *testing.T) {
	n := probetest.New(t, twoGPUs)
	got := n.Check(newProbe(n))
	assert.Equal(t, probetest.OK, got.Status)
	assert.Empty(t, got.Findings)
}

func TestAnNVLinkIsAFaultOnlyIfItWasUp(t *testing.T) {
	links := func(up ...bool) probetest.Files {
		return nvmlAnswer(t, func(a *answer) { a.GPUs[0].Links, a.GPUs[1].Links = up, []bool{true, true, false, true} })
	}
	n := probetest.New(t, twoGPUs.With(installed, links(true, true, false, true)))
	p := newProbe(n)
	require.Equal(t, probetest.OK, n.Check(p).Status)

	n.Write(links(true, false, false, false))
	got := n.Check(p)
	require.Equal(t, []string{"NVLinkDown " + gpu0}, got.Problems())
	assert.Equal(t, "GPU "+gpu0+" ("+uuid0+") has NVLinks down: 1, 3", got.Findings[0].Message)

	n.Write(nvmlAnswer(t, func(a *answer) {
		a.GPUs[0].Links, a.GPUs[0].Errors = nil, []string{"nvmlDeviceGetNvLinkState: Timeout"}
	}))
	assert.Empty(t, n.Check(p).Problems(), "links that cannot be read")

	n.Write(nvmlAnswer(t, func(a *answer) {
		a.GPUs[0].MIG, a.GPUs[0].Links, a.GPUs[1].Links = new(true), nil, make([]bool, 4)
	}))
	assert.Empty(t, n.Check(p).Problems(), "MIG switches off both ends of a bridge")

	n.Write(links(true, false, false, false))
	n.Ack()
	assert.Equal(t, probetest.Warn, n.Check(p).Status, "the GPU still has fewer links than its sibling")
}

func TestLinksThatTrainAfterBootLatchNothing(t *testing.T) {
	n := healthyNode(t)
	n.Write(nvSwitch)
	n.Check(newProbe(n))
	untrained := nvmlAnswer(t, func(a *answer) { a.GPUs[0].Links = make([]bool, 4) })

	n.Reboot()
	p := newProbe(n)
	n.Write(untrained)
	n.Log("NVRM: Xid (PCI:0000:18:00): 74, NVLink: failed to train link 2 to remote PCI:0000:05:00")
	assert.Equal(t, []string{"LinksTraining " + gpu0}, n.Check(p).Problems())

	n.Write(nvmlAnswer(t, nil))
	assert.Equal(t, probetest.OK, n.Check(p).Status)

	n.Write(untrained)
	n.Advance(10 * time.Minute)
	assert.ElementsMatch(t, []string{"NVLinkDown " + gpu0, "FabricNotReady " + gpu0}, n.Check(p).Problems())
}

func TestAnUncorrectableErrorClearsWithItsCount(t *testing.T) {
	n := healthyNode(t)
	p := newProbe(n)
	n.Write(nvmlAnswer(t, func(a *answer) { a.GPUs[0].ECC.Uncorrected = 2 }))
	require.Equal(t, []string{"UncorrectableECC " + gpu0}, n.Check(p).Problems())

	n.Write(nvmlAnswer(t, func(a *answer) { a.GPUs[0].ECC = nil }))
	assert.Equal(t, probetest.Fail, n.Check(p).Status)

	n.Write(nvmlAnswer(t, nil))
	assert.Equal(t, probetest.OK, n.Check(p).Status)
}

func TestAContainedErrorOnlyWarns(t *testing.T) {
	n := healthyNode(t)
	p := newProbe(n)
	counted := nvmlAnswer(t, func(a *answer) { a.GPUs[0].ECC.Uncorrected = 1 })
	contained := []string{"ContainedECC " + gpu0}
	n.Write(counted)
	n.Check(p)
	n.Advance(time.Second)
	n.Log(xid + "94, pid=77, name=train, Contained: SM (0x1). RST: No, D-RST: No")
	assert.Equal(t, contained, n.Check(p).Problems(), "the Xid is read after the count")
	assert.Equal(t, contained, n.Check(newProbe(n)).Problems(), "a restart, with the Xid gone from the log")

	p = newProbe(n)
	n.Write(nvmlAnswer(t, nil))
	assert.Empty(t, n.Check(p).Problems(), "a reset")
	n.Write(counted)
	assert.Equal(t, []string{"UncorrectableECC " + gpu0}, n.Check(p).Problems(), "a new error with no such Xid")
}

func TestFeatures(t *testing.T) {
	mi300x := func(address string) probetest.Files {
		return device(address, pci.VendorAMD, pci.ClassAccelerator, "amdgpu").With(probetest.Files{
			pciAt + address + "/product_name": "AMD Instinct MI300X OAM\n", pciAt + address + "/mem_info_vram_total": "206141652992\n",
		})
	}
	for name, tt := range map[string]struct {
		files probetest.Files
		want  map[string]string
	}{
		"NVIDIA": {twoGPUs.With(installed, nvmlAnswer(t, nil)), map[string]string{
			"gpu.vendor": "nvidia", "gpu.count": "2", "gpu.model": "h100-80gb-hbm3", "gpu.memory-gib": "80",
			"gpu.driver-major": "570", "gpu.cuda": "1208", "gpu.compute-capability": "90", "gpu.nvlink": "true",
		}},
		"unlike GPUs": {twoGPUs.With(installed, nvmlAnswer(t, func(a *answer) {
			a.GPUs[0].MIG, a.GPUs[0].Links = new(true), nil
			a.GPUs[1] = nvreport.GPU{Address: gpu1, Name: "Tesla T4", MemoryBytes: 15360 << 20, ComputeCapability: 75}
		})), map[string]string{
			"gpu.vendor": "nvidia", "gpu.count": "2", "gpu.model": "mixed", "gpu.memory-gib": "16",
			"gpu.driver-major": "570", "gpu.cuda": "1208", "gpu.compute-capability": "75", "gpu.mig": "true",
		}},
		"AMD": {mi300x(gpu0).With(mi300x(gpu1)), map[string]string{
			"gpu.vendor": "amd", "gpu.count": "2", "gpu.model": "instinct-mi300x-oam", "gpu.memory-gib": "192",
		}},
		"Intel":     {device(gpu0, pci.VendorIntel, pci.ClassDisplay, "i915"), map[string]string{"gpu.vendor": "intel", "gpu.count": "1"}},
		"no driver": {device(gpu0, pci.VendorNVIDIA, pci.Class3D, ""), map[string]string{"gpu.vendor": "nvidia", "gpu.count": "1"}},
		"no GPU":    {nil, map[string]string{}},
	} {
		t.Run(name, func(t *testing.T) {
			n := probetest.New(t, tt.files)
			assert.Equal(t, tt.want, present(n.Check(newProbe(n)).Features))
		})
	}
}

// present leaves out the features that are confirmed to be absent.
func present(features map[string]string) map[string]string {
	set := map[string]string{}
	for key, value := range features {
		if value != "" {
			set[key] = value
		}
	}
	return set
}

func TestNoFaultChangesALabel(t *testing.T) {
	says := func(change func(*answer)) func(*probetest.Node) {
		return func(n *probetest.Node) { n.Write(nvmlAnswer(t, change)) }
	}
	for name, fault := range map[string]func(*probetest.Node){
		"a hung driver":   says(func(a *answer) { *a = answer{Hangs: 3} }),
		"a lost GPU":      says(func(a *answer) { a.GPUs[0] = nvreport.GPU{Address: gpu0, Lost: true} }),
		"an unlisted GPU": says(func(a *answer) { a.GPUs = a.GPUs[:1] }),
		"failed queries":  says(func(a *answer) { a.GPUs[0] = nvreport.GPU{Address: gpu0, Errors: []string{"all"}} }),
		"all links down":  says(func(a *answer) { a.GPUs[0].Links, a.GPUs[1].Links = []bool{false}, []bool{false} }),
		"all links gone":  says(func(a *answer) { a.GPUs[0].Links, a.GPUs[1].Links = nil, nil }),
		"a crash": func(n *probetest.Node) {
			n.Write(probetest.Files{"answers/gpu/nvml.json": `{"error":"exit status 2"}`})
		},
		"an unloaded driver": func(n *probetest.Node) { n.Remove(pciAt+gpu0+"/driver", pciAt+gpu1+"/driver", "sys/module") },
		"an empty bus":       func(n *probetest.Node) { n.Remove(pciAt) },
		"an unreadable file": func(n *probetest.Node) { n.Write(probetest.Files{pciAt + gpu1 + "/vendor": "?"}) },
	} {
		t.Run(name, func(t *testing.T) {
			n := healthyNode(t)
			before := present(n.Check(newProbe(n)).Features)
			fault(n)
			got := n.Check(newProbe(n))
			assert.NotEmpty(t, got.Findings)
			assert.Equal(t, before, present(got.Features))
		})
	}
}

func TestMemoryIsTheSizeThatAGPUIsSoldWith(t *testing.T) {
	for mib, want := range map[uint64]int{
		0: 0, 7680: 8, 12288: 12, 15360: 16, 16160: 16, 23034: 24, 24576: 24, 40960: 40, 46068: 48,
		49140: 48, 81559: 80, 81920: 80, 95830: 94, 97871: 96, 143771: 141, 183359: 180, 196592: 192,
	} {
		assert.Equal(t, want, gibibytes(mib<<20), "%d MiB", mib)
	}
}

func FuzzParseVersion(f *testing.F) {
	f.Add("570.211.01")
	f.Add("NVRM version: NVIDIA UNIX x86_64 Kernel Module  460.80  Fri May  7 06:55:54 UTC 2021\nGCC version: 10.2.1")
	f.Fuzz(func(t *testing.T, text string) {
		version := parseVersion(text)
		assert.Contains(t, text, version)
		assert.Equal(t, version, parseVersion(version))
	})
}
