package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
)

const observeAnnotation = nodeapi.ModeAnnotation + "=" + string(nodeapi.Observe)

// A Step is one line of a history: the start of an entry, or its end.
type Step struct {
	Time time.Time
	// What is a word such as "fail", "cleared" or "boot".
	What   string
	Detail string
}

// Since returns the entries that had not ended by some time.
func Since(entries []nodeapi.HistoryEntry, since time.Time) []nodeapi.HistoryEntry {
	return slices.DeleteFunc(append([]nodeapi.HistoryEntry{}, entries...), func(e nodeapi.HistoryEntry) bool {
		return !e.Open() && latest(e.Time, e.Ended).Before(since)
	})
}

// Steps returns what happened, in order.
func Steps(entries []nodeapi.HistoryEntry) (steps []Step) {
	for _, e := range Cleaned(entries) {
		what, detail := start(e)
		steps = append(steps, Step{e.Time, what, detail})
		if taintedLater(e) {
			steps = append(steps, Step{e.Tainted, "tainted", "gate " + e.Gate + ", closed for " + Length(e.Tainted.Sub(e.Began()))})
		}
		if !e.Ended.IsZero() && e.EndedBy != nodeapi.EndedByChange {
			what, detail := end(e)
			steps = append(steps, Step{e.Ended, what, detail})
		}
	}
	slices.SortStableFunc(steps, func(a, b Step) int { return a.Time.Compare(b.Time) })
	return steps
}

// taintedLater reports whether a gate's taint came back, or was held up by the mode or the budget.
// One that follows the closing at once is not worth a line.
func taintedLater(e nodeapi.HistoryEntry) bool {
	return !e.Tainted.IsZero() && (!e.ClosedSince.IsZero() || e.Tainted.Sub(e.Time) >= shortWait)
}

// Table returns the steps under a heading.
func Table(entries []nodeapi.HistoryEntry) [][]string {
	rows := [][]string{{"TIME", "EVENT", "DETAIL"}}
	for _, s := range Steps(entries) {
		rows = append(rows, []string{s.Time.Format(time.RFC3339), s.What, s.Detail})
	}
	return rows
}

func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// prefixed returns "" for an empty text.
func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func start(e nodeapi.HistoryEntry) (what, detail string) {
	switch e.Kind {
	case nodeapi.FindingEntry:
		if e.Reason == nodeapi.CheckFailed {
			return "unknown", join(": ", e.Probe, e.Message)
		}
		return e.Severity, join("; ", join(": ", e.Probe, join(" ", e.Reason, e.Subject), e.Message), e.Part.String(), prefixed("action: ", e.Action))
	case nodeapi.ClosedEntry:
		if !e.ClosedSince.IsZero() {
			return "untainted", "gate " + e.Gate + " is still closed, but the node is in observe mode"
		}
		return "closed", "gate " + e.Gate + prefixed(", by ", e.Message)
	case nodeapi.PendingEntry:
		return "pending", "gate " + e.Gate + prefixed(", waiting for ", e.Message)
	case nodeapi.SilenceEntry:
		if silence, err := nodeapi.ParseSilence(strings.TrimPrefix(e.Message, "until ")); err == nil {
			e.Message = silence.Describe()
		}
		return "silenced", join(" ", e.Probe, e.Message)
	case nodeapi.IdentifyEntry:
		return "identify", join(" ", "the chassis LED was lit", e.Message)
	case nodeapi.ObserveEntry:
		return "mode", "the annotation " + observeAnnotation + " was set"
	case nodeapi.BootEntry:
		return "boot", "the node started" + prefixed(", boot ", e.ID)
	case nodeapi.AckEntry:
		return "acknowledged", join(" ", e.Probe, e.Message)
	case nodeapi.RecheckEntry:
		return "recheck", join(" ", "asked for", e.Message)
	case nodeapi.ConfigEntry:
		return "config", join(": ", e.ID, e.Message)
	case nodeapi.ReplacedEntry:
		return "replaced", fmt.Sprintf("%s; the new one is %s", e.Part, e.NewPart)
	}
	return string(e.Kind), join(" ", e.Gate, e.Probe, e.Reason, e.Subject, e.Message)
}

func end(e nodeapi.HistoryEntry) (what, detail string) {
	after := "after " + Length(e.Ended.Sub(e.Began()))
	switch e.Kind {
	case nodeapi.FindingEntry:
		if e.Reason == nodeapi.CheckFailed {
			return "measured", e.Probe + ", " + after
		}
		return "cleared", fmt.Sprintf("%s: %s, by %s, %s", e.Probe, join(" ", e.Reason, e.Subject), cmp.Or(e.EndedBy, "recovery"), after)
	case nodeapi.ClosedEntry, nodeapi.PendingEntry:
		return "open", "gate " + e.Gate + ", " + after
	case nodeapi.SilenceEntry:
		return "resumed", e.Probe + ", " + after
	case nodeapi.IdentifyEntry:
		return "identify", "the chassis LED was put out, " + after
	case nodeapi.ObserveEntry:
		return "mode", "the annotation " + observeAnnotation + " was removed, " + after
	}
	return "ended", join(" ", string(e.Kind), e.Gate, e.Probe) + ", " + after
}
