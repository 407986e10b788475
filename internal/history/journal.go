// Package history keeps and shows what has happened on a node. It does no I/O, and is given the time.
//
//	published state ──Observe──┐            ┌──▶ History ─────▶ the file, and /history
//	boots, configs, notes ─────┼─▶ Journal ─┤
//	the file, the Node ──Merge─┘            └──▶ Annotation ──▶ the Node
//
// A finding, a closed gate or a silence is one entry from its start to its end, so that dropping
// entries never leaves half of one. An entry is open until it has ended. A closed gate goes on in a
// new entry when observe mode lifts its taint. [Steps] turns entries into the lines that a person reads.
package history

import (
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
)

const (
	// maxEntries bounds a journal. When it is reached, a tenth are dropped.
	maxEntries = 1000
	maxMessage = 256
	idLength   = 8
)

// A Journal is one node's history. The zero value is empty. It is not safe for concurrent use.
type Journal struct {
	entries []nodeapi.HistoryEntry
	dropped time.Time
	changed bool
	// last is the time of the latest change.
	last time.Time
	// causes holds, by probe, what has just happened that may end its findings.
	causes map[string]nodeapi.EndedBy
}

// TakeChanged reports whether the journal has changed since the last call.
func (j *Journal) TakeChanged() bool {
	changed := j.changed
	j.changed = false
	return changed
}

// History returns a copy of the whole journal.
func (j *Journal) History(node string) nodeapi.History {
	return nodeapi.History{Version: nodeapi.HistoryVersion, Node: node, Dropped: j.dropped, Entries: append([]nodeapi.HistoryEntry{}, j.entries...)}
}

// stamp returns the time for a change. Changes at one moment get a millisecond each, to keep their order.
func (j *Journal) stamp(now time.Time) time.Time {
	now = now.UTC().Truncate(time.Millisecond)
	if behind := j.last.Sub(now); behind >= 0 && behind < time.Second {
		now = j.last.Add(time.Millisecond)
	}
	j.last, j.changed = now, true
	return now
}

func (j *Journal) add(at time.Time, e nodeapi.HistoryEntry) {
	e.Time, e.Message = j.stamp(at), nodeapi.Cut(e.Message, maxMessage)
	j.entries = append(j.entries, e)
	j.trim()
}

func (j *Journal) end(at time.Time, e *nodeapi.HistoryEntry, by nodeapi.EndedBy) {
	e.Ended, e.EndedBy, e.UntilReboot = j.stamp(at), by, false
	if e.Ended.Before(e.Time) { // the clock was put back
		e.Ended = e.Time
	}
}

// Note adds something that happened at one moment.
func (j *Journal) Note(now time.Time, e nodeapi.HistoryEntry) {
	j.add(now, e)
	switch e.Kind {
	case nodeapi.AckEntry:
		j.setCause(e.Probe, nodeapi.EndedByAck)
	case nodeapi.ReplacedEntry:
		j.setCause(e.Probe, nodeapi.EndedByReplacement)
	}
}

func (j *Journal) setCause(probe string, by nodeapi.EndedBy) {
	if j.causes == nil {
		j.causes = map[string]nodeapi.EndedBy{}
	}
	j.causes[probe] = by
}

// isLatest reports whether the latest entry of a kind has an id.
func (j *Journal) isLatest(kind nodeapi.EntryKind, id string) bool {
	for _, e := range slices.Backward(j.entries) {
		if e.Kind == kind {
			return e.ID == id
		}
	}
	return false
}

func shortID(id string) string {
	if id = nodeapi.Clean(id); len(id) == len("00000000-0000-0000-0000-000000000000") {
		return strings.ToValidUTF8(id[:idLength], "") // a UUID
	}
	return nodeapi.Cut(id, 4*idLength)
}

// Boot adds the present boot, unless it is known.
func (j *Journal) Boot(now, booted time.Time, id string) {
	if id = shortID(id); j.isLatest(nodeapi.BootEntry, id) {
		return
	}
	if booted.Before(j.last) { // one of the two boots' clocks is wrong
		booted = now
	}
	j.add(booted, nodeapi.HistoryEntry{Kind: nodeapi.BootEntry, ID: id})
	j.endAtReboot(booted)
	for _, e := range j.entries {
		if e.Open() && e.Kind == nodeapi.FindingEntry {
			j.setCause(e.Probe, nodeapi.EndedByReboot)
		}
	}
}

// endAtReboot ends the entries that last only until a reboot.
func (j *Journal) endAtReboot(at time.Time) {
	for i := range j.entries {
		if e := &j.entries[i]; e.Open() && e.UntilReboot {
			j.end(at, e, nodeapi.EndedByReboot)
		}
	}
}

// Config adds the config in force, unless it is the same as before.
func (j *Journal) Config(now time.Time, id, description string) {
	if !j.isLatest(nodeapi.ConfigEntry, id) {
		j.add(now, nodeapi.HistoryEntry{Kind: nodeapi.ConfigEntry, ID: id, Message: nodeapi.Clean(description)})
	}
}
