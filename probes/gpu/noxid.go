package gpu

import (
	"regexp"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lazy"
)

// NVIDIA's driver can say that a GPU needs a reset without logging an Xid, and mostly does not say
// which GPU. The same lines also follow a fault that it has named, and then they add nothing.

// sameFault is how close in time such a line must be to a named fault, to be taken for part of it.
const sameFault = 10 * time.Minute

// fromFunction is how the driver's messages begin: with its own number for the GPU, if any, and a function's name.
const fromFunction = `^NVRM: (?:GPU\d+ )?(?:\w+: )?`

var (
	resetLines = []func() *regexp.Regexp{
		lazy.Regexp(fromFunction + `(?:Assertion|Check) failed: (?:Reset required \[NV_ERR_RESET_REQUIRED\]|GPU marked for reset)`),
		// 0x62 is NV_ERR_RESET_REQUIRED.
		lazy.Regexp(fromFunction + `GspRm\w+ failed: (?:\w+=0x[0-9a-f]+; )*status=0x00000062\b`),
		lazy.Regexp(fromFunction + `\(the GPU (?:may be|is likely) in a bad state and may need to be reset\)`),
	}
	namedResetLine = lazy.Regexp(`^NVRM: Rate limiting GSP RPC error prints for GPU at PCI:` + slot + ` .*The GPU likely needs to be reset`)
	rebootLine     = lazy.Regexp(fromFunction + `uvm encountered global fatal error 0x[0-9a-f]+, requiring os reboot`)
)

// readNoXid reads the lines in which the driver asks for a reset or a reboot without an Xid.
func (p *probe) readNoXid(rec host.Record) probes.Finding {
	if rebootLine().MatchString(rec.Text) {
		return driverNeedsReboot.On(driverSubject, "unified memory has met a fatal error, and the driver asks for a reboot")
	}
	if m := namedResetLine().FindStringSubmatch(rec.Text); m != nil {
		if address := addressOf(m[1]); !p.history.hasRecentFault(address, rec.At) {
			return confined(gpuNeedsReset.On(address, "the firmware of %s has stopped answering", p.history.name(address)))
		}
		return probes.Finding{}
	}
	for _, line := range resetLines {
		if line().MatchString(rec.Text) && p.history.recordUnnamedFault(rec.At) {
			return gpuNeedsReset.On(driverSubject, "the driver says that a GPU needs a reset, and not which")
		}
	}
	return probes.Finding{}
}

// hasRecentFault reports whether a GPU has a fault that explains a line at that moment.
func (h *history) hasRecentFault(address string, at time.Duration) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.stateOf(address).explains(at)
}

func (s *gpuState) explains(at time.Duration) bool {
	return !s.resetDone && (s.resetRequested || s.lastFault > 0 && (at-max(s.lastFault, s.lastEcho)).Abs() <= sameFault)
}

// recordUnnamedFault notes a line that names no GPU, and reports whether no known fault explains it.
func (h *history) recordUnnamedFault(at time.Duration) (unexplained bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.gpus {
		if s.explains(at) {
			s.lastEcho = at
			return false
		}
	}
	if h.unnamedSince == 0 {
		h.unnamedSince = at
	}
	return true
}

// findNamedFault withdraws the finding of such lines, once the log or NVML has said which GPU they
// were about. That GPU then has a finding of its own, which is seen to clear when it is reset.
func (h *history) findNamedFault(res *probes.Result) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.gpus {
		named := s.lastFault > 0 && (s.lastFault-h.unnamedSince).Abs() <= sameFault || s.resetRequested && !s.resetDone
		if h.unnamedSince != 0 && named {
			res.Repairs = append(res.Repairs, probes.Repair{Reason: gpuNeedsReset, Subject: driverSubject})
			h.unnamedSince = 0
		}
	}
}
