package nodeapi

import (
	"encoding/json"
	"fmt"
	"time"

	"nodefit.io/nodefit/internal/jsonerr"
)

const (
	// HistoryVersion changes only when an old reader would misread the new format.
	HistoryVersion = 1
	// MaxHistory is the most bytes that HistoryAnnotation may have.
	MaxHistory = 4 << 10
)

// A History is what has happened on a node: the value of HistoryAnnotation, the content of the
// journal's file, and the body of /history.
type History struct {
	Version int `json:"version"`
	// Node is left out of the annotation.
	Node string `json:"node,omitempty"`
	// Dropped is the latest time covered by a failure or a closed gate that was left out for lack
	// of room. Counts of those are complete only after it.
	Dropped time.Time `json:"dropped,omitzero"`
	// Entries are oldest first.
	Entries []HistoryEntry `json:"entries"`
}

// An EntryKind says what a HistoryEntry records. A reader must put up with kinds that it does not know.
type EntryKind string

// These last for a time, and have no Ended while they do.
const (
	FindingEntry  EntryKind = "finding"
	ClosedEntry   EntryKind = "closed"  // a gate, from closing until it opens, through any reboots
	PendingEntry  EntryKind = "pending" // a gate that is slow to open
	SilenceEntry  EntryKind = "silence"
	IdentifyEntry EntryKind = "identify"
	ObserveEntry  EntryKind = "observe" // ModeAnnotation, while it is on the Node
)

// These happen at one moment.
const (
	BootEntry     EntryKind = "boot"
	AckEntry      EntryKind = "ack"
	RecheckEntry  EntryKind = "recheck"
	ConfigEntry   EntryKind = "config"
	ReplacedEntry EntryKind = "replaced"
)

// A HistoryEntry is one thing that happened. Times are by the node's clock.
type HistoryEntry struct {
	Time time.Time `json:"time"`
	Kind EntryKind `json:"kind"`
	// ID is the start of a boot's id, or of a config's checksum.
	ID    string `json:"id,omitempty"`
	Gate  string `json:"gate,omitempty"`
	Probe string `json:"probe,omitempty"`
	// These are the finding's.
	Reason   string `json:"reason,omitempty"`
	Severity string `json:"severity,omitempty"`
	Subject  string `json:"subject,omitempty"`
	Action   string `json:"action,omitempty"`
	// Part is the finding's part, or the one that was replaced. NewPart has what differs in its replacement.
	Part    Part   `json:"part,omitzero"`
	NewPart Part   `json:"newPart,omitzero"`
	Message string `json:"message,omitempty"`
	// UntilReboot is set while a finding stands that the next reboot will end.
	UntilReboot bool `json:"untilReboot,omitempty"`
	// Tainted is when a closed gate's taint came onto the Node.
	Tainted time.Time `json:"tainted,omitzero"`
	// ClosedSince is when the gate closed, if that was before Time. An entry holds one spell with a
	// taint, so a closed gate goes on in a new one when observe mode lifts its taint.
	ClosedSince time.Time `json:"closedSince,omitzero"`
	Ended       time.Time `json:"ended,omitzero"`
	EndedBy     EndedBy   `json:"endedBy,omitempty"`
}

// EndedBy says what ended an entry. It is empty for one that ended by itself.
type EndedBy string

const (
	EndedByReboot      EndedBy = "reboot"
	EndedByAck         EndedBy = "acknowledgement"
	EndedByReplacement EndedBy = "replacement"
	// EndedByConfig is for a probe or a gate that the config no longer has.
	EndedByConfig EndedBy = "config"
	// EndedByChange is for what goes on in a new entry, as with another severity or action.
	EndedByChange EndedBy = "change"
)

// Lasts reports whether the entry is of a kind that has an end.
func (e HistoryEntry) Lasts() bool {
	switch e.Kind {
	case FindingEntry, ClosedEntry, PendingEntry, SilenceEntry, IdentifyEntry, ObserveEntry:
		return true
	}
	return false
}

// Began returns when the entry's subject began, which may be in an earlier entry.
func (e HistoryEntry) Began() time.Time {
	if e.ClosedSince.IsZero() {
		return e.Time
	}
	return e.ClosedSince
}

// GuessTainted returns when a closed gate's taint came, for one that its entry has missed. A taint
// follows within moments of the closing, or of the last of the entries that may have changed the mode.
func (e HistoryEntry) GuessTainted(entries []HistoryEntry) time.Time {
	guess := e.Time
	for _, other := range entries {
		if other.Kind == ConfigEntry && other.Time.After(guess) {
			guess = other.Time
		}
		if other.Kind == ObserveEntry && other.Ended.After(guess) {
			guess = other.Ended
		}
	}
	return guess
}

// Open reports whether the entry has yet to end.
func (e HistoryEntry) Open() bool { return e.Ended.IsZero() && e.Lasts() }

// ParseHistory decodes a History.
func ParseHistory(data []byte) (History, error) {
	var h History
	err := json.Unmarshal(data, &h)
	switch {
	case h.Version > HistoryVersion, err == nil && h.Version != HistoryVersion:
		return History{}, fmt.Errorf("it has version %d, and this release reads version %d", h.Version, HistoryVersion)
	case err != nil:
		return History{}, jsonerr.Reword(err)
	}
	return h, nil
}

// ReadHistory decodes the history annotation. Without one, the History has no version.
func ReadHistory(annotations map[string]string) (History, error) {
	text, ok := annotations[HistoryAnnotation]
	if !ok {
		return History{}, nil
	}
	h, err := ParseHistory([]byte(text))
	if err != nil {
		return History{}, fmt.Errorf("annotation %s: %w", HistoryAnnotation, err)
	}
	return h, nil
}
