package passive

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/burntest"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/probetest"
)

type files = probetest.Files

const (
	dimm      = "sys/devices/system/edac/mc/mc0/dimm0/"
	throttled = "sys/devices/system/cpu/cpu0/thermal_throttle/package_throttle_total_time_ms"
	card      = "sys/devices/pci0000:3a/0000:3b:00.0/"
	xid       = "NVRM: Xid (PCI:0000:18:00): "
	bank9     = "mce: [Hardware Error]: CPU 6: Machine Check: 0 Bank 9: 9c00000000010090"
)

// server has had a few errors of each kind, and too few for the agent to warn of.
var server = files{
	dimm + "dimm_label": "DIMM_A1", dimm + "dimm_ce_count": "3", dimm + "dimm_ue_count": "0",
	"sys/devices/system/cpu/online": "0", "sys/devices/system/cpu/present": "0", throttled: "5000",
	"sys/bus/pci/devices/0000:3b:00.0": "-> /" + card, card + "vendor": "0x8086", card + "class": "0x020000", card + "aer_dev_correctable": "TOTAL_ERR_COR 2",
	card + "aer_dev_nonfatal": "TOTAL_ERR_NONFATAL 0",
}

func load(t *testing.T, text string) *config.Config {
	path := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	file, err := config.Loader{Ruleset: probes.LatestRuleset()}.Load(path)
	require.NoError(t, err)
	cfg, err := file.For(nil)
	require.NoError(t, err)
	return cfg
}

func logs(lines ...string) func(*probetest.Node) { return func(n *probetest.Node) { n.Log(lines...) } }

func writes(f files) func(*probetest.Node) { return func(n *probetest.Node) { n.Write(f) } }

func nothing(*probetest.Node) {}

func TestOnlyWhatIsNewFails(t *testing.T) {
	manyCorrected := writes(files{dimm + "dimm_ce_count": "400"})
	for name, c := range map[string]struct {
		config         string
		before, during func(*probetest.Node)
		want           []string
	}{
		"nothing":                    {"", logs(bank9), nothing, nil},
		"one corrected error":        {"", nothing, writes(files{dimm + "dimm_ce_count": "4"}), []string{"fail CorrectedMemoryErrors DIMM_A1"}},
		"a warning from before":      {"", manyCorrected, nothing, nil},
		"one more after a warning":   {"", manyCorrected, writes(files{dimm + "dimm_ce_count": "401"}), []string{"fail CorrectedMemoryErrors DIMM_A1"}},
		"a failure from before":      {"", writes(files{dimm + "dimm_ue_count": "1"}), nothing, []string{"warn FaultBeforeTests memory"}},
		"a state from before":        {"", writes(files{"sys/devices/system/cpu/present": "0-2"}), nothing, nil},
		"a machine check":            {"", logs(bank9), logs(bank9), []string{"fail CorrectedMachineChecks bank 9"}},
		"throttling":                 {"", nothing, writes(files{throttled: "7000"}), []string{"fail CPUThermalThrottling cpus"}},
		"a corrected PCIe error":     {"", nothing, writes(files{card + "aer_dev_correctable": "TOTAL_ERR_COR 3"}), nil},
		"an uncorrected PCIe error":  {"", nothing, writes(files{card + "aer_dev_nonfatal": "TOTAL_ERR_NONFATAL 1"}), []string{"fail PCIeNonFatalError 0000:3b:00.0"}},
		"many corrected PCIe errors": {"", nothing, writes(files{card + "aer_dev_correctable": "TOTAL_ERR_COR 200"}), []string{"fail PCIeCorrectedErrors 0000:3b:00.0"}},
		"a hardware Xid":             {"", nothing, logs(xid + "79, GPU has fallen off the bus."), []string{"fail GPULost 0000:18:00.0"}},
		"a hardware Xid before":      {"", logs(xid + "79, GPU has fallen off the bus."), nothing, []string{"warn FaultBeforeTests gpu"}},
		"a workload's Xid":           {"", nothing, logs(xid + "13, Graphics Exception"), nil},
		"a drive that times out":     {"", nothing, logs("nvme nvme0: I/O 12 QID 3 timeout, reset controller"), []string{"fail ControllerTimeout nvme0"}},
		"a task that waits":          {"", nothing, logs("INFO: task sync:77 blocked for more than 120 seconds."), []string{"warn TaskHung tasks"}},
		"a probe that goes blind":    {"", nothing, writes(files{dimm + "dimm_ce_count": "junk"}), []string{"info CouldNotTest memory"}},
		"a probe that always was":    {"", writes(files{dimm + "dimm_ce_count": "junk"}), nothing, []string{"info NotWatched memory"}},
		"a severity from the user":   {"probes: {cpu: {severities: {CPUThermalThrottling: warn}}}", nothing, writes(files{throttled: "7000"}), []string{"warn CPUThermalThrottling cpus"}},
		"a probe that is turned off": {"probes: {cpu: {enabled: false}}", nothing, writes(files{throttled: "7000"}), nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := probetest.New(t, server)
			c.before(n)
			n.Advance(time.Minute)
			w := Start(t.Context(), n.Env(), load(t, c.config))
			n.Advance(time.Minute)
			c.during(n)
			assert.Equal(t, c.want, burntest.Summary(w.Finish(t.Context()).Findings))
		})
	}
}

