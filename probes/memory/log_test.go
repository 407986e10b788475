package memory

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

func bank(kind, status string) []string {
	return []string{"mce: [Hardware Error]: CPU 6: Machine Check" + kind + ": 0 Bank 9: " + status}
}

func amd(status string) []string {
	return []string{"[Hardware Error]: CPU:0 (19:1:1) MC18_STATUS[Over|-|MiscV|AddrV]: 0x" + status}
}

func ghes(prefix, severity string, lines ...string) []string {
	lines = slices.Concat([]string{"event severity: " + severity, " Error 0, type: " + severity}, lines)
	for i := range lines {
		lines[i] = prefix + "[Hardware Error]: " + lines[i]
	}
	return lines
}

const (
	memorySection = "  section_type: memory error"
	location      = "  DIMM location: P1 DIMM_F1 "
)

var logCases = []struct {
	name  string
	early bool // in the first seconds of the boot
	lines []string
	want  []string
}{
	{name: "drivers loading", lines: []string{
		"EDAC MC: Ver: 3.0.0", "EDAC MC1: Giving out device to module i10nm_edac controller Intel_10nm Socket#0 IMC#1: DEV 0000:7e:0d.0 (INTERRUPT)",
		"mce: CPU12: Core temperature above threshold, cpu clock throttled", "GHES: APEI firmware first mode is enabled by APEI bit.",
	}},
	{name: "a few corrected", lines: []string{"EDAC MC0: 9 CE memory scrubbing error on A1 (channel:0 slot:0)", "EDAC MC0: 0 CE memory read error on A1 (channel:0)"}},
	{name: "many corrected in one line", lines: []string{"EDAC MC0: 32767 CE memory read error on CPU1 DIMM_C1 (channel:2 slot:0)"},
		want: []string{"CorrectedMemoryErrors CPU1 DIMM_C1"}},
	{name: "uncorrected, with no message", lines: []string{"EDAC MC1: 1 UE on mc#1csrow#2channel#0 (csrow:2 channel:0)"},
		want: []string{"UncorrectedMemoryError mc#1csrow#2channel#0"}},
	{name: "uncorrected, on one of two", lines: []string{"EDAC MC1: 1 UE memory read error on A1 or A2 (channel:0)"},
		want: []string{"UncorrectedMemoryError mc1"}},

	{name: "one corrected machine check", lines: bank("", "8c00004000010092")},
	{name: "many", lines: slices.Repeat(bank("", "8c00004000010092"), 10), want: []string{"CorrectedMachineChecks bank 9"}},
	{name: "many without detail", lines: slices.Repeat([]string{"mce: [Hardware Error]: Machine check events logged"}, 10),
		want: []string{"MachineChecksLogged processor"}},
	{name: "Intel's count is not AMD's deferred bit", lines: append(bank("", "cc00100000010092"), "mce: [Hardware Error]: PROCESSOR 0:606a6 TIME 1")},
	{name: "AMD's is", lines: append(bank("", "9c00100000000135"), "mce: [Hardware Error]: PROCESSOR 2:a00f11 TIME 1"),
		want: []string{"UncorrectedMachineCheck bank 9"}},
	{name: "exception", lines: bank(" Exception", "bd80000000100134"), want: []string{"UncorrectedMachineCheck bank 9"}},
	{name: "exception while booting", early: true, lines: bank(" Exception", "bd80000000100134"), want: []string{"UncorrectedMachineCheck bank 9"}},
	{name: "uncorrected, found by polling", lines: bank("", "bc000000000000c1"), want: []string{"UncorrectedMachineCheck bank 9"}},
	{name: "left over", early: true, lines: bank("", "bc000000000000c1"), want: []string{"HardwareErrorBeforeBoot bank 9"}},
	{name: "left over on a CPU that came online late", lines: bank("", "be00000000800400"), want: []string{"HardwareErrorBeforeBoot bank 9"}},
	{name: "early, but after init", early: true, lines: append([]string{"Run /init as init process"}, bank("", "bc000000000000c1")...),
		want: []string{"UncorrectedMachineCheck bank 9"}},
	{name: "bystander of a broadcast", lines: bank("", "a000000000000000")},
	{name: "decoded, corrected", lines: amd("9c2040000000011b")},
	{name: "decoded, deferred", lines: amd("9c2030000000011b"), want: []string{"UncorrectedMachineCheck bank 18"}},
	{name: "decoded, left over", early: true, lines: amd("bea0000000000108"), want: []string{"HardwareErrorBeforeBoot bank 18"}},

	{name: "firmware, nine corrected", lines: slices.Repeat(ghes("{4}", "corrected", memorySection, location), 9)},
	{name: "firmware, many corrected", lines: slices.Repeat(ghes("{4}", "corrected", " fru_text: CorrectedErr", memorySection, location), 10),
		want: []string{"CorrectedMemoryErrors P1 DIMM_F1"}},
	{name: "firmware that names no DIMM", lines: slices.Repeat(ghes("{4}", "corrected", memorySection, "  DIMM location: not present. DMI handle: 0x0"), 10),
		want: []string{"CorrectedMemoryErrors memory"}},
	{name: "firmware, recoverable", lines: ghes("{1}", "recoverable", " fru_text: B5", memorySection, location), want: []string{"UncorrectedMemoryError B5"}},
	{name: "firmware, processor", lines: ghes("{1}", "fatal", "  section_type: ARM processor error"), want: []string{"UncorrectedMachineCheck processor"}},
	{name: "firmware, PCIe beside corrected memory", lines: ghes("{2}", "recoverable", "  section_type: PCIe error", " Error 1, type: corrected", memorySection)},
	{name: "firmware, from the last boot", lines: append([]string{"BERT: Error records from previous boot:"}, ghes("", "fatal", memorySection, location)...),
		want: []string{"HardwareErrorBeforeBoot firmware"}},

	{name: "memory failure", lines: []string{"Memory failure: 0x8f3a1: recovery action for huge page: Failed"}, want: []string{"UncorrectedMemoryError memory"}},
	{name: "failed soft-offlines", lines: []string{
		"Memory failure: 0x8f3a1: unhandlable page.", "Soft offline: 0x8f3a1: page migration failed 1, type 0x2000",
		"soft offline: 0x8f3a1: hugepage isolation failed", "soft_offline_page: 0x8f3a1 page already poisoned", "RAS: Soft-offlining pfn: 0x8f3a1",
	}},
	{name: "a process named to look like an error", lines: []string{
		"x[Hardware Error]: CPU 6: Machine Check Exception: 0 Bank 9: bd80000000100134",
		"Memory failure:[812]: segfault at 0 ip 0000000000401000 sp 00007ffc error 4", "EDAC MC0: 1 UE [77]: segfault at 0 ip 0 sp 0 error 4 likely on CPU 1 (core 1, socket 0)",
		"EDAC MC0: 1 UE x invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0",
	}},
}

