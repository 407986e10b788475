package memory

import (
	"strconv"
	"strings"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/lazy"
)

// Bits of a machine-check bank's status register.
const (
	statusValid          = 1 << 63
	statusUncorrected    = 1 << 61
	statusEnabled        = 1 << 60
	statusContextCorrupt = 1 << 57
	statusDeferred       = 1 << 44 // AMD only: on Intel it is part of a count
	statusErrorCode      = 0xffff
)

// bootWindow is the longest that a kernel takes to report the errors that it found in the banks at
// boot. It is for a log that does not show when init started.
const bootWindow = 2 * time.Minute

var (
	rawBank     = lazy.Regexp(`^CPU (\d+): Machine Check( Exception)?[^:]*: \w+ Bank (\d+): (?:0x)?([0-9a-f]{16})`)
	decodedBank = lazy.Regexp(`^CPU:(\d+) .*MC(\d+)_STATUS\[.*\]: 0x([0-9a-f]{16})`)
)

// A machineCheck is the content of one bank.
type machineCheck struct {
	cpu, bank string
	status    uint64
	amd       bool
	// beforeBoot says that the error happened before this boot.
	beforeBoot bool
}

type machineCheckReader struct {
	sawInit bool
	// last is kept until the PROCESSOR line, which names the vendor.
	last machineCheck
}

// read takes a line without its "[Hardware Error]:" prefix.
func (r *machineCheckReader) read(line string, at time.Duration, rate probes.Rate) []probes.Finding {
	booting := !r.sawInit && at < bootWindow
	switch {
	case strings.HasPrefix(line, "Machine check events logged"):
		finding := machineChecksLogged.On(anyProcessor, "the kernel is logging machine checks often")
		return []probes.Finding{finding.Over(rate)}

	case strings.HasPrefix(line, "CPU "):
		if m := rawBank().FindStringSubmatch(line); m != nil {
			status, _ := strconv.ParseUint(m[4], 16, 64)
			// A corrupt context always crashes the kernel. So if polling finds one, it is from an
			// earlier boot.
			polled := m[2] == ""
			r.last = machineCheck{cpu: m[1], bank: m[3], status: status, beforeBoot: polled && (booting || status&statusContextCorrupt != 0)}
			return r.last.judge(rate)
		}

	case strings.HasPrefix(line, "CPU:"):
		if m := decodedBank().FindStringSubmatch(line); m != nil {
			status, _ := strconv.ParseUint(m[3], 16, 64)
			return machineCheck{cpu: m[1], bank: m[2], status: status, amd: true, beforeBoot: booting}.judge(rate)
		}

	case strings.HasPrefix(line, "PROCESSOR "):
		check := r.last
		r.last = machineCheck{}
		check.amd = strings.HasPrefix(line, "PROCESSOR 2:")
		if check.amd && check.status&(statusUncorrected|statusDeferred) == statusDeferred {
			return check.judge(rate)
		}
	}
	return nil
}

func (c machineCheck) judge(rate probes.Rate) []probes.Finding {
	// Banks are shared among CPUs, and any of them may be the one to poll.
	subject := "bank " + c.bank
	lost := c.status&statusUncorrected != 0 || c.amd && c.status&statusDeferred != 0
	var finding probes.Finding
	switch {
	case c.status&statusValid == 0, c.status&(statusEnabled|statusErrorCode) == 0:
		return nil // no error: a machine check is broadcast to CPUs that had none too
	case !lost:
		finding = correctedMachineChecks.On(subject, "machine-check bank %s is reporting corrected errors often", c.bank).Over(rate)
	case c.beforeBoot:
		finding = errorBeforeBoot.On(subject, "bank %s of CPU %s held an uncorrected error from before this boot (status %#x)", c.bank, c.cpu, c.status)
	default:
		finding = uncorrectedMachineCheck.On(subject, "bank %s of CPU %s reported an uncorrected error (status %#x)", c.bank, c.cpu, c.status)
	}
	return []probes.Finding{finding}
}
