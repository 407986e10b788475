package nic

import (
	"slices"
	"sync"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/logmatch"
	"nodefit.io/nodefit/probes/internal/netdev"
	"nodefit.io/nodefit/probes/internal/pci"
	"nodefit.io/nodefit/probes/internal/setting"
)

const (
	// afterHang is how long after a transmit timeout or the loss of a link a reset is taken for its cure.
	afterHang = 15 * time.Second
	// maxFailures bounds what a flood of records can leave in memory.
	maxFailures = 256
)

// logState is what ReadLog and Check tell each other.
type logState struct {
	mu sync.Mutex
	// used are the ports in use at the last check.
	used []string
	// failures holds the latched findings by subject, so that they can be repaired.
	failures map[string]*failure
	// lastHang is the time of the latest transmit timeout, or zero.
	lastHang time.Duration
	// linkLost holds when each port that is still without its link lost it.
	linkLost map[string]time.Duration
}

type failure struct {
	reason *probes.Reason
	// address finds the NIC when it comes back under another name.
	address string
	// absent says that the NIC has no interface, so that getting one mends it.
	absent bool
	mended bool
}

func (p *probe) ReadLog(rec host.Record) []probes.Finding {
	if _, _, ok := logmatch.TransmitHang(rec.Text); ok {
		p.log.noteHang(rec.At)
		return nil
	}
	r, ok := parseRecord(rec.Text)
	if !ok {
		return nil
	}
	port := p.roles.Of(r.name, r.address)
	if setting.Matches(p.config.Ignore, port.Name) {
		return nil
	}
	finding, found := p.log.judge(r, port, rec, p.config)
	if finding.Reason != nicReset && (found || port.Role != netdev.Unused) {
		p.Wake()
	}
	if !found {
		return nil
	}
	return []probes.Finding{finding}
}

func (l *logState) judge(r report, port netdev.Port, rec host.Record, config Config) (finding probes.Finding, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if port.Role == netdev.Unused && slices.Contains(l.used, port.Name) {
		port.Role = netdev.Vital // it has lost its addresses with its link
	}
	switch {
	case r.event == recovered:
		delete(l.linkLost, port.Name)
		for subject, f := range l.failures {
			f.mended = f.mended || subject == port.Name || f.address != "" && f.address == r.address
		}
	case r.event == unstarted && !port.VirtualFunction:
		_, _, absent := logmatch.ProbeFailed(rec.Text)
		l.fail(r.address, failure{reason: didNotStart, absent: absent})
		return didNotStart.On(r.address, "its driver could not start it"), true
	case port.Role == netdev.Unused:
	case r.event == lostLink:
		if l.linkLost == nil || len(l.linkLost) >= maxFailures {
			l.linkLost = map[string]time.Duration{}
		}
		l.linkLost[port.Name] = rec.At
		return flapping(port.Name, config.Flaps), !port.Bonded && rec.At >= config.BootGrace
	case r.event == reset || r.event == flushed || r.event == queueError:
		finding = nicReset.On(port.Name, "its driver logged a fault or a reset")
		finding.NoEscalation = port.Role == netdev.Spare || r.event == queueError
		follows := func(then time.Duration) bool { return then != 0 && rec.At-then <= afterHang }
		cure := follows(l.lastHang) || r.event == flushed && follows(l.linkLost[port.Name])
		return finding, !cure
	case r.event == gaveUp:
		reason := nicFailed
		if port.Role == netdev.Spare {
			reason = spareFailed
		}
		l.fail(port.Name, failure{reason: reason, address: r.address})
		return reason.On(port.Name, "its driver has given up on it"), true
	}
	return finding, false
}

// fail records a failure. The caller must hold l.mu.
func (l *logState) fail(subject string, f failure) {
	if l.failures == nil || len(l.failures) >= maxFailures {
		l.failures = map[string]*failure{}
	}
	l.failures[subject] = &f
}

func (l *logState) noteHang(at time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastHang = at
}

func (l *logState) setUsed(names []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.used = names
}

func (l *logState) hasFailed(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.failures[name]
	return f != nil && !f.mended
}

// repairs returns the failures that are over.
func (l *logState) repairs(h *host.Host) (repairs []probes.Repair) {
	l.mu.Lock()
	failures := make(map[string]failure, len(l.failures))
	for subject, f := range l.failures {
		failures[subject] = *f
	}
	l.mu.Unlock() // sysfs may hang
	for subject, f := range failures {
		if f.mended || f.absent && h.Exists(pci.Device{Address: subject}.Path("net")) {
			repairs = append(repairs, probes.Repair{Reason: f.reason, Subject: subject})
		}
	}
	return repairs
}
