package verdict

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

const (
	// repeatWindow is how soon damage must come back in a later boot, for a reboot to stop
	// clearing it.
	repeatWindow = 7 * 24 * time.Hour
	// These limit the memory that a log with many different subjects can use.
	maxLatches   = 128
	maxTallies   = 1024
	maxBaselines = 16384
	// maxSpareLatches are on top of maxLatches. See makeRoomForLatch.
	maxSpareLatches = 128
)

// evidence turns events, which happen once, into findings that stay until they clear.
type evidence struct {
	// Log is the last record that counted. The log is read from its start each
	// time the agent starts, and nothing up to here counts again.
	Log host.Position `json:"log,omitzero"`
	// Dismissed is the value that Log had when an acknowledgement or a repair last cleared a
	// latch.
	Dismissed *host.Position `json:"dismissed,omitempty"`
	// Baselines hold the last value of each counter.
	Baselines map[string]uint64 `json:"baselines,omitempty"`
	// Tallies count the events of the findings that have a threshold.
	Tallies map[string]tally  `json:"tallies,omitempty"`
	Latches map[string]*latch `json:"latches,omitempty"`
	// Episodes are kept for the findings whose reason has an Escalation.
	Episodes map[string]*episodes `json:"episodes,omitempty"`
	// PastDamage holds, for each latch that a reboot cleared, when its last event happened.
	PastDamage map[string]time.Time `json:"offences,omitempty"`
	// PastSerials holds the serial number of the part behind each of those, where it was known.
	PastSerials map[string]string `json:"offenders,omitempty"`

	// skipHistory makes the first value of each counter only a baseline. It is set when the
	// counters were acknowledged, and their baselines were then lost.
	skipHistory bool
	// ackedBeforeReread holds the adopted latches that were acknowledged before this process
	// had read their evidence again. The value is a moment by which the latch had been
	// published: log records from before it do not count.
	ackedBeforeReread map[string]time.Duration
}

// A latch is a finding that stays after the event that caused it.
type latch struct {
	// Finding has the first message, and the severity that the ruleset in force
	// gives it. After a rollback, an older agent publishes that severity as it is.
	Finding nodeapi.Finding `json:"finding"`
	// Last is the time of its latest event. Expires is when it clears by quiet; zero if it
	// does not.
	Last    time.Duration `json:"last"`
	Expires time.Duration `json:"expires,omitempty"`
	// Log is the latest record behind it; zero if only a counter is.
	Log host.Position `json:"log,omitzero"`
	// EventSent is set once an Event has announced it.
	EventSent bool `json:"told,omitempty"`
	// EarlierBoot is set if all its events were before this boot.
	EarlierBoot bool `json:"earlierBoot,omitempty"`
	// UntilReplaced is set if it outlasts reboots only because its part must be replaced.
	UntilReplaced bool `json:"untilReplaced,omitempty"`
	// Assumed is set while its part's serial number is that of a [listedPart] with the same flag.
	Assumed bool `json:"assumed,omitempty"`

	// reason is nil for a stored latch whose reason the probe does not declare.
	reason *probes.Reason
	// rank is that of the finding as it is published.
	rank rank
	// adopted is set if it came from the Node. Last is then the second in which that was written.
	adopted bool
}

func findingKey(reason, subject string) string { return reason + " " + subject }

func reasonOfKey(key string) string {
	reason, _, _ := strings.Cut(key, " ")
	return reason
}

func keyOf(f nodeapi.Finding) string { return findingKey(f.Reason, f.Subject) }

func latchKey(f probes.Finding) string { return findingKey(f.Reason.Name, subject(f)) }

// put assigns to a map that may be nil.
func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

// dismissed reports whether a record is older than the last clearing of evidence.
func (e *evidence) dismissed(position host.Position) bool {
	return e.Dismissed != nil && !position.After(*e.Dismissed)
}

// markIfBackAfterReboot handles damage that a recent reboot cleared and that has come back.
// Another reboot will not clear it: only an acknowledgement does.
func (e *evidence) markIfBackAfterReboot(now Moment, l *latch) {
	last, ok := e.PastDamage[keyOf(l.Finding)]
	if serial := e.PastSerials[keyOf(l.Finding)]; serial != "" && l.isAboutOtherThan(serial) {
		return
	}
	// A negative age means that a clock is wrong. Then choose the milder result.
	if age := now.Wall.Sub(last); ok && l.Finding.Clears == nodeapi.ByReboot && age >= 0 && age <= repeatWindow {
		l.Finding.Clears = nodeapi.ByAck
		// That is a second episode, even if the first went with the state file.
		if l.reason != nil && l.reason.Escalation.AcrossBoots && l.reason.Escalation.Episodes == 2 {
			if ep := e.episodesOf(l.Finding, l.reason.Escalation); ep != nil && !ep.Ended {
				l.Finding.Escalated = nodeapi.Repeated
			}
		}
	}
}

