package verdict

import (
	"fmt"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

// maxQuiet is longer than any boot. Adding it to an uptime cannot overflow.
const maxQuiet = 100 * 365 * 24 * time.Hour

// An occurrence says when and how often a finding happened.
type occurrence struct {
	// source tells apart the places that report one finding, so that their counts are not added up.
	source string
	// at is negative for an event from before this boot.
	at    time.Duration
	times uint64
	// byCheck is set if a check reported it, and not the kernel log.
	byCheck bool
	// undated is set for an event that a check found. It happened at some time between after and at.
	undated bool
	after   time.Duration
}

// sinceLastCheck describes events that a check has just found. They happened
// after the previous check began, or at any time in this boot if there was none.
func (p *probe) sinceLastCheck(now Moment, source string, times uint64) occurrence {
	o := occurrence{source: source, at: now.Uptime, times: times, byCheck: true, undated: true}
	if p.last != nil {
		o.after = p.last.started
	}
	return o
}

// foundByCheck describes an event that a check has reported.
func (p *probe) foundByCheck(now Moment, f probes.Finding) occurrence {
	const source = "check"
	if f.Age > 0 {
		return occurrence{source: source, at: now.Uptime - f.Age, times: max(f.Times, 1)}
	}
	return p.sinceLastCheck(now, source, max(f.Times, 1))
}

// recordLogFinding takes one finding from the kernel log.
func (p *probe) recordLogFinding(now Moment, s Sighting) {
	e := &p.Evidence
	e.Log = s.Position
	if until, ok := e.ackedUntil(s.Finding); ok && s.At < until || p.loggedDuringWork(s.At) {
		e.Dismissed = new(e.Log)
	} else if l := p.recordEvents(now, s.Finding, occurrence{at: s.At, times: max(s.Finding.Times, 1)}); l != nil {
		l.Log = s.Position
	}
}

// ackedUntil looks a finding up in ackedBeforeReread. That map is nearly always empty, and
// then no key is built, which matters in a flood of log lines.
func (e *evidence) ackedUntil(f probes.Finding) (until time.Duration, ok bool) {
	if len(e.ackedBeforeReread) > 0 {
		until, ok = e.ackedBeforeReread[latchKey(f)]
	}
	return until, ok
}

var errTooManyCounters = fmt.Errorf("the probe has more than %d counters, so only the most serious are judged", maxBaselines)

// recordCounters takes a check's counters, and reports whether any had moved.
func (p *probe) recordCounters(now Moment, all []probes.Counter) (moved bool, err error) {
	counters := highestRanked(all, maxBaselines, func(c probes.Counter) rank { return p.rankOfReason(c.Finding.Reason, nodeapi.Repeated) })
	if len(counters) < len(all) {
		err = errTooManyCounters
	}
	for _, c := range counters {
		moved = p.recordCounter(now, c) || moved
	}
	// The baselines of counters that have gone are kept in case they come back, until room is needed.
	if e := &p.Evidence; len(e.Baselines) > maxBaselines {
		present := make(map[string]uint64, len(counters))
		for _, c := range counters {
			present[baselineKey(c)] = c.Value
		}
		e.Baselines = present
	}
	return moved, err
}

func baselineKey(c probes.Counter) string {
	return findingKey(c.Finding.Reason.Name, c.Finding.Subject) + " " + counterSource + c.Key
}

const counterSource = "counter "

// recordCounter turns a counter's rise into events, and reports whether it had moved.
func (p *probe) recordCounter(now Moment, c probes.Counter) bool {
	e := &p.Evidence
	key := baselineKey(c)
	last, known := e.Baselines[key]
	if known && last == c.Value {
		return false
	}
	put(&e.Baselines, key, c.Value)
	if _, ok := e.ackedUntil(c.Finding); ok {
		return true
	}

	rise := c.Value
	switch window := lookback(c.Finding); {
	case known && c.Value > last:
		rise = c.Value - last
	case known: // the counter was reset, so its whole value is new
	case c.Age <= 0 || e.skipHistory:
		rise = 0 // the first value is only a baseline
	case window > 0 && c.Age > window:
		// Assume that the events were spread evenly, and count those within the window.
		rise = uint64(float64(c.Value) * window.Seconds() / c.Age.Seconds())
	}
	o := p.sinceLastCheck(now, counterSource+c.Key, rise)
	if !known {
		// A first value covers all of this boot, and more if the host began to count before it.
		o.after = min(0, now.Uptime-max(c.Age, 0))
	}
	if rise > 0 {
		p.recordEvents(now, c.Finding, o)
	}
	return true
}

// lookback is how far back events can matter to a finding; zero means all of this boot.
func lookback(f probes.Finding) time.Duration {
	switch {
	case f.Threshold.Count > 1:
		return f.Threshold.Window
	case f.Reason.Clears == probes.ByQuiet:
		return f.Reason.Quiet
	}
	return 0
}

// recordEvents counts events toward their threshold, and returns their latch if they raise one.
func (p *probe) recordEvents(now Moment, f probes.Finding, o occurrence) *latch {
	e := &p.Evidence
	key := latchKey(f)
	if f.Threshold.Count > 1 && !p.reachesThreshold(key+" "+o.source, f.Threshold, o.at, o.times) {
		return nil
	}
	p.recordEpisode(f, o)
	var expires time.Duration
	if f.Reason.Clears != probes.ByReboot {
		expires = o.at + min(f.Reason.Quiet, maxQuiet)
		if expires <= now.Uptime {
			return nil
		}
	} else if o.at < 0 && e.escalation(toPublished(f), f.Reason, now.Uptime) == "" {
		return nil // the reboot has cleared it
	}
	l := e.Latches[key]
	if l != nil && f.Part.Serial != "" && l.isAboutOtherThan(nodeapi.CleanName(f.Part.Serial)) {
		e.rename(l, l.Finding.Part.Serial) // its name now belongs to another part
		l = nil
	}
	if l == nil {
		if !e.makeRoomForLatch(f.Reason.Name, p.rankNow(f, now)) {
			return nil
		}
		l = &latch{Finding: toPublished(f), reason: f.Reason}
		e.markIfBackAfterReboot(now, l)
		e.addLatch(key, l)
	}
	if l.Finding.ByConfig && !f.ByConfig {
		l.Finding.ByConfig, l.Finding.Message = false, nodeapi.Clean(f.Message) // real damage has followed
	}
	if wider, stronger := l.Finding.Confined && !f.Confined, l.Finding.Action == string(f.Reason.MilderAction) && !f.Milder; wider || stronger {
		l.Finding.Confined = l.Finding.Confined && f.Confined
		l.Finding.Action, l.Finding.Message = string(actionOf(f)), nodeapi.Clean(f.Message) // a worse event has followed
	}
	if l.Finding.Part.Serial == "" && f.Part != (probes.Part{}) {
		l.Finding.Part = l.Finding.Part.Or(partOf(f)) // a counter may know the part where the log did not
	}
	l.reason, l.EarlierBoot = f.Reason, false
	l.Last = max(l.Last, o.at)
	if l.Finding.Clears != nodeapi.ByAck {
		l.Expires = max(l.Expires, expires)
	}
	p.gradeLatch(l, now.Uptime)
	return l
}
