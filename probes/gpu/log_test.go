package gpu

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/gpu/nvreport"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/pci"
	"nodefit.io/nodefit/probes/probetest"
)

const (
	xid        = "NVRM: Xid (PCI:0000:18:00): "
	sxid       = "nvidia-nvswitch2: SXid (PCI:0000:18:00.0): "
	amdgpu     = "amdgpu 0000:18:00.0: amdgpu: "
	uuidLine   = "NVRM: GPU at PCI:0000:18:00: " + uuid0
	doubleBit  = xid + "48, pid=811, name=train, An uncorrectable double bit error (DBE) has been detected"
	askedReset = xid + "154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)"
	registers  = " XC0 i0 Link 04 (0x0001 0x0002)"
)

// lines are about gpu0. An empty reason means that nothing is found.
var lines = []struct{ text, reason string }{
	{"NVRM: Xid (0000:18:00): 13, Graphics Exception: ESR 0x404490=0x80000001", "ApplicationXid"},
	{xid + "31, pid=77, name=a:b (c), channel 0x00000002, intr 00000000. MMU Fault", "ApplicationXid"},
	{xid + "45, pid=77, name=train, channel 0x00000004 caused by previous Xid 79", "ApplicationXid"},
	{xid + "109, pid=77, name=train, Ch 00000008, errorString CTX SWITCH TIMEOUT", "ApplicationXid"},
	{"NVRM: Xid (PCI:0000:18:00 GPU-I:05): 94, pid=77, Contained: SM (0x1). RST: No, D-RST: No", "ApplicationXid"},
	{"NVRM: Xid (PCI:0000:18:00 GPU-I:05 GPU-CI:01): 95, pid=77, Uncontained: LTC TAG. RST: Yes", "XidNeedsReset"},
	{doubleBit, "XidNeedsReset"},
	{xid + "63, Row Remapper: New row marked for remapping", "DriverNotice"},
	{xid + "64, Row Remapper Error", "XidNeedsService"},
	{xid + "74, NVLink: failed to train link 2 to remote PCI:0000:05:00", "XidNeedsReset"},
	{xid + "79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus.", "GPULost"},
	{xid + "149, NETIR_LINK_EVT Fatal  " + registers, "XidNeedsReset"},
	{xid + "145, pid=77, name=train, RLW_REMAP Nonfatal" + registers, "DriverNotice"},
	{xid + "149, NETIR_LINK_EVT Fatal   XC0 i0 Link 00 (0x026001c6 0x00000000)", "DriverNotice"},
	{xid + "149, NETIR_LINK_DOWN Fatal XC0 i0 Link 17 (0x02800011 0x00000000)", "DriverNotice"},
	{xid + "149, NETIR_LINK_DOWN Fatal XC0 i0 Link 17 (0x02a00011 0x02600011)", "XidNeedsReset"},
	{xid + "149, NETIR_MFDE_EVENT Fatal XC0 i0 Link 00 (0x02600014 0x00000001)", "XidNeedsReset"},
	{xid + "173, C2C link failure", "GPUNeedsReset"},
	{xid + "175, Timeout after 45s of waiting for RPC response from GPU0 GSP!", "GPUNeedsReset"},
	{xid + "176, PCIe correctable error", "DriverNotice"},
	{"NVRM: Rate limiting GSP RPC error prints for GPU at PCI:0000:18:00 (printing 1 of every 30).  The GPU likely needs to be reset.", "GPUNeedsReset"},
	{xid + "151, Key rotation failed", "XidNeedsReboot"},
	{askedReset, "RecoveryRequested"},
	{xid + "154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x2 (Node Reboot Required)", "RecoveryRequested"},
	{xid + "154, GPU recovery action changed from 0x0 (None) to 0x3 (Drain P2P)", "XidWarning"},
	{xid + "154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)", "DriverNotice"},
	{xid + "790, Fatal" + registers, "DriverNotice"},
	{"NVRM: GPU 0000:18:00.0: GPU has fallen off the bus.", "GPULost"},
	{"NVRM: GPU at 0000:18:00.0 has fallen off the bus.", "GPULost"},
	{"NVRM: The NVIDIA GPU 0000:18:00.0\nNVRM: (PCI ID: 10de:2330) installed in this system has\nNVRM: fallen off the bus and is not responding to commands.", "GPULost"},
	{"NVRM: The NVIDIA GPU 0000:18:00.0 (PCI ID: 10de:1db4)\nNVRM: installed in this system is not supported by open", ""},
	{"NVRM: GPU 0000:18:00.0: RmInitAdapter failed! (0x62:0x65:1860)", "GPUInitFailed"},
	{"NVRM: GPU 0000:18:00.0: RmInitAdapter failed! (0x24:0x51:1211)", "DriverNotice"},
	{uuidLine, ""},
	{"NVRM: loading NVIDIA UNIX x86_64 Kernel Module  570.211.01", ""},
	{sxid + "24007, Fatal, Link 12 sourcetrack timeout error (First)", "XidNeedsReset"},
	{sxid + "23004, Fatal, ingress packet invalid dst, instance=1, chiplet=0", "XidNeedsReboot"},
	{sxid + "23004, Severity 1 Engine instance 12 Sub-engine instance 00", ""},
	{sxid + "23004, Data {0x00000001, 0x00000000}", ""},
	{sxid + "20009, Non-fatal, Link 03 RX Short Error Rate", "DriverNotice"},
	{sxid + "99001, Fatal, Link 03 something new", "DriverNotice"},
	{amdgpu + "GPU reset(3) failed", "GPUResetFailed"},
	{"amdgpu 0000:18:00.0: GPU reset end with ret = -110", "GPUResetFailed"},
	{amdgpu + "GPU reset end with ret = 0", ""},
	{amdgpu + "GPU reset(3) succeeded!", "DriverNotice"},
	{amdgpu + "Fatal error during GPU init", "GPUInitFailed"},
	{amdgpu + "device lost from bus!", "GPULost"},
	{amdgpu + "uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!", "UncorrectableGPUError"},
	{"amdgpu 0000:18:00.0: {7}uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!", "UncorrectableGPUError"},
	{amdgpu + "{7} Uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!", "UncorrectableGPUError"},
	{amdgpu + "{2}socket: 1, die: 0, 3 new uncorrectable hardware errors detected in gfx block", "UncorrectableGPUError"},
	{amdgpu + "socket: 1, die: 0 1 uncorrectable hardware errors detected in umc block", "UncorrectableGPUError"},
	{amdgpu + "{4}poison is consumed by client 10, kick off gpu reset flow", "UncorrectableGPUError"},
	{amdgpu + "socket: 1, die: 0, 3 uncorrectable hardware errors detected in total in gfx block", ""},
	{amdgpu + "RAS poison consumption, fall back to gpu reset flow: client id 10", "UncorrectableGPUError"},
	{amdgpu + "0 uncorrectable hardware errors detected in umc block", ""},
	{amdgpu + "5 correctable hardware errors detected in umc block", ""},
	{amdgpu + "{3}socket: 0, die: 2, 1 new deferred hardware errors detected in umc block", "DeferredGPUError"},
	{amdgpu + "{3}Poison is created", "DeferredGPUError"},
	{amdgpu + "Saved bad pages 128 reaches threshold value 128", "BadPageLimit"},
	{amdgpu + "RAS records:130 exceed threshold:128, GPU will not be initialized. Replace this GPU or increase the threshold", "BadPageLimit"},
	{amdgpu + "RAS records:120 exceeds 90% of threshold:128", "ManyBadPages"},
	{amdgpu + "RAS records:0 exceeds 90% of threshold:0", ""},
	{amdgpu + "WARN: GPU is throttled, expect performance decrease. PPT and HBM.", "OftenSlowed"},
	{amdgpu + "WARN: GPU is throttled, expect performance decrease. PPT.", ""},
	{amdgpu + "[gfxhub0] no-retry page fault (src_id:0 ring:24 vmid:8 pasid:32769)", ""},
	{"train[77]: segfault in " + xid + "79, GPU has fallen off the bus.", ""},
}