func (e *evidence) addLatch(key string, l *latch) { put(&e.Latches, key, l) }

// makeRoomForLatch reports whether a new latch may be added, and removes a milder one if it must.
//
// A latch is refused only when maxLatches others are at least as serious, so a flood of
// subjects cannot keep replacing the published ones. Each reason also keeps one latch, however
// mild, because a later config or ruleset may make it the most serious of all.
func (e *evidence) makeRoomForLatch(reason string, r rank) bool {
	if len(e.Latches) < maxLatches {
		return true
	}
	asSerious, represented := 0, false
	for _, l := range e.Latches {
		if l.rank >= r {
			asSerious++
			represented = represented || l.Finding.Reason == reason
		}
	}
	if asSerious >= maxLatches && represented {
		return false
	}
	perReason := map[string]int{}
	for _, l := range e.Latches {
		perReason[l.Finding.Reason]++
	}
	return e.evictMildest(func(l *latch) bool { return l.rank < r && perReason[l.Finding.Reason] > 1 }) ||
		len(e.Latches) < maxLatches+maxSpareLatches ||
		e.evictMildest(func(l *latch) bool { return l.rank < r })
}

// evictMildest removes the newest of the mildest latches that may go, and reports whether there was one.
func (e *evidence) evictMildest(mayGo func(*latch) bool) bool {
	var key string
	var least *latch
	for k, l := range e.Latches {
		if mayGo(l) && (least == nil || cmp.Or(cmp.Compare(l.rank, least.rank), cmp.Compare(least.Last, l.Last), cmp.Compare(key, k)) < 0) {
			key, least = k, l
		}
	}
	if least != nil {
		delete(e.Latches, key)
	}
	return least != nil
}

// dismissLatches clears the latches that match.
func (e *evidence) dismissLatches(match func(key string, l *latch) bool) {
	for key, l := range e.Latches {
		if match(key, l) {
			delete(e.Latches, key)
			e.Dismissed = new(e.Log)
		}
	}
}

// expire clears the latches that have been quiet for long enough, and the episodes that can no longer count.
func (e *evidence) expire(uptime time.Duration) {
	maps.DeleteFunc(e.Latches, func(_ string, l *latch) bool { return l.Expires != 0 && l.Expires <= uptime })
	maps.DeleteFunc(e.Episodes, func(_ string, ep *episodes) bool { return !ep.Reported && ep.Expires < uptime })
}

// afterReboot returns what carries over from the boot that began at booted.
func (e *evidence) afterReboot(now Moment, booted time.Time) evidence {
	next := evidence{PastDamage: e.PastDamage, PastSerials: e.PastSerials, Episodes: e.episodesAfterReboot(now, booted)}
	for key, l := range e.Latches {
		switch l.Finding.Clears {
		case nodeapi.ByAck:
			put(&next.Latches, key, &latch{Finding: l.Finding, EventSent: l.EventSent, EarlierBoot: true, UntilReplaced: l.UntilReplaced})
		case nodeapi.ByReboot:
			put(&next.PastDamage, key, booted.Add(l.Last))
			put(&next.PastSerials, key, l.Finding.Part.Serial)
		}
	}
	maps.DeleteFunc(next.PastDamage, func(_ string, at time.Time) bool { return now.Wall.Sub(at).Abs() > repeatWindow })
	maps.DeleteFunc(next.PastSerials, func(key, serial string) bool { return serial == "" || next.PastDamage[key].IsZero() })
	return next
}

// finding is the latch as it is published. Its end time is rounded up, so that each further
// event does not cause a write to the Node.
func (l *latch) finding() nodeapi.Finding {
	f := l.Finding
	f.Until = roundUp(l.Expires)
	return f
}

func roundUp(moment time.Duration) nodeapi.Seconds {
	const step = 5 * time.Minute
	return nodeapi.SecondsOf((moment + step - 1).Truncate(step))
}
