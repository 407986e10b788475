package gpu

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/probes/host"
)

// assertFindings compares "severity Reason subject: message" with patterns.
func assertFindings(t *testing.T, findings []testreport.Finding, want ...string) {
	t.Helper()
	var got []string
	for _, f := range findings {
		got = append(got, fmt.Sprintf("%s %s %s: %s", f.Severity, f.Reason, f.Subject, f.Message))
	}
	require.Len(t, got, len(want))
	for i := range want {
		assert.Regexp(t, "^"+want[i], got[i])
	}
}

func figuresFor(test testreport.Test, address string) map[string]testreport.Figure {
	figures := map[string]testreport.Figure{}
	for _, f := range test.Figures {
		if f.Subject == address {
			figures[f.Name] = f
		}
	}
	return figures
}

func TestSoundGPUsPassWithTheirFigures(t *testing.T) {
	t.Parallel()
	// GPU 1 is fast enough to be given several rounds at each launch, and is a model of its own.
	b := newBoard(t, 3, "1.sms 2\n1.tensorPercent 600\n1.fmaPercent 700")
	test := b.run(b.options())
	assertFindings(t, test.Findings)
	assert.Equal(t, nodeapi.OK, test.Status)
	assert.Len(t, test.Figures, 3*6)

	const model = "NVIDIA H100 80GB HBM3, 2 SMs, 0 GiB, "
	for _, want := range []testreport.Figure{
		{Name: "gpu-memory-bandwidth", Value: 2000, Unit: "GB/s", Model: model + "ECC, 700 W"},
		{Name: "gpu-fp32-rate", Value: 350e-6, Unit: "TFLOP/s", Model: model + "700 W"},
		{Name: "gpu-tensor-rate", Value: 600e-6, Unit: "TFLOP/s", Model: model + "700 W"},
		{Name: "gpu-copy-from-host", Value: 55, Unit: "GB/s", Model: model + "Rack 9000, x16 32.0 GT/s PCIe"},
		{Name: "gpu-copy-to-host", Value: 52, Unit: "GB/s", Model: model + "Rack 9000, x16 32.0 GT/s PCIe"},
		{Name: "gpu-copy-to-peer", Value: 370, Unit: "GB/s", Model: model + "Rack 9000, rank 0, NVLink"},
	} {
		got := figuresFor(test, gpu1)[want.Name]
		assert.InEpsilon(t, want.Value, got.Value, 0.005, want.Name)
		want.Subject, want.Value = gpu1, got.Value
		want.Part = nodeapi.Part{Kind: "gpu", Model: "NVIDIA H100 80GB HBM3", Serial: "1652923000001", Firmware: "96.00.74.00.01"}
		assert.Equal(t, want, got)
	}
}