// read returns "Reason subject" for what the lines raise, a day after boot.
func read(env probes.Env, config Config, texts ...string) (found []string) {
	p := New(env, config).(probes.LogReader)
	for _, text := range texts {
		for _, f := range p.ReadLog(host.Record{At: 24 * time.Hour, Text: text}) {
			found = append(found, f.Reason.Name+" "+f.Subject)
		}
	}
	return found
}

func TestLogLines(t *testing.T) {
	env := probetest.New(t, nil).Env()
	for _, line := range lines {
		var want []string
		if line.reason != "" {
			want = []string{line.reason + " " + gpu0}
		}
		assert.Equal(t, want, read(env, Config{LinkGrace: time.Hour}, line.text), line.text)
		assert.Equal(t, want, read(env, Config{}, strings.Split(line.text, "\n")...), "a record a line: %s", line.text)
	}
}

func TestAProcessNameCannotForgeAFault(t *testing.T) {
	env := probetest.New(t, nil).Env()
	const maxName = 15
	pieces := []string{
		", ", " ", "\n", "): 79, ", "Fatal", " Fatal XC0 i0 ", "Link", "NVRM: ", "Xid (", "to 0x1 (", "fallen off the ", "bus",
	}
	forms := []string{
		xid + "31, pid=77, name=%s, MMU Fault",
		xid + "145, pid=77, name=%s, RLW_REMAP Nonfatal" + registers,
		xid + "154, pid=77, name=%s, GPU recovery action changed from 0x3 (Drain P2P) to 0x0 (None)",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var name string
		for len(name) < maxName {
			name += pieces[random.IntN(len(pieces))]
		}
		for _, form := range forms {
			text := fmt.Sprintf(form, name[:maxName])
			require.Equal(t, read(env, Config{}, fmt.Sprintf(form, "train")), read(env, Config{}, text), text)
		}
	}
}

