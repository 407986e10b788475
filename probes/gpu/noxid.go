package gpu

import (
	"maps"
	"regexp"
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lazy"
)

// NVIDIA's driver can say that a GPU needs a reset without logging an Xid, and mostly does not say
// which GPU. The same lines also follow a fault that it has named, and then they add nothing.

// sameFault is how close in time such a line must be to a named fault, to be taken for part of it.
const sameFault = 10 * time.Minute

// fromFunction is how the driver's messages begin: with its own number for the GPU, if any, and a
// function's name. Older drivers leave out the first colon.
const fromFunction = `^NVRM:? (?:GPU\d+ )?(?:\w+: )?`

var (
	resetLines = []func() *regexp.Regexp{
		lazy.Regexp(fromFunction + `(?:Assertion|Check) failed: (?:Reset required \[NV_ERR_RESET_REQUIRED\]|GPU marked for reset)`),
		// 0x62 is NV_ERR_RESET_REQUIRED.
		lazy.Regexp(fromFunction + `GspRm\w+ failed: (?:\w+=0x[0-9a-f]+; )*status=0x00000062\b`),
		lazy.Regexp(fromFunction + `\(the GPU (?:may be|is likely) in a bad state and may need to be reset\)`),
	}
	namedResetLine = lazy.Regexp(`^NVRM: Rate limiting GSP RPC error prints for GPU at PCI:` + slot + ` .*The GPU likely needs to be reset`)
	discoveryLine  = lazy.Regexp(fromFunction + `Getting peer\d+'s postRxDetLinkMask failed`)
	rebootLine     = lazy.Regexp(fromFunction + `uvm encountered global fatal error 0x[0-9a-f]+, requiring os reboot`)
)

// readNoXid reads the lines in which the driver asks for a reset or a reboot without an Xid.
func (p *probe) readNoXid(rec host.Record) probes.Finding {
	// A line that adds nothing is still reported, so that the agent counts it as read. The next
	// agent may not know what explained it.
	echo := driverNotice.On(driverSubject, "the driver repeats that a GPU needs a reset")
	if m := namedResetLine().FindStringSubmatch(rec.Text); m != nil {
		address := addressOf(m[1])
		if _, reclassed := p.config.Xids[xidFirmwareTimeout]; reclassed || p.history.hasRecentFault(address, rec.At) {
			return echo
		}
		return confined(gpuNeedsReset.On(address, "the firmware of %s has stopped answering", p.history.name(address)))
	}
	switch {
	case rebootLine().MatchString(rec.Text):
		return driverNeedsReboot.On(driverSubject, "unified memory has met a fatal error, and the driver asks for a reboot")
	case discoveryLine().MatchString(rec.Text) && rec.At >= p.config.LinkGrace:
		return linkDiscoveryFailed.On(driverSubject, "the driver could not find out which NVLinks of a peer are connected")
	case !slices.ContainsFunc(resetLines, func(line func() *regexp.Regexp) bool { return line().MatchString(rec.Text) }):
		return probes.Finding{}
	case p.history.recordUnnamedFault(rec.At):
		return gpuNeedsReset.On(driverSubject, "the driver says that a GPU needs a reset, and not which")
	}
	return echo
}

// An unnamedFault is the latest run of lines that name no GPU, and that no known fault explained when they came.
type unnamedFault struct {
	// last is the latest line; zero if there is none, or it is too late to find its GPU.
	last time.Duration
	// named is set once the log has said which GPU it was.
	named bool
}

// hasRecentFault reports whether a GPU has a fault that explains a line at that moment.
func (h *history) hasRecentFault(address string, at time.Duration) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.stateOf(address).explains(at)
}

func (s *gpuState) awaitsReset() bool { return s.resetRequested && !s.resetDone }

func (s *gpuState) explains(at time.Duration) bool {
	return s.awaitsReset() || !s.resetDone && s.lastFault > 0 && at-max(s.lastFault, s.lastEcho) <= sameFault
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
	h.unnamed = unnamedFault{last: at}
	return true
}

// findNamedFault withdraws the finding of such lines, once the log or NVML has said which GPU they
// were about. That GPU then has a finding of its own, which is seen to clear when it is reset.
func (h *history) findNamedFault(res *probes.Result, uptime time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.unnamed.last == 0:
	case h.unnamed.named || slices.ContainsFunc(slices.Collect(maps.Values(h.gpus)), func(s *gpuState) bool { return s.seenInNVML && s.awaitsReset() }):
		res.Repairs = append(res.Repairs, probes.Repair{Reason: gpuNeedsReset, Subject: driverSubject})
		h.unnamed = unnamedFault{}
	case uptime-h.unnamed.last > sameFault:
		h.unnamed = unnamedFault{}
	}
}
