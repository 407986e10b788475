package verdict

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

const (
	// repeatWindow is how soon damage must return, in a later boot, to make a repeat offender.
	repeatWindow = 7 * 24 * time.Hour
	// These bound what a log full of distinct subjects can make us remember.
	maxLatches   = 128
	maxTallies   = 1024
	maxBaselines = 16384
)

// evidence turns events, which happen once, into findings that stand until they clear.
type evidence struct {
	// Log is the last record that counted. The log is read from its start each
	// time the agent starts, and nothing up to here counts again.
	Log host.Position `json:"log,omitzero"`
	// Dismissed is where the log stood when evidence was last cleared by hand or by a repair.
	Dismissed *host.Position    `json:"dismissed,omitempty"`
	Baselines map[string]uint64 `json:"baselines,omitempty"`
	Tallies   map[string]tally  `json:"tallies,omitempty"`
	Latches   map[string]*latch `json:"latches,omitempty"`
	// Episodes are kept for the findings whose reason has an Escalation.
	Episodes map[string]*episodes `json:"episodes,omitempty"`
	// PastDamage date the damage that reboots have cleared.
	PastDamage map[string]time.Time `json:"offences,omitempty"`

	// skipHistory is set when counters were acknowledged and their baselines then lost.
	skipHistory bool
	// ackedBeforeReread holds the adopted latches that were acknowledged before their evidence
	// had been read again, with the moment by which they had been published.
	ackedBeforeReread map[string]time.Duration
	// mildest is at or below the level of every latch, and spares a flood the search for one.
	mildest level
}

// A latch is a finding that outlasts its evidence.
type latch struct {
	// Finding has the first message, and the severity that the ruleset in force
	// gives it. After a rollback, an older agent publishes that severity as it is.
	Finding nodeapi.Finding `json:"finding"`
	Last    time.Duration   `json:"last"`
	Expires time.Duration   `json:"expires,omitempty"`
	// Log is the latest record behind it; zero if only a counter is.
	Log host.Position `json:"log,omitzero"`
	// EventSent is set once an Event has announced it.
	EventSent bool `json:"told,omitempty"`

	// reason is nil for a stored latch whose reason the probe does not declare.
	reason *probes.Reason
	// adopted is set if it came from the Node. Last is then the second in which that was written.
	adopted bool
}

func findingKey(reason, subject string) string { return reason + " " + subject }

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

// markRepeat makes damage that a recent reboot failed to cure outlast the next.
func (e *evidence) markRepeat(now Moment, l *latch) {
	last, ok := e.PastDamage[keyOf(l.Finding)]
	// A negative age means that a clock is wrong, and errs toward releasing.
	if age := now.Wall.Sub(last); ok && l.Finding.Clears == nodeapi.ByReboot && age >= 0 && age <= repeatWindow {
		l.Finding.Clears = nodeapi.ByAck
	}
}

func (e *evidence) keep(key string, l *latch) {
	put(&e.Latches, key, l)
	e.mildest = min(e.mildest, findingLevel(l.Finding))
}

// passes adds to a tally, and reports whether it has reached the threshold.
func (e *evidence) passes(key string, threshold probes.Rate, at time.Duration, n uint64) bool {
	t, known := e.Tallies[key]
	if !known && len(e.Tallies) >= maxTallies {
		e.dropStaleTallies()
	}
	t = t.add(at, n, threshold.Window)
	put(&e.Tallies, key, t)
	return t.total() >= threshold.Count
}

// dropStaleTallies forgets the stalest quarter, so that a flood of subjects seldom pays for the sorting.
func (e *evidence) dropStaleTallies() {
	type aged struct {
		key  string
		last time.Duration
	}
	all := make([]aged, 0, len(e.Tallies))
	for key, t := range e.Tallies {
		all = append(all, aged{key, t.last()})
	}
	slices.SortFunc(all, func(a, b aged) int { return cmp.Or(cmp.Compare(a.last, b.last), cmp.Compare(a.key, b.key)) })
	for _, stale := range all[:len(all)/4] {
		delete(e.Tallies, stale.key)
	}
}

// dropMilder forgets the newest of the mildest latches, if that is milder than
// limit. So a flood of subjects cannot keep the published ones turning over.
func (e *evidence) dropMilder(limit level) bool {
	if limit <= e.mildest {
		return false
	}
	var key string
	var least *latch
	for k, l := range e.Latches {
		if least == nil || cmp.Or(compareSeverity(l.Finding, least.Finding), cmp.Compare(least.Last, l.Last), cmp.Compare(key, k)) < 0 {
			key, least = k, l
		}
	}
	if e.mildest = findingLevel(least.Finding); limit <= e.mildest {
		return false
	}
	delete(e.Latches, key)
	return true
}

// dismiss clears the latches that match.
func (e *evidence) dismiss(match func(key string, l *latch) bool) {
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

// rebooted returns what carries over from the boot that began at booted.
func (e *evidence) rebooted(now Moment, booted time.Time) evidence {
	next := evidence{PastDamage: e.PastDamage, Episodes: e.episodesAfterReboot(now, booted)}
	for key, l := range e.Latches {
		switch l.Finding.Clears {
		case nodeapi.ByAck:
			put(&next.Latches, key, &latch{Finding: l.Finding, EventSent: l.EventSent})
		case nodeapi.ByReboot:
			put(&next.PastDamage, key, booted.Add(l.Last))
		}
	}
	maps.DeleteFunc(next.PastDamage, func(_ string, at time.Time) bool { return now.Wall.Sub(at).Abs() > repeatWindow })
	return next
}

// finding is the latch as it is published. Its end is rounded up, so that a
// stream of events does not become a stream of writes.
func (l *latch) finding() nodeapi.Finding {
	f := l.Finding
	f.Until = roundUp(l.Expires)
	return f
}

func roundUp(moment time.Duration) nodeapi.Seconds {
	const grain = 5 * time.Minute
	return nodeapi.SecondsOf((moment + grain - 1).Truncate(grain))
}