func TestAWorkloadCannotForgeAFault(t *testing.T) {
	env := probetest.New(t, nil).Env()
	for _, line := range lines {
		assert.Empty(t, read(env, Config{}, probetest.Forgeries(line.text)...), line.text)
	}
}

func TestAnAMDGPUThatIsForAScreenIsNoFault(t *testing.T) {
	const noFirmware, noReset = amdgpu + "Fatal error during GPU init", amdgpu + "GPU reset(1) failed"
	for name, tt := range map[string]struct {
		files  probetest.Files
		line   string
		status nodeapi.Status
	}{
		"a CPU's own graphics":              {device(gpu0, pci.VendorAMD, pci.ClassVGA, "amdgpu").With(device("0000:18:00.2", vendorAMDCPU, 0x1080, "ccp")), noReset, probetest.Absent},
		"a desktop card that did not start": {device(gpu0, pci.VendorAMD, pci.ClassVGA, ""), noFirmware, probetest.Absent},
		"a desktop card in use":             {device(gpu0, pci.VendorAMD, pci.ClassVGA, "amdgpu"), noReset, probetest.Fail},
	} {
		n := probetest.New(t, tt.files)
		n.Log(tt.line)
		assert.Equal(t, tt.status, n.Check(newProbe(n)).Status, name)
	}
}

func TestSettingsGiveCodesAnotherClass(t *testing.T) {
	env := probetest.New(t, nil).Env()
	config := Config{Xids: map[int]class{109: reset, 79: ignore, 200: warn}, SXids: map[int]class{20034: info}}
	assert.Equal(t,
		[]string{"XidNeedsReset " + gpu0, "XidWarning " + gpu0, "DriverNotice " + gpu0},
		read(env, config, xid+"109, timeout", xid+"79, gone", "NVRM: GPU 0000:18:00.0: GPU has fallen off the bus.",
			xid+"200, new", sxid+"20034, Fatal, Link 1 LTSSM Fault Up"))

	config.SetDefaults()
	require.NoError(t, config.Validate())
	config.Xids[31] = "fail"
	assert.ErrorContains(t, config.Validate(), `xids.31: "fail" is not a class`)
}

func TestOnlyACodeThatTheConfigMadeFailIsMarked(t *testing.T) {
	p := newProbe(probetest.New(t, nil), func(c *Config) { c.Xids = map[int]class{13: reset, 48: reboot, 31: warn} }).(probes.LogReader)
	for line, want := range map[string]bool{xid + "13, exception": true, doubleBit: false, xid + "31, fault": false, xid + "79, gone": false} {
		findings := p.ReadLog(host.Record{Text: line})
		require.Len(t, findings, 1, line)
		assert.Equal(t, want, findings[0].ByConfig, line)
	}
}

func TestAnXidNamesItsGPUAndIsCounted(t *testing.T) {
	n := probetest.New(t, nil)
	n.Log(uuidLine, xid+"31, fault", xid+"31, fault", xid+"79, gone", "NVRM: GPU 0000:18:00.0: GPU has fallen off the bus.")
	got := n.Check(newProbe(n))
	require.Equal(t, []string{"GPULost " + gpu0}, got.Problems())
	assert.Equal(t, "Xid 79 on GPU "+gpu0+" ("+uuid0+"): GPU has fallen off the bus", got.Findings[0].Message)
	count, _ := got.Reading("gpu_xids_total", gpu0, "31")
	assert.EqualValues(t, 2, count)
}

