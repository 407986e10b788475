package history

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
)

const (
	// maxOpen is how many entries may be open before further warnings are left out. Twice as many stops all.
	maxOpen = 200
	// A gate that was pending, or a probe that could not measure, for less than shortWait is not worth an entry.
	shortWait = time.Minute
)

// A State is what the agent publishes now.
type State struct {
	Summary *nodeapi.Summary
	// Measured reports whether a probe has been checked since it last had reason to be. Until then,
	// that a finding is missing does not show that it has ended.
	Measured func(probe string) bool
	// NodeSeen is false while the Node is not known, with its Taints and its requests.
	NodeSeen bool
	Taints   []nodeapi.Taint
	// ObserveRequested is set while the Node's annotation asks for observe mode.
	ObserveRequested bool
}

// Observe ends the open entries that no longer stand, and opens one for all that is new.
func (j *Journal) Observe(now time.Time, s State) {
	standing, open := s.standing(now), 0
	for i := range j.entries {
		e := &j.entries[i]
		if !e.Open() {
			continue
		}
		at := slices.IndexFunc(standing, func(other nodeapi.HistoryEntry) bool { return sameThing(*e, other) })
		switch {
		case s.liftsTaint(*e):
			j.end(now, e, nodeapi.EndedByChange)
			standing = append(withoutGate(standing, e.Gate), nodeapi.HistoryEntry{Kind: e.Kind, Gate: e.Gate, Message: e.Message, ClosedSince: e.Began()})
			continue
		case at >= 0 && !hasChanged(*e, standing[at]):
			j.update(now, e, standing[at])
			standing = slices.Delete(standing, at, at+1)
		case at >= 0:
			j.end(now, e, nodeapi.EndedByChange)
			continue
		case s.showsEnd(*e):
			j.end(now, e, j.causeOfEnd(*e, s))
			continue
		case e.Kind == nodeapi.ClosedEntry: // it is pending after a reboot, and still not open
			standing = withoutGate(standing, e.Gate)
			// The node may have gone down before its agent saw the taint.
			hasTaint := slices.ContainsFunc(s.Taints, func(t nodeapi.Taint) bool { return t.Key == s.Summary.FailedPrefix+e.Gate })
			if hasTaint && e.Tainted.IsZero() && s.Summary.Mode == nodeapi.Enforce {
				e.Tainted, j.changed = e.GuessTainted(j.beforeThisBoot()), true
			}
		}
		open++
	}
	if j.changed {
		j.entries = slices.DeleteFunc(j.entries, func(e nodeapi.HistoryEntry) bool { return isWait(e) && !e.Open() && e.Ended.Sub(e.Time) < shortWait })
	}
	for _, e := range standing {
		if open < maxOpen || open < 2*maxOpen && e.Severity != string(nodeapi.Warn) {
			j.add(now, e)
			open++
		}
	}
	maps.DeleteFunc(j.causes, func(probe string, _ nodeapi.EndedBy) bool {
		_, runs := s.Summary.Probe(probe)
		return !runs || s.Measured(probe)
	})
}

func withoutGate(entries []nodeapi.HistoryEntry, gate string) []nodeapi.HistoryEntry {
	return slices.DeleteFunc(entries, func(e nodeapi.HistoryEntry) bool { return e.Gate == gate })
}

func (j *Journal) beforeThisBoot() []nodeapi.HistoryEntry {
	for i, e := range slices.Backward(j.entries) {
		if e.Kind == nodeapi.BootEntry {
			return j.entries[:i]
		}
	}
	return nil
}

func isWait(e nodeapi.HistoryEntry) bool {
	return e.Kind == nodeapi.PendingEntry || e.Kind == nodeapi.FindingEntry && e.Reason == nodeapi.CheckFailed
}

// standing returns an entry for everything that lasts, and stands now.
func (s State) standing(now time.Time) (entries []nodeapi.HistoryEntry) {
	if s.ObserveRequested {
		entries = append(entries, nodeapi.HistoryEntry{Kind: nodeapi.ObserveEntry})
	}
	for _, p := range s.Summary.Probes {
		if p.Silence != nil {
			entries = append(entries, nodeapi.HistoryEntry{Kind: nodeapi.SilenceEntry, Probe: p.Name, Message: nodeapi.Cut("until "+p.Silence.String(), maxMessage)})
			continue
		}
		for _, f := range p.Findings {
			if p.ShowsFault(f) || p.Status == nodeapi.Unknown && f.Reason == nodeapi.CheckFailed && p.Condition != "" {
				entries = append(entries, entryOf(p.Name, f))
			}
		}
	}
	for _, g := range s.Summary.Gates {
		e := nodeapi.HistoryEntry{Kind: nodeapi.PendingEntry, Gate: g.Name, Message: strings.Join(g.Causes, ", ")}
		if g.State == nodeapi.Closed {
			e.Kind = nodeapi.ClosedEntry
			if g.Taint != nil && s.Summary.Mode == nodeapi.Enforce && slices.Contains(s.Taints, *g.Taint) {
				e.Tainted = now.UTC().Truncate(time.Second)
			}
		}
		if g.State != nodeapi.Open {
			entries = append(entries, e)
		}
	}
	if led := s.Summary.Identify; led.Lit {
		entries = append(entries, nodeapi.HistoryEntry{Kind: nodeapi.IdentifyEntry, Message: nodeapi.Requester(led.Request)})
	}
	return entries
}