func TestLog(t *testing.T) {
	for _, tc := range logCases {
		t.Run(tc.name, func(t *testing.T) {
			uptime := "5000 0"
			if tc.early {
				uptime = "2 0"
			}
			node := probetest.New(t, files{"proc/uptime": uptime})
			node.Log(tc.lines...)
			assert.Equal(t, tc.want, node.Check(newProbe(node.Env(), 0)).Problems())
		})
	}
}

func TestAWorkloadCannotForgeAFault(t *testing.T) {
	for _, tc := range logCases {
		reader := logReader{rate: probes.Rate{Count: 1, Window: time.Hour}}
		for _, line := range slices.Compact(slices.Clone(tc.lines)) {
			for _, forged := range probetest.Forgeries(line) {
				require.Empty(t, reader.read(host.Record{Text: forged, At: time.Hour}), forged)
			}
		}
	}
}

func FuzzReadLog(f *testing.F) {
	for _, tc := range logCases {
		f.Add(strings.Join(tc.lines, "\n"))
	}
	f.Fuzz(func(t *testing.T, log string) {
		reader := logReader{rate: probes.Rate{Count: 10, Window: time.Hour}}
		for line := range strings.SplitSeq(log, "\n") {
			findings := reader.read(host.Record{Text: line, At: time.Hour})
			assert.LessOrEqual(t, len(findings), 10)
			for _, finding := range findings {
				assert.NotEqual(t, probes.ByRecovery, finding.Reason.Clears)
			}
		}
	})
}

func BenchmarkReadLogOfOtherLines(b *testing.B) {
	var reader logReader
	rec := host.Record{Text: "IPv6: ADDRCONF(NETDEV_CHANGE): cali3f2a9c1d7e4: link becomes ready"}
	for b.Loop() {
		reader.read(rec)
	}
}