func TestAFaultKeepsItsPartAndItsAdvice(t *testing.T) {
	n := probetest.New(t, server)
	w := Start(t.Context(), n.Env(), load(t, ""))
	n.Write(files{dimm + "dimm_ce_count": "4"})
	f := w.Finish(t.Context()).Findings[0]
	assert.Equal(t, "dimm", f.Part.Kind)
	assert.Equal(t, "replace", f.Action)
	assert.Equal(t, "Plan to replace the DIMM.", f.Remedy)
}

func TestAStateThatPassesStillCounts(t *testing.T) {
	const policy = "sys/devices/system/cpu/cpu0/cpufreq/"
	n := probetest.New(t, server.With(files{policy + "scaling_available_frequencies": "3000000", policy + "bios_limit": "3000000", "proc/loadavg": "0 0 0 1/1 1"}))
	w := Start(t.Context(), n.Env(), load(t, ""))
	n.Write(files{policy + "bios_limit": "800000"})
	require.NoError(t, w.look(t.Context()))
	n.Write(files{policy + "bios_limit": "3000000"})
	assert.Equal(t, []string{"fail CPUPowerThrottling cpus"}, burntest.Summary(w.Finish(t.Context()).Findings))
}

func TestAnUnreadableLogIsOnlyInformation(t *testing.T) {
	n := probetest.New(t, files{"answers/dev/kmsg.json": `{"error": "operation not permitted", "errno": 1}`})
	n.Remove("dev/kmsg")
	test := Start(t.Context(), n.Env(), load(t, "")).Finish(t.Context())
	assert.Equal(t, nodeapi.OK, test.Status)
	require.Equal(t, []string{"info NotWatched kernel log"}, burntest.Summary(test.Findings))
	assert.Contains(t, test.Findings[0].Message, "not permitted")
}

func TestAFloodIsCutShortAndKeepsTheWorst(t *testing.T) {
	n := probetest.New(t, server)
	w := Start(t.Context(), n.Env(), load(t, ""))
	n.Log("INFO: task sync:77 blocked for more than 120 seconds.")
	for bank := range 100 {
		n.Log(fmt.Sprintf("mce: [Hardware Error]: CPU 6: Machine Check: 0 Bank %d: 9c00000000010090", bank))
	}
	got := burntest.Summary(w.Finish(t.Context()).Findings)
	assert.Len(t, got, maxFaults)
	assert.NotContains(t, got, "warn TaskHung tasks")
}