func TestEachFaultIsCaughtAndNamed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name     string
		gpus     int
		scenario string
		want     []string
	}{
		{"a bit that is stuck on", 2, "1.stuckOn 0x10", []string{"fail DataCorrupted " + gpu1 + ": memory patterns: 1 wrong .* bits 0x00000010"}},
		{"a bit that is stuck off", 1, "stuckOff 0x02", []string{"fail DataCorrupted " + gpu0 + ": memory patterns: 1 wrong .* bits 0x00000002"}},
		{"a wrong core", 1, "sms 3\nwrongFMA 1", []string{"fail WrongResult " + gpu0 + ": FP32 matrix products: 32 wrong, all on SM 1$"}},
		{"a wrong tensor core", 1, "sms 3\nwrongMMA 2", []string{"fail WrongResult " + gpu0 + ": tensor-core matrix products: 32 wrong, all on SM 2$"}},
		{"wrong copies with the host", 2, "0.flipFromHost 1\n1.flipToHost 0x80", []string{
			"fail DataCorrupted " + gpu0 + ": copies from the host: 1 wrong .* 0x01000000",
			"fail DataCorrupted " + gpu1 + ": copies to the host: 1 wrong .* 0x80000000",
		}},
		{"a GPU that receives wrongly", 3, "2.flipFromPeer 1", []string{"fail PeerCopyCorrupted " + gpu2 + ": copies between " + gpu2 + " and " + gpu0 + ", " + gpu1 + ": 2 wrong"}},
		{"wrong copies everywhere", 2, "flipFromPeer 1", []string{"fail PeerCopyCorrupted " + gpu0, "fail PeerCopyCorrupted " + gpu1}},

		{"slow GPUs", 3, "1.tensorPercent 50\n2.memoryPercent 80", []string{
			"warn SlowPart " + gpu2 + ": memory patterns ran at 160. GB/s .* 80% of the 200. GB/s",
			"fail SlowPart " + gpu1 + ": tensor-core matrix products .* 50% of",
		}},
		{"a GPU that is slow only once", 3, "1.slowOnce 1", nil},
		{"a slow link to the host", 3, "2.toHostPercent 50", []string{"fail SlowLink " + gpu2 + ": copies to the host ran at 26 GB/s .* 50% of the 52"}},
		{"a GPU with slow NVLinks", 4, "toPeer3Percent 33", []string{"fail SlowLink " + gpu3 + ": copies from all other GPUs ran at 122.* 33% of the 370"}},
		{"one slow pair", 3, "2.toPeer1Percent 50", []string{"fail SlowLink " + gpu2 + ": copies from " + gpu2 + " to " + gpu1 + " ran at 185"}},
		{"a slow pair on PCIe", 3, "nvlink 0\n2.toPeer1Percent 50", []string{"warn SlowLink " + gpu2}},

		{"an ECC error", 2, "1.cuEventSynchronize 214", []string{"fail ErrorUnderLoad " + gpu1 + `: memory patterns: cuEventSynchronize: CUDA_ERROR_ECC_UNCORRECTABLE \(214\)`}},
		{"a contained error on opening", 1, "cuDevicePrimaryCtxRetain 226", []string{"fail ErrorUnderLoad " + gpu0 + ": cuDevicePrimaryCtxRetain: .*226"}},
		{"an NVLink error", 2, "1.cuMemcpyPeerAsync 220", []string{"fail ErrorUnderLoad " + gpu1 + ": copies from " + gpu1 + " to " + gpu0 + ": .*220"}},

		{"a fabric that is not ready", 1, "cuInit 802", []string{"info CouldNotTest " + gpu0 + ": cuInit: .*802"}},
		{"an error of the compiler", 1, "cuModuleLoadData 222", []string{"info CouldNotTest " + gpu0 + ": cuModuleLoadData: .*222"}},
		{"an error that may be the kernel's own", 1, "cuEventSynchronize 700", []string{"info CouldNotTest " + gpu0 + ": memory patterns: .*700"}},
		{"kernels that do nothing", 1, "skipKernels 1", []string{"info CouldNotTest " + gpu0 + ": .*wrong on purpose"}},
		{"a GPU that CUDA does not show", 2, "1.cuDeviceGetByPCIBusId 101", []string{"info CouldNotTest " + gpu1 + ": CUDA does not show"}},
		{"a GPU in the host's memory", 1, "integrated 1", []string{"info CouldNotTest " + gpu0 + ": the GPU has no memory of its own"}},
		{"half of the memory cannot be had", 1, "allocatablePercent 50", []string{"info CouldNotTest " + gpu0 + ": cuMemAlloc"}},
		{"a little of the memory cannot be had", 1, "allocatablePercent 85", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			b := newBoard(t, c.gpus, c.scenario)
			test := b.run(b.options())
			assertFindings(t, test.Findings, c.want...)
			for _, f := range test.Findings {
				assert.Equal(t, "165292300000"+fmt.Sprint(slices.Index([]string{gpu0, gpu1, gpu2, gpu3}, f.Subject)), f.Part.Serial)
			}
		})
	}
}

func TestFailuresOnlyWarnUnlessStrict(t *testing.T) {
	t.Parallel()
	b := newBoard(t, 1, "wrongMMA 0")
	o := b.options()
	assert.Equal(t, nodeapi.Fail, b.run(o).Status)

	o.Strict = false
	test := b.run(o)
	assert.Equal(t, nodeapi.Warn, test.Status)
	assertFindings(t, test.Findings, "warn WrongResult "+gpu0)
	assert.True(t, figuresFor(test, gpu0)["gpu-fp32-rate"].WarnOnly)
}

func TestWhatTheHardwareLacksHasNoFigure(t *testing.T) {
	t.Parallel()
	b := newBoard(t, 2, "major 6\n1.peerAccess 0")
	test := b.run(b.options())
	assertFindings(t, test.Findings)
	assert.ElementsMatch(t, []string{"gpu-memory-bandwidth", "gpu-fp32-rate", "gpu-copy-from-host", "gpu-copy-to-host"},
		slices.Collect(maps.Keys(figuresFor(test, gpu0))))
}

