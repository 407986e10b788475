package gpu

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/gpu/nvreport"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

const resetRequired = "NVRM: nvAssertOkFailedNoLog: Assertion failed: Reset required [NV_ERR_RESET_REQUIRED] (0x00000062) returned from status @ kernel_fifo.c:120"

func TestLinesThatNameNoGPU(t *testing.T) {
	env := probetest.New(t, nil).Env()
	for line, reason := range map[string]string{
		resetRequired: "GPUNeedsReset",
		strings.Replace(resetRequired, "NVRM:", "NVRM", 1):                                                                                          "GPUNeedsReset",
		"NVRM: knvlinkDiscoverPostRxDetLinks_GH100: Getting peer0's postRxDetLinkMask failed!":                                                      "NVLinkDiscoveryFailed",
		"NVRM: GPU3 nvCheckOkFailedNoLog: Check failed: Reset required [NV_ERR_RESET_REQUIRED] (0x00000062) returned from f(pGpu) @ a.c:1":          "GPUNeedsReset",
		"NVRM: GPU0 nvAssertFailedNoLog: Assertion failed: GPU marked for reset @ kernel_gsp.c:2607":                                                "GPUNeedsReset",
		"NVRM: rpcRmApiAlloc_GSP: GspRmAlloc failed: hClient=0xc1d00001; hClass=0x0000c86f; paramsStatus=0x00000062; status=0x00000062":             "GPUNeedsReset",
		"NVRM: _kgspBootGspRm: (the GPU is likely in a bad state and may need to be reset)":                                                         "GPUNeedsReset",
		"NVRM: nvGpuOpsReportFatalError: uvm encountered global fatal error 0x60, requiring os reboot to recover.":                                  "DriverNeedsReboot",
		"NVRM: rpcRmApiAlloc_GSP: GspRmAlloc failed: hClient=0x00000062; paramsStatus=0x00000051; status=0x00000051":                                "",
		"NVRM: nvCheckOkFailedNoLog: Check failed: Out of memory [NV_ERR_NO_MEMORY] (0x00000051) returned from f(pMemDesc) @ mem_desc.c:1359":       "",
		"NVRM: nvAssertFailedNoLog: Assertion failed: (status == NV_OK) || (status == NV_ERR_GPU_IN_FULLCHIP_RESET) @ rs_client.c:844":              "",
		"NVRM: nvAssertOkFailedNoLog: Assertion failed: GPU in full chip reset [NV_ERR_GPU_IN_FULLCHIP_RESET] (0x0000000D) returned from s @ a.c:1": "",
	} {
		var want []string
		if reason != "" {
			want = []string{reason + " driver"}
		}
		assert.Equal(t, want, read(env, Config{}, line), line)
		assert.Empty(t, read(env, Config{}, probetest.Forgeries(line)...), line)
	}
}

func TestALineThatNamesNoGPUGivesWayToAFaultThatDoes(t *testing.T) {
	needsReset := withGPUs(t, changed(hgx(), func(g *nvreport.GPU) { g.Recovery = new(nvreport.Reset) }, 0))
	for name, tt := range map[string]struct {
		events func(*probetest.Agent)
		want   []string
	}{
		"alone":         {func(a *probetest.Agent) { a.Log(resetRequired) }, []string{"GPUNeedsReset driver"}},
		"after an Xid":  {func(a *probetest.Agent) { a.Log(doubleBit, resetRequired) }, []string{"XidNeedsReset " + gpu0}},
		"before an Xid": {func(a *probetest.Agent) { a.Log(resetRequired, doubleBit) }, []string{"XidNeedsReset " + gpu0}},
		"with NVML's word": {func(a *probetest.Agent) {
			a.Log(resetRequired)
			a.Write(needsReset)
		}, []string{"RecoveryRequired " + gpu0}},
		"a day after the driver asked for a reset": {func(a *probetest.Agent) {
			a.Log(askedReset)
			a.Advance(24 * time.Hour)
			a.Log(resetRequired)
		}, []string{"RecoveryRequested " + gpu0}},
		"read again after the reset": {func(a *probetest.Agent) {
			a.Write(needsReset)
			a.Check()
			a.Log(resetRequired)
			a.Check()
			a.Write(withGPUs(t, hgx()))
			a.Check()
			a.Restart()
		}, nil},
		"in a loop of failed starts": {func(a *probetest.Agent) {
			for range 30 {
				a.Advance(time.Minute)
				a.Log(resetRequired, "NVRM: GPU "+gpu0+": RmInitAdapter failed! (0x62:0x40:1860)")
			}
		}, []string{"GPUInitFailed " + gpu0}},
		"days before another fault": {func(a *probetest.Agent) {
			a.Log(resetRequired)
			a.Advance(72 * time.Hour)
			a.Check()
			a.Write(needsReset)
		}, []string{"GPUNeedsReset driver", "RecoveryRequired " + gpu0}},
		"a day after a fault that was acknowledged": {func(a *probetest.Agent) {
			a.Log(doubleBit)
			a.Check()
			a.Ack()
			a.Advance(24 * time.Hour)
			a.Log(resetRequired)
		}, []string{"GPUNeedsReset driver"}},
	} {
		a := probetest.Start(t, Definition, "", withGPUs(t, hgx()))
		tt.events(a)
		a.Check()
		assert.Equal(t, tt.want, a.Check().Problems(), name)
	}
}

func TestWhichFaultsLeaveTheOtherGPUsAtWork(t *testing.T) {
	askedReboot := strings.Replace(askedReset, "0x1 (GPU Reset Required)", "0x2 (Node Reboot Required)", 1)
	for line, want := range map[string]bool{
		doubleBit: true, offTheBus: true, askedReset: true, amdgpu + "device lost from bus!": true,
		askedReboot: false, resetRequired: false, xid + "74, NVLink: fatal error detected on link 3": false,
		xid + "149, NETIR_LINK_EVT Fatal" + registers: false, sxid + "24007, Fatal, Link 12 sourcetrack timeout error": false,
		amdgpu + "uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!": false,
	} {
		found := New(probetest.New(t, nil).Env(), Config{}).(probes.LogReader).ReadLog(host.Record{At: time.Hour, Text: line})
		if assert.Len(t, found, 1, line) {
			assert.Equal(t, want, found[0].Confined, line)
		}
	}
}

func TestTheActionIsTheOneThatTheDriverAsksFor(t *testing.T) {
	for action, want := range map[nvreport.Action]string{nvreport.Reset: "reset", nvreport.DrainAndReset: "reset", nvreport.Reboot: "reboot"} {
		a := probetest.Start(t, Definition, "", withGPUs(t, changed(hgx(), func(g *nvreport.GPU) { g.Recovery = &action }, 0)))
		assert.Equal(t, want, a.Check().Findings[0].Action)
	}
}
