package faults

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/internal/nodeapi"
)

func TestSumUp(t *testing.T) {
	// The period is from hour 10 to hour 20. Hour 0 stands for no time.
	hour := func(n int) time.Time {
		if n == 0 {
			return time.Time{}
		}
		return time.Date(2030, 1, 1, n, 0, 0, 0, time.UTC)
	}
	closed := func(from, tainted, to int) nodeapi.HistoryEntry {
		return nodeapi.HistoryEntry{Kind: nodeapi.ClosedEntry, Time: hour(from), Tainted: hour(tainted), Ended: hour(to)}
	}
	finding := func(severity string, from, to int, by nodeapi.EndedBy) nodeapi.HistoryEntry {
		return nodeapi.HistoryEntry{Kind: nodeapi.FindingEntry, Reason: "R", Severity: severity, Time: hour(from), Ended: hour(to), EndedBy: by}
	}
	type entries = []nodeapi.HistoryEntry
	for name, tc := range map[string]struct {
		entries entries
		want    NodeFaults
	}{
		"over before the period": {entries{closed(1, 1, 9), finding("fail", 1, 9, "")}, NodeFaults{}},
		"from before it, and still": {
			entries{closed(1, 1, 0), finding("fail", 1, 0, "")},
			NodeFaults{Tally: Tally{Failures: 1, Closed: 36000, OutOfService: 36000}, Outages: 1, Reasons: []string{"R"}},
		},
		"in observe mode for a while": {
			entries{closed(11, 11, 12), {Kind: nodeapi.ClosedEntry, ClosedSince: hour(11), Time: hour(12), Tainted: hour(14), Ended: hour(15)}},
			NodeFaults{Tally: Tally{Closed: 14400, OutOfService: 7200}, Outages: 1},
		},
		"its first entry was dropped": {
			entries{{Kind: nodeapi.ClosedEntry, ClosedSince: hour(11), Time: hour(12), Ended: hour(15)}},
			NodeFaults{Tally: Tally{Closed: 14400}, Outages: 1},
		},
		"two gates at once":        {entries{closed(11, 11, 13), closed(12, 12, 14)}, NodeFaults{Tally: Tally{Closed: 10800, OutOfService: 10800}, Outages: 1}},
		"withheld by the budget":   {entries{closed(11, 13, 14)}, NodeFaults{Tally: Tally{Closed: 10800, OutOfService: 3600}, Outages: 1}},
		"twice, in observe mode":   {entries{closed(11, 0, 12), closed(13, 0, 14)}, NodeFaults{Tally: Tally{Closed: 7200}, Outages: 2, KeepsComingBack: true}},
		"a warning that got worse": {entries{finding("warn", 11, 12, nodeapi.EndedByChange), finding("fail", 12, 13, "")}, NodeFaults{Tally: Tally{Failures: 1}, Reasons: []string{"R"}}},
	} {
		got, _ := sumUp(nodeapi.History{Entries: tc.entries}, hour(10), hour(20))
		assert.Equal(t, tc.want, got, name)
	}
}