func TestOtherGPUsAreStillTestedAfterAHangOrACrash(t *testing.T) {
	t.Parallel()
	for scenario, want := range map[string]string{
		"0.cuEventSynchronize -1":       "fail ErrorUnderLoad " + gpu0 + ": memory patterns: no answer for 4s",
		"0.cuMemcpyDtoHAsync_v2 -1":     "fail ErrorUnderLoad " + gpu0 + ": copies to the host: no answer",
		"0.cuDevicePrimaryCtxRetain -1": "info CouldNotTest " + gpu0 + ": no answer",
		"0.cuMemcpyDtoHAsync_v2 -2":     "info CouldNotTest " + gpu0 + ": copies to the host: nodefit-cuda ended early: .*SIGSEGV",
	} {
		t.Run(scenario, func(t *testing.T) {
			t.Parallel()
			b := newBoard(t, 3, scenario)
			o := b.options()
			o.patience = 4 * time.Second
			test := b.run(o)
			assertFindings(t, test.Findings, want)
			assert.Len(t, figuresFor(test, gpu1), 6)
			assert.Len(t, figuresFor(test, gpu2), 6)
			if strings.Contains(scenario, "DtoH") {
				assert.Contains(t, figuresFor(test, gpu0), "gpu-copy-from-host", "the same child measured this first")
			}
			assertChildrenHaveGone(t, b)
		})
	}
}

func assertChildrenHaveGone(t *testing.T, b board) {
	t.Helper()
	for _, pids := range b.contexts() {
		for _, pid := range pids {
			assert.Eventually(t, func() bool { return syscall.Kill(pid, 0) != nil }, time.Minute, 10*time.Millisecond)
		}
	}
}

func TestAnInterruptedTestEndsItsChildrenAndBlamesNothing(t *testing.T) {
	t.Parallel()
	b := newBoard(t, 2, "")
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan testreport.Test, 1)
	o, h := b.options(), b.host()
	go func() { done <- o.Run(ctx, h, time.Hour) }()
	require.Eventually(t, func() bool { return len(b.contexts()) == 2 }, time.Minute, 10*time.Millisecond)
	cancel()
	test := <-done
	assertFindings(t, test.Findings, "info CouldNotTest "+gpu0+": .*interrupted", "info CouldNotTest "+gpu1+": .*interrupted")
	assert.Equal(t, nodeapi.Unknown, test.Status)
	assertChildrenHaveGone(t, b)
}

func TestTheLoadLastsItsShareOfTheDuration(t *testing.T) {
	t.Parallel()
	b := newBoard(t, 1, "")
	began := time.Now()
	assert.Equal(t, nodeapi.OK, b.options().Run(t.Context(), b.host(), 2*time.Second).Status)
	assert.Greater(t, time.Since(began), 1200*time.Millisecond)
}

func TestAGPUInUseIsNeverOpened(t *testing.T) {
	t.Parallel()
	b := newBoard(t, 4, "0.processes 2\n1.workloadMiB 900\n2.mig 1")
	test := b.run(b.options())
	assertFindings(t, test.Findings,
		"info CouldNotTest "+gpu0+`: the GPU is in use \(processes: 2,`,
		"info CouldNotTest "+gpu1+": the GPU is in use .* 900 MiB",
		"info CouldNotTest "+gpu2+": the GPU is in MIG mode")
	assert.Equal(t, nodeapi.Unknown, test.Status)
	assert.Equal(t, []int{3}, slices.Collect(maps.Keys(b.contexts())))
}

func TestWithoutNVMLTheChildTellsThatAGPUIsInUse(t *testing.T) {
	t.Parallel()
	b := newBoard(t, 3, "1.workloadMiB 9000\n2.mig 1")
	b.remove(libDir + nvmlLibrary + version)
	test := b.run(b.options())
	assertFindings(t, test.Findings, "info CouldNotTest "+gpu1+": the GPU is in use: 9000 MiB", "info CouldNotTest "+gpu2+": the GPU is in MIG mode")
	assert.Equal(t, nodeapi.Part{Kind: "gpu", Model: "NVIDIA H100 80GB HBM3"}, figuresFor(test, gpu0)["gpu-fp32-rate"].Part)
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(board, *Options){
		"libcuda.so.1 is not installed":         func(b board, _ *Options) { b.remove(libDir + cudaLibrary + version) },
		"file too short":                        func(b board, _ *Options) { b.write(libDir+cudaLibrary+version, "text") },
		`cuModuleLoadData: .*\(221\)`:           func(b board, _ *Options) { b.remove(libDir + compilerLibrary + version) },
		"/dev/nvidiactl is missing":             func(b board, _ *Options) { b.remove("run/nvidia/driver/dev/nvidiactl") },
		"the kernel module is version 580.1.02": func(b board, _ *Options) { b.write("sys/module/nvidia/version", "580.1.02") },
		"needs 384 MiB .* only 100 MiB":         func(_ board, o *Options) { o.MemoryBytes = 100 << 20 },
	} {
		b := newBoard(t, 1, "")
		o := b.options()
		change(b, &o)
		assertFindings(t, b.run(o).Findings, "info CouldNotTest "+gpu0+": .*"+want)
	}
}

