package accept

import (
	"cmp"
	"fmt"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/nodeapi"
)

// Print shows the figures, and then each test with its findings.
func (r *Report) Print(s *screen.Screen, _ bool) {
	switch {
	case r.DryRun:
		s.Line("%s: would ask for its tests", r.Node)
		return
	case r.Result.ID() == "":
		s.Line("%s: its tests have been asked for", r.Node)
		return
	case len(r.Result.Tests) == 0:
		s.Line("%s: %s", r.Node, r.Result.Describe())
	}
	if PrintFigures(s, r.Result) {
		s.Line("")
	}
	for _, test := range r.Result.Tests {
		s.Line("Test %s: %s", test.Name, DescribeStatus(test))
		for _, f := range test.Findings {
			s.Line("  %s: %s", f.Reason, f.Text())
			if part := f.Part.String(); part != "" {
				s.Line("    Part: %s", part)
			}
		}
	}
}

// DescribeStatus also says where the log is, if it has been kept.
func DescribeStatus(test acceptance.Test) string {
	words := map[nodeapi.Status]string{nodeapi.OK: "passed", nodeapi.Warn: "passed with a warning", nodeapi.Fail: "failed"}
	text := cmp.Or(words[test.Status], "could not be run")
	if test.Job != "" {
		text += "; its log is that of the Job " + test.Job
	}
	return text
}

// PrintFigures prints a table, and reports whether there was any figure for it.
func PrintFigures(s *screen.Screen, result acceptance.Result) bool {
	table := [][]string{{"TEST", "FIGURE", "SLOWEST", "VALUE", "PEERS' MEDIAN"}}
	for _, test := range result.Tests {
		for _, f := range test.Figures {
			peers := "too few peers"
			if result.BesidePods {
				peers = "not compared"
			} else if f.Peers > 0 {
				peers = fmt.Sprintf("%s of %d nodes", acceptance.Number(f.Median), f.Peers)
			}
			table = append(table, []string{test.Name, f.Name, f.Subject, acceptance.Number(f.Value) + " " + f.Unit, peers})
		}
	}
	if len(table) > 1 {
		s.Table(table)
	}
	return len(table) > 1
}