func entryOf(probe string, f nodeapi.Finding) nodeapi.HistoryEntry {
	mayBeHeld := f.Action == "replace" && f.Severity == string(nodeapi.Fail)
	return nodeapi.HistoryEntry{
		Kind: nodeapi.FindingEntry, Probe: probe, Reason: f.Reason, Severity: f.Severity, Subject: f.Subject, Action: f.Action, Part: f.Part,
		Message: f.Detail(), UntilReboot: (f.Clears == nodeapi.ByReboot || f.Clears == nodeapi.ByQuiet) && !mayBeHeld,
	}
}

// sameThing follows a part that has been moved or renamed.
func sameThing(a, b nodeapi.HistoryEntry) bool {
	if a.Kind != b.Kind || a.Gate != b.Gate || a.Probe != b.Probe || a.Reason != b.Reason {
		return false
	}
	if a.Part.Serial != "" && b.Part.Serial != "" {
		// The ports of one card share its serial number.
		return a.Part.Serial == b.Part.Serial && (a.Subject == b.Subject || a.Action == "replace" && b.Action == a.Action)
	}
	return a.Subject == b.Subject
}

// liftsTaint reports whether observe mode takes the taint from a gate that has not opened. Until the
// Node is seen the mode is not known, since the Node's labels choose the config's overrides.
func (s State) liftsTaint(e nodeapi.HistoryEntry) bool {
	if e.Kind != nodeapi.ClosedEntry || e.Tainted.IsZero() || !s.NodeSeen || s.Summary.Mode == nodeapi.Enforce {
		return false
	}
	g, exists := s.Summary.Gate(e.Gate)
	return exists && g.State != nodeapi.Open
}

// hasChanged reports whether an open entry must end, and go on in another.
func hasChanged(e, now nodeapi.HistoryEntry) bool {
	if e.Kind == nodeapi.SilenceEntry {
		return e.Message != now.Message
	}
	return e.Severity != now.Severity || e.Action != now.Action
}

// update adds what has become known since an entry was opened.
func (j *Journal) update(at time.Time, e *nodeapi.HistoryEntry, now nodeapi.HistoryEntry) {
	before := *e
	e.Part = e.Part.Or(now.Part)
	if e.Tainted.IsZero() && !now.Tainted.IsZero() {
		e.Tainted = j.stamp(at)
	}
	// What a gate waits for at first is mostly checks that have not finished.
	if e.Kind == nodeapi.PendingEntry && at.Sub(e.Time) > shortWait/2 && now.Message != "" {
		e.Message = nodeapi.Cut(now.Message, maxMessage)
	}
	j.changed = j.changed || *e != before
}

// showsEnd reports whether something that does not stand now is known to have ended.
func (s State) showsEnd(e nodeapi.HistoryEntry) bool {
	switch e.Kind {
	case nodeapi.FindingEntry:
		p, runs := s.Summary.Probe(e.Probe)
		return !runs || s.Measured(e.Probe) && (p.Status != nodeapi.Unknown || e.Reason == nodeapi.CheckFailed)
	case nodeapi.ClosedEntry:
		g, _ := s.Summary.Gate(e.Gate)
		return s.NodeSeen && g.State != nodeapi.Pending
	}
	return s.NodeSeen || e.Kind == nodeapi.PendingEntry
}

func (j *Journal) causeOfEnd(e nodeapi.HistoryEntry, s State) nodeapi.EndedBy {
	if e.Kind == nodeapi.PendingEntry {
		if g, _ := s.Summary.Gate(e.Gate); g.State == nodeapi.Closed {
			return nodeapi.EndedByChange
		}
	}
	if e.Kind != nodeapi.FindingEntry {
		return ""
	}
	if _, runs := s.Summary.Probe(e.Probe); !runs {
		return nodeapi.EndedByConfig
	}
	var replaced nodeapi.EndedBy
	if slices.ContainsFunc(j.entries, func(r nodeapi.HistoryEntry) bool {
		return r.Kind == nodeapi.ReplacedEntry && r.Part.Is(e.Part) && r.Time.After(e.Time)
	}) {
		replaced = nodeapi.EndedByReplacement
	}
	return cmp.Or(replaced, j.causes[e.Probe])
}
