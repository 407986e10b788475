package history

import (
	"slices"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
)

// Merge adds what another copy of the history knows: the file, or the Node's annotation. Either may
// be ahead of the other, after a kill, a full disk or a lost state folder.
func (j *Journal) Merge(other nodeapi.History) {
	before := slices.Clone(j.entries)
	if len(before) == 0 {
		j.dropped = other.Dropped
	}
	for _, e := range Cleaned(other.Entries[max(0, len(other.Entries)-maxEntries):]) {
		i := slices.IndexFunc(j.entries, func(own nodeapi.HistoryEntry) bool {
			return own.Time.Equal(e.Time) && own.Kind == e.Kind && own.Probe == e.Probe && own.Gate == e.Gate && own.Reason == e.Reason
		})
		if i >= 0 {
			j.entries[i] = fuller(j.entries[i], e)
			continue
		}
		// Before the first that is later. The rest stay in the order in which they were made, whatever the clock did.
		at := len(j.entries)
		for at > 0 && len(before) > 0 && j.entries[at-1].Time.After(e.Time) {
			at--
		}
		j.entries = slices.Insert(j.entries, at, e)
	}
	j.dropRepeats()
	j.trim()
	for _, e := range j.entries {
		j.last = latest(j.last, e.Time, e.Ended)
	}
	j.changed = j.changed || !slices.Equal(before, j.entries)
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// fuller joins two copies of one entry.
func fuller(a, b nodeapi.HistoryEntry) nodeapi.HistoryEntry {
	if len(b.Message) > len(a.Message) {
		a.Message = b.Message
	}
	if a.Tainted.IsZero() {
		a.Tainted = b.Tainted
	}
	if a.Ended.IsZero() && !b.Ended.IsZero() {
		a.Ended, a.EndedBy, a.UntilReboot = b.Ended, b.EndedBy, false
	}
	a.Part = a.Part.Or(b.Part)
	return a
}

// dropRepeats keeps the first of what each copy recorded for itself.
func (j *Journal) dropRepeats() {
	var kept Journal
	for _, e := range j.entries {
		switch {
		case e.Kind == nodeapi.BootEntry || e.Kind == nodeapi.ConfigEntry:
			if kept.isLatest(e.Kind, e.ID) {
				continue
			}
		case e.Open() && slices.ContainsFunc(kept.entries, func(k nodeapi.HistoryEntry) bool {
			return k.Open() && sameThing(k, e) && k.Subject == e.Subject && k.Action == e.Action
		}):
			continue
		}
		if e.Kind == nodeapi.BootEntry {
			kept.endAtReboot(e.Time.Add(time.Millisecond))
		}
		kept.entries = append(kept.entries, e)
	}
	j.entries = kept.entries
}

// Cleaned returns entries whose text is safe to show, and bounded. Someone may have edited what was stored.
func Cleaned(entries []nodeapi.HistoryEntry) []nodeapi.HistoryEntry {
	entries = slices.Clone(entries)
	for i := range entries {
		e := &entries[i]
		for _, text := range []*string{
			(*string)(&e.Kind), &e.ID, &e.Gate, &e.Probe, &e.Reason, &e.Severity, &e.Subject, &e.Action, &e.Message, (*string)(&e.EndedBy),
			&e.Part.Kind, &e.Part.Location, &e.Part.Serial, &e.Part.Model, &e.Part.Firmware,
			&e.NewPart.Kind, &e.NewPart.Location, &e.NewPart.Serial, &e.NewPart.Model, &e.NewPart.Firmware,
		} {
			*text = nodeapi.Cut(nodeapi.Clean(*text), maxMessage)
		}
		e.Time, e.Tainted, e.ClosedSince, e.Ended = e.Time.UTC(), e.Tainted.UTC(), e.ClosedSince.UTC(), e.Ended.UTC()
	}
	return entries
}
