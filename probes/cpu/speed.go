package cpu

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/cpulist"
	"nodefit.io/nodefit/probes/internal/source"
)

// judgeSpeed looks for CPUs that are held down by a power cap or a power supply's alarm signal.
// The kernel counts neither, so it goes by the speed itself.
func judgeSpeed(res *probes.Result, h *host.Host, online cpulist.List) error {
	if len(online) == 0 || h.Missing(cpuFile(online[0], "cpufreq")) {
		return nil
	}
	policy := frequencyPolicy{h, online[0]}
	if limit, top := policy.khz("bios_limit"), policy.topStep(); limit > 0 && limit*10 < top*8 {
		res.Add(powerThrottling.On("cpus", "the firmware limits the CPUs to %d MHz, out of %d", limit/1000, top/1000))
		return nil
	}
	busy, err := isBusy(h, len(online))
	if !busy {
		return source.Broken(err)
	}
	// No CPU that works runs this slowly by itself, even with the widest vector instructions.
	crawl := max(policy.khz("cpuinfo_min_freq")*11/10, policy.khz("base_frequency")*6/10)
	if policy.isSetSlow(crawl) {
		return nil
	}
	// On a healthy node this ends at one of the first CPUs.
	for _, cpu := range online {
		if now := (frequencyPolicy{h, cpu}).khz("scaling_cur_freq"); now == 0 || now > crawl {
			return nil
		}
	}
	res.Add(powerThrottling.On("cpus", "the node is busy, and yet no CPU runs faster than %d MHz", crawl/1000))
	return nil
}

// isBusy reports whether there is work for half of the CPUs, now and over the last minute.
// The average alone would not do, since it includes tasks that wait for a disk.
func isBusy(h *host.Host, cpus int) (bool, error) {
	text, err := h.Text("/proc/loadavg")
	if err != nil {
		return false, err
	}
	var average, unused float64
	var running int
	if _, err := fmt.Sscanf(text, "%f %f %f %d/", &average, &unused, &unused, &running); err != nil {
		return false, fmt.Errorf("/proc/loadavg: %w", err)
	}
	others := running - 1 // the reader is one
	return 2*average >= float64(cpus) && 2*others >= cpus, nil
}

// A frequencyPolicy is one CPU's cpufreq folder. Drivers differ in which files they have.
type frequencyPolicy struct {
	host *host.Host
	cpu  int
}

func (p frequencyPolicy) text(name string) string {
	text, _ := p.host.Text(cpuFile(p.cpu, "cpufreq/"+name))
	return text
}

// khz is zero if the frequency is not known.
func (p frequencyPolicy) khz(name string) int {
	n, _ := strconv.Atoi(p.text(name))
	return n
}

// topStep is the fastest step that the firmware offers. Unlike cpuinfo_max_freq, it leaves out boost.
func (p frequencyPolicy) topStep() (khz int) {
	for step := range strings.FieldsSeq(p.text("scaling_available_frequencies")) {
		n, _ := strconv.Atoi(step)
		khz = max(khz, n)
	}
	return khz
}

// isSetSlow reports whether the node's own settings keep the CPU at or below a frequency.
func (p frequencyPolicy) isSetSlow(khz int) bool {
	// With these drivers "powersave" follows the load. With the others it is the lowest speed.
	followsLoad := slices.Contains([]string{"intel_pstate", "amd-pstate-epp", "amd_pstate_epp"}, p.text("scaling_driver"))
	governor := p.text("scaling_governor")
	return governor == "userspace" || governor == "powersave" && !followsLoad || p.khz("scaling_max_freq") <= khz
}
