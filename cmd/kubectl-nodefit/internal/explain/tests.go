package explain

import (
	"slices"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/accept"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/nodeapi"
)

// tests shows the last acceptance tests. Their findings come with the gate.
func (p page) tests() {
	result := p.Acceptance.Result
	for _, test := range result.Tests {
		p.field(0, "Test", "%s at %s: %s", test.Name, screen.Time(result.Finished), accept.DescribeStatus(test))
	}
	if a, _ := p.node.Acceptance(); a.Until != 0 && p.Unwatched == nil {
		outcome := "opens without them"
		if a.HoldsAfter {
			outcome = "closes"
		}
		p.field(0, "Tests due", "with no result by %s, the gate %s", p.time(a.Until), outcome)
	}
}

// figures are shown where they may explain something.
func (p page) figures() {
	result := p.Acceptance.Result
	hasFigures := slices.ContainsFunc(result.Tests, func(t acceptance.Test) bool { return len(t.Figures) > 0 })
	if hasFigures && (p.wide || result.Status() != nodeapi.OK) {
		p.Line("")
		accept.PrintFigures(p.Screen, result)
	}
}
