package pcie

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/pci"
	"nodefit.io/nodefit/probes/probetest"
)

var logs = map[string]struct {
	records []string
	want    []report
}{
	"one corrected error counts once": {[]string{
		"pcieport 0000:3a:00.0: AER: Correctable error message received from 0000:3b:00.0",
		"nvidia 0000:3b:00.0: PCIe Bus Error: severity=Correctable, type=Data Link Layer, (Receiver ID)",
		"nvidia 0000:3b:00.0:    [ 6] BadTLP",
	}, []report{{correctable, "0000:3b:00.0"}}},
	"several devices in one interrupt": {[]string{
		"pcieport 0000:3a:00.0: AER: Multiple Corrected error received: 0000:3b:00.0",
		"ice 0000:3b:00.0: AER: PCIe Bus Error: severity=Corrected, type=Physical Layer, (Receiver ID)",
		"ice 0000:3b:00.1: AER: PCIe Bus Error: severity=Corrected, type=Physical Layer, (Receiver ID)",
	}, []report{{correctable, "0000:3b:00.0"}, {correctable, "0000:3b:00.1"}}},
	"a CXL device": {[]string{
		"cxl_pci 0000:3b:00.0: CXL Bus Error: severity=Uncorrectable (Non-Fatal), type=Transaction Layer, (Receiver ID)",
	}, []report{{nonFatal, "0000:3b:00.0"}}},
	"the old form with an id": {[]string{
		"pcieport 0001:00:03.0: AER: Uncorrected (Fatal) error received: id=041a",
	}, []report{{fatal, "0001:04:03.2"}}},
	"non-fatal is neither fatal nor correctable": {[]string{
		"nvme 10000:01:00.0: PCIe Bus Error: severity=Uncorrectable (Non-Fatal), type=Transaction Layer, (Requester ID)",
		"pcieport 10000:00:02.0: AER: device recovery failed",
	}, []report{{nonFatal, "10000:01:00.0"}, {unrecovered, "10000:00:02.0"}}},
	"containment": {[]string{
		"pcieport 0000:20:01.0: DPC: containment event, status:0x1f01 source:0x0000",
		"pcieport 0000:20:01.0: DPC: ERR_FATAL detected",
		"pcieport 0000:20:02.0: DPC: containment event, status:0x000d, ERR_FATAL received from 0000:22:00.0",
		"dpc 0000:20:03.0:pcie010: DPC containment event, status:0x1f09 source:0x0000",
	}, []report{{contained, "0000:20:01.0"}, {fatal, "0000:20:01.0"}, {fatal, "0000:22:00.0"}, {contained, "0000:20:03.0"}}},
	"firmware first, by each section's severity": {[]string{
		"{4}[Hardware Error]: event severity: recoverable",
		"{4}[Hardware Error]:  Error 0, type: corrected",
		"{4}[Hardware Error]:   section_type: PCIe error",
		"{4}[Hardware Error]:   device_id: 0000:c1:00.0",
		"{4}[Hardware Error]:   vendor_id: 0x15b3, device_id: 0x101b",
		"{4}[Hardware Error]:  Error 1, type: recoverable",
		"{4}[Hardware Error]:   section_type: PCIe error",
		"{4}[Hardware Error]:   device_id: 0000:c2:00.0",
		"{4}[Hardware Error]:  Error 2, type: fatal",
		"{4}[Hardware Error]:   section_type: memory error",
		"{4}[Hardware Error]:   device_id: 0000:c3:00.0",
	}, []report{{correctable, "0000:c1:00.0"}, {nonFatal, "0000:c2:00.0"}}},
	"firmware's record of the boot before": {[]string{
		"[Hardware Error]:  Error 0, type: fatal",
		"[Hardware Error]:   section_type: PCIe error",
		"[Hardware Error]:   device_id: 0000:c1:00.0",
	}, nil},
	"boot and recovery": {[]string{
		"pcieport 0000:00:01.1: AER: enabled with IRQ 26",
		"pcieport 0000:00:01.1: DPC: error containment capabilities: Int Msg #0, RPExt+ PoisonedTLP+ SwTrigger+",
		"pcieport 0000:00:01.1: AER: device recovery successful",
	}, nil},
}

func TestLogEvidence(t *testing.T) {
	for name, tc := range logs {
		var l logReader
		var got []report
		for _, text := range tc.records {
			if r, ok := l.read(text); ok {
				got = append(got, r)
			}
		}
		assert.Equal(t, tc.want, got, name)
	}
}

func TestAWorkloadCannotForgeAFault(t *testing.T) {
	for _, tc := range logs {
		for _, text := range tc.records {
			for _, forged := range probetest.Forgeries(text) {
				l := logReader{section: fatal, aboutPCIe: true}
				_, found := l.read(forged)
				require.False(t, found, forged)
			}
		}
	}
}

func FuzzReadLog(f *testing.F) {
	for _, tc := range logs {
		for _, text := range tc.records {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		// In the midst of a firmware report, where the most can match.
		primed := func() *probe { return &probe{log: logReader{section: fatal, aboutPCIe: true}} }
		for _, finding := range primed().ReadLog(host.Record{Text: text}) {
			require.True(t, pci.IsAddress(finding.Subject), finding.Subject)
		}
		// A workload names its process and its program.
		cut := min(len(text), 15)
		require.Empty(t, primed().ReadLog(host.Record{Text: text[:cut] + "[7]: segfault at 0 ip 0 sp 0 error 4 in " + text[cut:]}))
	})
}

func BenchmarkReadLog(b *testing.B) {
	r := New(probetest.New(b, nil).Env(), defaults()).(probes.LogReader)
	b.ReportAllocs()
	for b.Loop() {
		r.ReadLog(host.Record{Text: "cni0: port 7(veth1b2c) entered forwarding state"})
	}
}