func TestOnlyGPUsThatAreMeantForWorkCount(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ address, vendor, class, driver, want string }{
		"a BMC's graphics":         {gpu0, "0x1a03", "0x030000", "ast", ""},
		"a CPU's graphics":         {"0000:00:02.0", "0x8086", "0x030000", "i915", ""},
		"a card for a screen":      {gpu0, "0x10de", "0x030000", "nouveau", ""},
		"AMD's":                    {gpu0, "0x1002", "0x120000", "amdgpu", "only NVIDIA's GPUs"},
		"one with no driver":       {gpu0, "0x10de", "0x030200", "", "the GPU has no driver"},
		"one for virtual machines": {gpu0, "0x10de", "0x030200", "vfio-pci", "the GPU is bound to vfio-pci"},
	} {
		b := emptyBoard(t)
		b.plug(c.address, c.vendor, c.class, c.driver)
		test := Options{}.Run(t.Context(), b.host(), 0)
		if c.want == "" {
			assert.Equal(t, testreport.Test{Name: "gpu", Status: nodeapi.Absent}, test, name)
		} else {
			assertFindings(t, test.Findings, "info CouldNotTest "+gpu0+": "+c.want)
		}
	}
}

func TestAReplayedHostIsNotTested(t *testing.T) {
	t.Parallel()
	b := newBoard(t, 1, "")
	b.write("proc/uptime", "100.0 100.0")
	h, err := host.Replay(b.dir)
	require.NoError(t, err)
	assertFindings(t, b.options().Run(t.Context(), h, 0).Findings, "info CouldNotTest "+gpu0+": a replayed host")
}

func TestAContainerNeedNotTestTheGPUsThatItWasNotGiven(t *testing.T) {
	container := newBoard(t, 1, "1.cuDeviceGetByPCIBusId 101")
	node := emptyBoard(t) // whose driver is not in any known place
	node.plug(gpu0, "0x10de", "0x030200", "nvidia")
	node.plug(gpu1, "0x10de", "0x030200", "nvidia")
	o := Options{ownRoot: container.dir}
	assertFindings(t, node.run(o).Findings, "info CouldNotTest "+gpu1+": CUDA does not show")

	t.Setenv("NVIDIA_VISIBLE_DEVICES", "0")
	test := node.run(o)
	assertFindings(t, test.Findings, "info GPUOutsideContainer "+gpu1)
	assert.Equal(t, nodeapi.OK, test.Status)

	t.Setenv(visibleDevices, "") // hides the one that it was given too
	assertFindings(t, node.run(o).Findings, "info CouldNotTest "+gpu0, "info CouldNotTest "+gpu1)
}

func TestAHostLinkIsComparedOnlyWithThoseThatShouldEqualIt(t *testing.T) {
	t.Parallel()
	b := newBoard(t, 4, "2.toHostPercent 50")
	b.write(deviceDir(gpu2)+"/../max_link_width", "8")
	b.write("sys/devices/system/node/node0/cpulist", "")
	b.write("sys/devices/system/node/node1000/cpulist", "")
	b.write(deviceDir(gpu3)+"/numa_node", "1000") // which the real kernel will refuse
	test := b.run(b.options())
	assertFindings(t, test.Findings)
	figure := figuresFor(test, gpu3)["gpu-copy-to-host"]
	assert.Contains(t, figure.Model, "any NUMA node")
	assert.True(t, figure.WarnOnly)
}

func TestAHostLinkOnlyWarnsIfTheGPUsNUMANodeIsUnknown(t *testing.T) {
	t.Parallel()
	b := newBoard(t, 4, "3.toHostPercent 50")
	b.write("sys/devices/system/node/node0/cpulist", "")
	b.write("sys/devices/system/node/node1/cpulist", "")
	for _, address := range []string{gpu0, gpu1, gpu2, gpu3} {
		b.write(deviceDir(address)+"/numa_node", "-1")
	}
	assertFindings(t, b.run(b.options()).Findings, "warn SlowLink "+gpu3)
}
