package memory

import (
	"slices"
	"strconv"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lazy"
)

// A logReader finds errors in the kernel log. Some errors take several lines.
// Their wording was checked against the source of Linux 6.12.
type logReader struct {
	rate         probes.Rate
	machineCheck machineCheckReader
	firmware     firmwareReader
}

func (r *logReader) read(rec host.Record) []probes.Finding {
	text := rec.Text
	switch {
	case strings.HasPrefix(text, "EDAC MC"):
		return r.readEDAC(text)
	case isMemoryFailure(text):
		return []probes.Finding{uncorrected(wholeMemory)}
	case strings.HasPrefix(text, "BERT: Error records from previous boot"):
		r.firmware.sawBootRecords = true
	case strings.HasPrefix(text, "Run /") && strings.HasSuffix(text, " as init process"):
		r.machineCheck.sawInit = true
	}
	source, line, ok := strings.Cut(text, "[Hardware Error]:")
	if !ok {
		return nil
	}
	line = strings.TrimSpace(line)
	switch {
	case source == "mce: " || source == "core: ":
		return r.machineCheck.read(line, rec.At, r.rate)
	case source == "": // AMD's decoder, or the firmware's records of the last boot
		return append(r.machineCheck.read(line, rec.At, r.rate), r.firmware.read(line, false, r.rate)...)
	case strings.HasPrefix(source, "{") && strings.Trim(source, "{0123456789}") == "":
		return r.firmware.read(line, true, r.rate)
	}
	return nil
}

// edacLine is strict about what follows the count, since a process may be
// called "EDAC MC0: 1 UE ". The records that start with its name have "[pid]" or
// "cpuset=" before any more text of its choosing.
var edacLine = lazy.Regexp(`^EDAC MC(\d+): (\d+) (CE|UE) (?:\w[^\[=]*? )??on (.*?) \( ?\w+:`)

// readEDAC reads "EDAC MC0: 4 CE read error on DIMM_A1 (channel:2 ...)". The counters show the same
// errors, but only at the next check.
func (r *logReader) readEDAC(text string) []probes.Finding {
	m := edacLine().FindStringSubmatch(text)
	if m == nil {
		return nil
	}
	controller, count, kind, part := "mc"+m[1], m[2], m[3], strings.TrimSpace(m[4])
	if part == "" || part == "any memory" || strings.HasPrefix(part, "unknown ") || strings.Contains(part, " or ") {
		part = controller
	}
	if kind == "UE" {
		return []probes.Finding{uncorrected(part)}
	}
	finding := corrected(part, r.rate)
	finding.Times, _ = strconv.ParseUint(count, 10, 64) // a count that is too large gives the largest
	if finding.Times == 0 {
		return nil
	}
	return []probes.Finding{finding}
}

// isMemoryFailure matches what the kernel says only of a page whose data is
// lost. A soft-offline, which moves the data first, shares the prefix and some
// messages, such as "unhandlable page", when it fails.
func isMemoryFailure(text string) bool {
	rest, ok := strings.CutPrefix(text, "Memory failure: 0x")
	if !ok {
		return strings.HasPrefix(text, "mce: Uncorrected hardware memory error")
	}
	_, what, _ := strings.Cut(rest, ": ")
	return slices.ContainsFunc([]string{
		"recovery action for ", "already hardware poisoned", "memory outside kernel control",
		"Sending SIGBUS to ", "Killing ", "forcibly killing ", "corrupted page was clean",
	}, func(start string) bool { return strings.HasPrefix(what, start) })
}