func TestOnlyAProvenResetRepairsAnXid(t *testing.T) {
	// A step is a line of the log, or one of these answers from NVML.
	const (
		fine       = "needs no action"
		stale      = "needed no action a while ago"
		wantsReset = "needs a reset"
		silent     = "does not know recovery actions"
		drained    = "needs peer traffic drained"
	)
	for name, tt := range map[string]struct {
		steps    []string
		repaired bool
	}{
		"the driver never asked for a reset":      {[]string{fine, doubleBit, fine, fine}, false},
		"the driver notices late":                 {[]string{doubleBit, fine, wantsReset}, false},
		"NVML shows the request, then none":       {[]string{doubleBit, wantsReset, fine}, true},
		"the log shows the request":               {[]string{doubleBit, askedReset, fine}, true},
		"the answer is older than the request":    {[]string{doubleBit, askedReset, stale}, false},
		"an old driver":                           {[]string{doubleBit, askedReset, silent}, false},
		"a request short of a reset":              {[]string{doubleBit, drained, fine}, false},
		"more Xids before the reset":              {[]string{uuidLine, askedReset, doubleBit, doubleBit, fine}, true},
		"a new fault after a repair":              {[]string{doubleBit, wantsReset, fine, doubleBit, fine}, false},
		"a new fault after an unseen reset":       {[]string{doubleBit, askedReset, uuidLine, doubleBit, fine}, false},
		"a workload's error after the reset":      {[]string{doubleBit, askedReset, uuidLine, xid + "31, fault", fine}, true},
		"a fault that needs service":              {[]string{xid + "64, remap failed", wantsReset, fine}, false},
		"initialisation works at a later attempt": {[]string{"NVRM: GPU 0000:18:00.0: RmInitAdapter failed! (0x61:0x56:1)", silent}, true},
		"initialisation worked only before":       {[]string{"NVRM: GPU 0000:18:00.0: RmInitAdapter failed! (0x61:0x56:1)", stale}, false},
	} {
		play := func(t *testing.T, restarts bool) {
			actions := map[string]*nvreport.Action{
				fine: new(nvreport.NoAction), stale: new(nvreport.NoAction), wantsReset: new(nvreport.Reset),
				silent: nil, drained: new(nvreport.DrainPeers),
			}
			n := healthyNode(t)
			p := newProbe(n)
			var got probetest.Outcome
			for _, step := range tt.steps {
				n.Advance(time.Minute)
				if restarts {
					n.Restart()
					p = newProbe(n)
				}
				action, isAnswer := actions[step]
				if !isAnswer {
					n.Log(step)
					n.Remove("answers")
				} else {
					began := n.Env().Host.Uptime()
					if step == stale {
						began -= time.Hour
					}
					n.Write(nvmlAnswer(t, func(a *answer) { a.Uptime, a.GPUs[0].Recovery = began.Seconds(), action }))
				}
				got = n.Check(p)
			}
			assert.Equal(t, tt.repaired, got.Status == probetest.OK, got.Problems())
		}
		t.Run(name, func(t *testing.T) { play(t, false) })
		t.Run(name+", with the agent restarted before each step", func(t *testing.T) { play(t, true) })
	}
}

func TestNoCodeIsInTheXidTableTwice(t *testing.T) {
	seen := map[int]bool{}
	for _, e := range xids {
		for _, s := range e.codes {
			for code := s.first; code <= s.last; code++ {
				assert.False(t, seen[code], "Xid %d", code)
				seen[code] = true
			}
		}
	}
}

func FuzzReadLog(f *testing.F) {
	for _, line := range lines {
		f.Add(line.text)
	}
	env := probetest.New(f, nil).Env()
	f.Fuzz(func(t *testing.T, text string) {
		for _, found := range New(env, Config{}).(probes.LogReader).ReadLog(host.Record{Text: text}) {
			assert.True(t, slices.Contains(Reasons, found.Reason))
			assert.NotEqual(t, probes.ByRecovery, found.Reason.Clears)
			assert.Regexp(t, `^[0-9a-f:]{10,14}\.0$`, found.Subject)
		}
	})
}

func BenchmarkReadLog(b *testing.B) {
	for name, text := range map[string]string{"other": "IPv6: ADDRCONF(NETDEV_CHANGE): veth1: link becomes ready", "xid": lines[1].text} {
		b.Run(name, func(b *testing.B) {
			p := New(probes.Env{}, Config{}).(probes.LogReader)
			for b.Loop() {
				p.ReadLog(host.Record{Text: text})
			}
		})
	}
}
