package gpu

import (
	"regexp"
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/lazy"
	"nodefit.io/nodefit/probes/internal/pci"
)

// amdLine takes off what comes before the driver's own words. "{3}" is the number of a hardware event.
var amdLine = lazy.Regexp(`^amdgpu ` + slot + `: (?:amdgpu: |\[drm\] |\*ERROR\* |\{\d+\} ?|socket: \d+, die: \d+,? )*(.*)`)

// amdRules are anchored, since other lines of the driver's quote process names.
// They were checked against the source of Linux 6.12, and public bug reports.
var amdRules = []struct {
	pattern func() *regexp.Regexp
	reason  *probes.Reason
	meaning string
	// threshold is zero if one line is enough.
	threshold probes.Rate
}{
	{pattern: lazy.Regexp(`^(?:GPU reset\(\d+\) failed|GPU reset end with ret = -|GPU Recovery Failed|ASIC reset failed)`), reason: resetFailed, meaning: "could not be reset"},
	{pattern: lazy.Regexp(`^Fatal error during GPU init`), reason: initFailed, meaning: "could not be initialised"},
	{pattern: lazy.Regexp(`^device lost from bus`), reason: gpuLost, meaning: "has fallen off the bus"},
	{pattern: lazy.Regexp(`^GPU reset\(\d+\) succeeded`), reason: driverNotice, meaning: "was reset by its driver"},
	{pattern: lazy.Regexp(`^[Uu]ncorrectable hardware error ?\(ERREVENT_ATHUB_INTERRUPT\)`), reason: fatalError, meaning: "met a fatal hardware error"},
	// The driver repeats a count "in total" whenever it is asked for it, also after a reset.
	{pattern: lazy.Regexp(`^[1-9]\d* (?:new )?uncorrectable hardware errors detected in \w+ block`), reason: fatalError, meaning: "met an uncorrectable error"},
	{pattern: lazy.Regexp(`^Uncorrectable error detected in UMC`), reason: fatalError, meaning: "met an uncorrectable memory error"},
	{pattern: lazy.Regexp(`^(?:poison is consumed by client|GPU reset for \w+ RAS poison consumption|RAS poison consumption, )`), reason: fatalError, meaning: "used memory that had an uncorrectable error"},
	{pattern: lazy.Regexp(`^(?:[1-9]\d* (?:new )?deferred hardware errors detected in \w+ block|Poison is created)`), reason: deferredError, meaning: deferredText},
	{
		pattern: lazy.Regexp(`^(?:Saved bad pages[ :]+[1-9]\d* reaches threshold|RAS records: ?[1-9]\d* exceed threshold|This GPU is in BAD status)`),
		reason:  badPageLimit, meaning: "has retired as many pages of memory as its driver allows",
	},
	{pattern: lazy.Regexp(`^RAS records: ?[1-9]\d* exceeds 90% of threshold: ?[1-9]`), reason: manyBadPages, meaning: "has retired nine tenths of the pages that its driver allows"},
	// The driver logs this at most once a minute. "PPT" alone is the power cap of a busy GPU.
	{
		pattern: lazy.Regexp(`^WARN: GPU (?:thermal throttling temperature reached|is throttled, expect performance decrease\. .*(?:Prochot|SOC|VR|HBM))`),
		reason:  oftenSlowed, meaning: "is often slowed by heat", threshold: probes.Rate{Count: 6, Window: time.Hour},
	},
}

const deferredText = "found an uncorrectable error in memory that no workload was using"

func (p *probe) readAMDGPU(line string) probes.Finding {
	m := amdLine().FindStringSubmatch(line)
	if m == nil {
		return probes.Finding{}
	}
	address := addressOf(m[1])
	for _, rule := range amdRules {
		if rule.pattern().MatchString(m[2]) && !p.isDisplayOnly(address, rule.reason) {
			f := rule.reason.On(address, "GPU %s %s", address, rule.meaning).Over(rule.threshold)
			// After a fatal error the driver resets all the GPUs that are linked with this one.
			f.Confined = rule.reason != fatalError
			return f
		}
	}
	return probes.Finding{}
}

// isDisplayOnly reports whether a fault is on a GPU that is not meant for workloads: a CPU's
// built-in graphics, or a desktop card that never got a working driver, as when its firmware is not
// installed. If such a card is expected, judgePresence reports its missing driver.
func (p *probe) isDisplayOnly(address string, reason *probes.Reason) bool {
	// If the bus cannot be read, or hangs, the fault counts.
	devices, _ := p.lookups.Do("bus", func() []pci.Device {
		devices, _ := p.logBus.Devices(p.host)
		return devices
	})
	i := slices.IndexFunc(devices, func(d pci.Device) bool { return d.Address == address })
	return i >= 0 && (integrated(devices[i], devices) || reason == initFailed && devices[i].Class>>8 == pci.ClassVGA)
}