func TestALookThatIsCutShortIsNoPass(t *testing.T) {
	stopped, stop := context.WithCancel(t.Context())
	stop()
	n := probetest.New(t, server)
	assert.Equal(t, nodeapi.Unknown, Start(stopped, n.Env(), load(t, "")).Finish(t.Context()).Status)
	assert.Equal(t, nodeapi.Unknown, Start(t.Context(), n.Env(), load(t, "")).Finish(stopped).Status)
}

func reasonOf(t *testing.T, probe, name string) *probes.Reason {
	for _, d := range config.Builtins() {
		if i := slices.IndexFunc(d.Reasons, func(r *probes.Reason) bool { return r.Name == name }); d.Name == probe && i >= 0 {
			return d.Reasons[i]
		}
	}
	require.Failf(t, "no such reason", "%s %s", probe, name)
	return nil
}

// These come from NVML and from a BMC, so the test gives the sorter the probes' results.
func TestResultsOfGPUsAndBMCs(t *testing.T) {
	found := func(probe, reason string, change func(*probes.Finding)) verdict.Report {
		f := reasonOf(t, probe, reason).On("part", "it happened")
		change(&f)
		return verdict.Report{Probe: probe, Result: probes.Result{Findings: []probes.Finding{f}}}
	}
	recoveries := func(age time.Duration) verdict.Report {
		f := reasonOf(t, "gpu", "NVLinkErrors").On("part", "it happened").Over(probes.Rate{Count: 5, Window: 24 * time.Hour})
		return verdict.Report{Probe: "gpu", Result: probes.Result{Counters: []probes.Counter{{Finding: f, Value: 50, Age: age}}}}
	}
	for name, c := range map[string]struct {
		firstErr error
		later    verdict.Report
		want     []string
	}{
		"a hot GPU":                          {nil, found("gpu", gpuSlowedByHeat, func(*probes.Finding) {}), []string{"fail ThermalSlowdown part"}},
		"a mildly hot GPU":                   {nil, found("gpu", gpuSlowedByHeat, func(f *probes.Finding) { f.NoEscalation = true }), []string{"warn ThermalSlowdown part"}},
		"a GPU that was mildly hot for long": {nil, found("gpu", "OftenSlowed", func(*probes.Finding) {}), []string{"warn OftenSlowed part"}},
		"a few replays":                      {nil, found("gpu", "PCIeReplays", func(f *probes.Finding) { f.Threshold = probes.Rate{Count: 300, Window: time.Hour} }), nil},
		"a state that the first look may have missed": {
			context.DeadlineExceeded, found("gpu", "RowRemapPending", func(*probes.Finding) {}), []string{"warn RowRemapPending part"},
		},
		"a counter that has just left zero": {nil, recoveries(time.Second), []string{"fail NVLinkErrors part"}},
		"an old counter, read late":         {nil, recoveries(time.Hour), nil},
		"a new entry":                       {nil, found("bmc", "HardwareEvent", func(f *probes.Finding) { f.Age = time.Second }), []string{"fail HardwareEvent part"}},
		"an old entry, read late":           {nil, found("bmc", "HardwareEvent", func(f *probes.Finding) { f.Age = time.Hour }), nil},
	} {
		t.Run(name, func(t *testing.T) {
			n, cfg := probetest.New(t, nil), load(t, "")
			s, fs := newSorter(n.Env().Host, cfg), newFaults(cfg)
			s.Record(verdict.Report{Probe: c.later.Probe, Err: c.firstErr}, 0)
			s.endFirstLook()
			n.Advance(time.Minute)
			s.Record(c.later, 0)
			fs.gather(s)
			assert.Equal(t, c.want, burntest.Summary(fs.findings()))
		})
	}
}

func TestTheRulesNameRealWarnings(t *testing.T) {
	for _, rule := range rules {
		probe := rule.probe
		assert.True(t, slices.ContainsFunc(config.Builtins(), func(d probes.Definition) bool { return d.Name == probe }), probe)
		for _, name := range rule.onlyWarn {
			assert.Equal(t, probes.Warn, reasonOf(t, probe, name).Severity, name)
		}
	}
}
