package cpu

import (
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/logmatch"
	"nodefit.io/nodefit/probes/internal/source"
)

const currentClocksource = "/sys/devices/system/clocksource/clocksource0/current_clocksource"

// slowClocksources take a system call and a read from a device, or only count ticks.
var slowClocksources = []string{"hpet", "acpi_pm", "pit", "jiffies", "refined-jiffies"}

var (
	markedUnstable = logmatch.Containing("unstable",
		`(?:clocksource: )?timekeeping watchdog(?: on CPU\d+)?: Marking clocksource '([\w-]+)' as unstable|`+
			`(?:clocksource: )?Marking clocksource ([\w-]+) unstable due to|Clocksource ([\w-]+) unstable \(delta`)
	switchedTo = logmatch.Containing(" to clocksource ", `(?:clocksource: )?Switch(?:ed|ing) to clocksource ([\w-]+)$`)
)

// A clockLog is what the log has said of clocksources.
type clockLog struct {
	// unstable is the one that the watchdog rejected, and successor the one that took its place.
	unstable, successor string
}

func (l *clockLog) note(text string) {
	if name, ok := markedUnstable.Match(text); ok {
		l.unstable, l.successor = name, ""
	} else if name, ok := switchedTo.Match(text); ok {
		l.successor = name
	}
}

func judgeClocksource(res *probes.Result, h *host.Host, log clockLog) error {
	current, err := h.Text(currentClocksource)
	switch {
	case err == nil:
		res.Measure(clocksourceMetric, 1, current)
	case log.unstable == "":
		return source.Broken(err)
	case log.successor == "":
		res.Add(slowClocksource.On("clocksource", "the kernel marked %s as unstable", log.unstable))
		return source.Broken(err)
	default:
		current = log.successor
	}
	switch slow := slices.Contains(slowClocksources, current); {
	case slow && log.unstable != "":
		res.Add(slowClocksource.On("clocksource", "the kernel marked %s as unstable, and uses %s", log.unstable, current))
	case slow && !chosenAtBoot(h, current):
		res.Add(slowClocksource.On("clocksource", "the kernel uses %s", current))
	case log.unstable != "":
		res.Add(clocksourceReplaced.On("clocksource", "the kernel marked %s as unstable, and uses %s", log.unstable, current))
	}
	return source.Broken(err)
}

// chosenAtBoot reports whether the kernel's arguments ask for a clocksource, or rule out the TSC.
func chosenAtBoot(h *host.Host, clocksource string) bool {
	choices := []string{"clocksource=" + clocksource, "notsc", "tsc=unstable"}
	// The other arguments may hold secrets, so a capture must not have them.
	chosen, _ := h.ReadRedacted("/proc/cmdline", func(all []byte) []byte {
		kept := slices.DeleteFunc(strings.Fields(string(all)), func(arg string) bool { return !slices.Contains(choices, arg) })
		return []byte(strings.Join(kept, " "))
	})
	return len(chosen) > 0
}
