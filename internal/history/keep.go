package history

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
)

// A class is a sort of entry. Each keeps its newest, and gets a share of the room, so that a flood
// of one sort cannot push out the others. What a class does not use goes to the rest.
type class int

const (
	failures class = iota
	closedGates
	replacements
	warnings
	boots
	acks
	configs
	others
	// waits are not worth room on the Node.
	waits
)

var shares = [...]int{failures: 6, closedGates: 6, replacements: 3, warnings: 3, boots: 3, acks: 2, configs: 1, others: 1, waits: 1}

// classOfKind is for the entries that are neither waits nor failures.
var classOfKind = map[nodeapi.EntryKind]class{
	nodeapi.FindingEntry: warnings, nodeapi.ClosedEntry: closedGates, nodeapi.ReplacedEntry: replacements,
	nodeapi.BootEntry: boots, nodeapi.AckEntry: acks, nodeapi.ConfigEntry: configs,
}

func classOf(e nodeapi.HistoryEntry) class {
	switch {
	case isWait(e):
		return waits
	case e.Kind == nodeapi.FindingEntry && e.Severity == string(nodeapi.Fail):
		return failures
	}
	if c, ok := classOfKind[e.Kind]; ok {
		return c
	}
	return others
}

// A ranked is an entry's index, and its place in its class: 0 for the one that matters most.
type ranked struct {
	index, place int
	class        class
}

// byImportance puts first the entries that are most worth keeping. Within a class, those are the
// open ones, and then the newest.
func byImportance(entries []nodeapi.HistoryEntry) []ranked {
	order := make([]ranked, 0, len(entries))
	var counts [len(shares)]int
	for _, open := range []bool{true, false} {
		for i := range slices.Backward(entries) {
			if entries[i].Open() == open {
				c := classOf(entries[i])
				order = append(order, ranked{index: i, place: counts[c], class: c})
				counts[c]++
			}
		}
	}
	slices.SortFunc(order, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(a.place*shares[b.class], b.place*shares[a.class]), cmp.Compare(a.class, b.class))
	})
	return order
}

// droppedUntil moves the time up to which the failures and the closed gates are incomplete.
func droppedUntil(before time.Time, e nodeapi.HistoryEntry) time.Time {
	if c := classOf(e); c != failures && c != closedGates {
		return before
	}
	return latest(before, e.Time, e.Ended)
}

// trim never drops an open entry, which would only be opened again.
func (j *Journal) trim() {
	if len(j.entries) <= maxEntries {
		return
	}
	drop := map[int]bool{}
	for _, r := range slices.Backward(byImportance(j.entries)) {
		if e := j.entries[r.index]; !e.Open() && len(j.entries)-len(drop) > maxEntries*9/10 {
			drop[r.index], j.dropped = true, droppedUntil(j.dropped, e)
		}
	}
	var kept []nodeapi.HistoryEntry
	for i, e := range j.entries {
		if !drop[i] {
			kept = append(kept, e)
		}
	}
	j.entries = kept[max(0, len(kept)-maxEntries):] // only an edited file has that many open
}

const (
	// annotationMessage is the most of a message that goes onto the Node.
	annotationMessage = 120
	// frameSize is room for all of a History but its entries.
	frameSize = len(`{"version":1,"dropped":"2006-01-02T15:04:05.000Z","entries":[]}`)
	// detailed is how many entries of each class keep their details, if not all fit.
	detailed = 2
)

// Annotation returns the value of the history annotation: the entries that matter most, in at most
// [nodeapi.MaxHistory] bytes.
func (j *Journal) Annotation() string {
	order := slices.DeleteFunc(byImportance(j.entries), func(r ranked) bool { return r.class == waits })
	kept := j.pick(order, len(order))
	if len(kept) < len(order) {
		kept = j.pick(order, detailed)
	}
	h := nodeapi.History{Version: nodeapi.HistoryVersion, Dropped: j.dropped, Entries: []nodeapi.HistoryEntry{}}
	for i, e := range j.entries {
		if short, ok := kept[i]; ok {
			h.Entries = append(h.Entries, short)
		} else {
			h.Dropped = droppedUntil(h.Dropped, e)
		}
	}
	text, _ := json.Marshal(h) // pick has encoded each entry
	return string(text)
}

// pick returns as many entries as fit, by their index.
func (j *Journal) pick(order []ranked, withDetails int) map[int]nodeapi.HistoryEntry {
	kept, room := map[int]nodeapi.HistoryEntry{}, nodeapi.MaxHistory-frameSize
	var full [len(shares)]bool
	for _, r := range order {
		if full[r.class] {
			continue
		}
		e := j.entries[r.index]
		e.Message = nodeapi.Cut(e.Message, annotationMessage)
		if r.place >= withDetails && e.Kind == nodeapi.FindingEntry {
			e.Message, e.Part.Model, e.Part.Firmware = "", "", ""
		}
		text, err := json.Marshal(e)
		if full[r.class] = err != nil || len(text)+1 > room; !full[r.class] {
			kept[r.index], room = e, room-len(text)-1
		}
	}
	return kept
}
