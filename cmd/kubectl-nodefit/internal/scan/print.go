package scan

import (
	"slices"
	"strings"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/words"
)

// examples is how many nodes of a group show their evidence, unless the output is wide.
const examples = 3

// Print gives each group a few lines, however many nodes it has. The counts come last, next to the prompt.
func (r *Report) Print(s *screen.Screen, wide bool) {
	var shortened bool
	var information []string
	for _, g := range r.Groups {
		if g.Status == informational && !wide {
			information = append(information, nodeapi.CleanName(g.Probe+" "+g.Reason)+" on "+words.Count(len(g.Nodes), "node"))
			continue
		}
		shortened = g.print(s, wide) || shortened
		s.Line("")
	}
	if wide {
		s.VerdictTable(r.nodeTable(), 1)
		s.Line("")
	}
	if len(information) > 0 {
		s.Line("For information: %s.", words.Names(information, false))
	}
	if shortened || len(information) > 0 {
		s.Line("With -o wide or -o json, a scan shows every node and finding.")
	}
	for _, note := range r.Notes {
		s.Line("%s", note)
	}
	format, counts := screen.Counts(statuses, r.Statuses)
	s.Line("%s: "+format+".", append([]any{words.Count(r.Total, "node")}, counts...)...)
}

// print reports whether it has left anything out.
func (g *Group) print(s *screen.Screen, wide bool) (shortened bool) {
	heading := screen.Coloured{Verdict: string(g.Status), Text: strings.ToUpper(string(g.Status))}
	s.Line("%s %s on %s", heading, nodeapi.CleanName(strings.TrimSpace(g.Probe+" "+g.Reason)), words.Count(len(g.Nodes), "node"))
	shown := g.cases
	if !wide {
		shown = slices.CompactFunc(slices.Clone(shown), func(a, b nodeFinding) bool { return a.node == b.node })
		shown = shown[:min(len(shown), examples)]
	}
	for _, c := range shown {
		s.Line("  %s: %s", c.node, nodeapi.Clean(nodeapi.Finding{Subject: c.Subject, Message: c.Message}.Text()))
		if c.Part != (nodeapi.Part{}) {
			s.Line("    Part: %s", c.Part.Clean())
		}
	}
	if !wide && len(g.Nodes) > examples {
		s.Line("  Also on %s.", words.Names(g.Nodes[examples:], false))
	} else if more := len(g.cases) - len(shown); more > 0 {
		s.Line("  And %s.", words.Count(more, "more such finding"))
	}
	if remedy := g.cases[0].Remedy; remedy != "" {
		s.Line("  Remedy: %s", nodeapi.Clean(remedy))
	}
	return len(shown) < len(g.cases)
}

func (r *Report) nodeTable() [][]string {
	table := [][]string{{"NODE", "STATUS", "GATES THAT WOULD CLOSE"}}
	for _, node := range r.Nodes {
		var closed []string
		for _, g := range node.Gates {
			if g.State == nodeapi.Closed {
				closed = append(closed, g.Name)
			}
		}
		table = append(table, []string{node.Name, string(node.Status), nodeapi.Clean(strings.Join(closed, ","))})
	}
	return table
}
