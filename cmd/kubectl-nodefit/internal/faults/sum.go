package faults

import (
	"cmp"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/history"
	"nodefit.io/nodefit/internal/nodeapi"
)

// sumUp counts one node's faults in a period.
func sumUp(h nodeapi.History, since, until time.Time) (faults NodeFaults, byReason map[string]Tally) {
	faults, byReason = NodeFaults{Node: h.Node}, map[string]Tally{}
	var closed, tainted []span
	failed := map[[2]string]bool{}
	for _, e := range history.Since(h.Entries, since) {
		end := cmp.Or(e.Ended, until)
		t := byReason[e.Reason]
		switch {
		case e.Kind == nodeapi.ClosedEntry:
			closed = append(closed, span{e.Began(), end})
			if !e.Tainted.IsZero() {
				tainted = append(tainted, span{e.Tainted, end})
			}
		case e.Kind != nodeapi.FindingEntry, e.EndedBy == nodeapi.EndedByChange: // the entry that follows it counts
		case e.Severity == string(nodeapi.Fail):
			key := [2]string{e.Reason, e.Subject}
			faults.KeepsComingBack, failed[key] = faults.KeepsComingBack || failed[key], true
			if t.Failures == 0 {
				faults.Reasons = append(faults.Reasons, e.Reason)
			}
			t.Failures++
			faults.Failures++
			byReason[e.Reason] = t
		case e.Severity == string(nodeapi.Warn):
			t.Warnings++
			faults.Warnings++
			byReason[e.Reason] = t
		}
	}
	closed = joined(closed)
	faults.Outages, faults.KeepsComingBack = len(closed), faults.KeepsComingBack || len(closed) > 1
	faults.Closed, faults.OutOfService = lengthWithin(closed, since, until), lengthWithin(joined(tainted), since, until)
	return faults, byReason
}

type span struct{ from, to time.Time }

// joined merges the spans that overlap or touch, as when two gates are closed at once.
func joined(spans []span) (merged []span) {
	slices.SortFunc(spans, func(a, b span) int { return a.from.Compare(b.from) })
	for _, s := range spans {
		if last := len(merged) - 1; last < 0 || s.from.Sub(merged[last].to) > 100*time.Millisecond {
			merged = append(merged, s)
		} else if s.to.After(merged[last].to) {
			merged[last].to = s.to
		}
	}
	return merged
}

func lengthWithin(spans []span, since, until time.Time) nodeapi.Seconds {
	var total time.Duration
	for _, s := range spans {
		total += max(0, min(s.to.Sub(since), until.Sub(since))-max(s.from.Sub(since), 0))
	}
	return nodeapi.SecondsOf(total.Round(time.Second))
}
