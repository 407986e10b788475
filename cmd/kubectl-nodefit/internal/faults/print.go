package faults

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/history"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/words"
)

// maxRows is the length of a list of nodes, unless the output is wide.
const maxRows = 10

// Print implements [screen.Report].
func (r *Report) Print(s *screen.Screen, wide bool) {
	t := r.Total
	s.Line("Since %s, %d of %s had a fault: %s and %s.", r.Since.Format(time.RFC3339), t.Faulty, words.Count(t.Nodes, "node"),
		words.Count(t.Failures, "failure"), words.Count(t.Warnings, "warning"))
	if t.Faulty > 0 || len(r.Affected) > 0 {
		s.Line("Nodes were out of service for %s in all, and had a gate closed for %s.", length(t.OutOfService), length(t.Closed))
		r.printReasons(s)
		printGroups(s, "MODEL", r.ByModel)
		printGroups(s, "POOL", r.ByPool)
		printNodes(s, "KEEPS COMING BACK", slices.DeleteFunc(slices.Clone(r.Affected), func(n NodeFaults) bool { return !n.KeepsComingBack }), wide)
		printNodes(s, "FAILED ONCE", slices.DeleteFunc(slices.Clone(r.Affected), func(n NodeFaults) bool { return n.KeepsComingBack }), wide)
	}
	if len(r.Incomplete) > 0 {
		s.Line("")
		s.Line("The true figures are higher. Not all failures fitted in the history of %s.", words.Names(r.Incomplete, wide))
	}
	if len(r.WithoutHistory) > 0 {
		s.Line("")
		s.Line("Not counted: %s. A node has no history if %s.", words.Names(r.WithoutHistory, wide), noHistory)
	}
}

func length(s nodeapi.Seconds) string { return history.Length(s.Duration()) }

func (r *Report) printReasons(s *screen.Screen) {
	rows := [][]string{{"REASON", "NODES", "FAILURES", "WARNINGS"}}
	for _, g := range r.ByReason {
		rows = append(rows, []string{g.Name, strconv.Itoa(g.Nodes), strconv.Itoa(g.Failures), strconv.Itoa(g.Warnings)})
	}
	s.Line("")
	s.Table(rows)
}

func printGroups(s *screen.Screen, heading string, groups []*Group) {
	rows := [][]string{{heading, "NODES", "FAULTY", "FAILURES", "WARNINGS", "OUT OF SERVICE", "CLOSED"}}
	for _, g := range groups {
		rows = append(rows, []string{
			g.Name, strconv.Itoa(g.Nodes), strconv.Itoa(g.Faulty), strconv.Itoa(g.Failures), strconv.Itoa(g.Warnings), length(g.OutOfService), length(g.Closed),
		})
	}
	s.Line("")
	s.Table(rows)
}

func printNodes(s *screen.Screen, heading string, nodes []NodeFaults, wide bool) {
	if len(nodes) == 0 {
		return
	}
	shown := nodes
	if !wide {
		shown = nodes[:min(len(nodes), maxRows)]
	}
	rows := [][]string{{heading, "OUTAGES", "FAILURES", "OUT OF SERVICE", "CLOSED", "REASONS"}}
	for _, n := range shown {
		rows = append(rows, []string{n.Node, strconv.Itoa(n.Outages), strconv.Itoa(n.Failures), length(n.OutOfService), length(n.Closed), strings.Join(n.Reasons, ", ")})
	}
	s.Line("")
	s.Table(rows)
	if rest := len(nodes) - len(shown); rest > 0 {
		s.Line("... and %d more; -o wide lists them all.", rest)
	}
}
