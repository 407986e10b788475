package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/internal/nodeapi"
)

func TestAssessListsProblemsWorstFirst(t *testing.T) {
	for name, c := range map[string]struct {
		node   Node
		change func(Node)
		want   []string
	}{
		"a failure that closes a gate, with a warning and some information": {closedNode("a"), func(n Node) {
			p := &n.Summary.Probes[0]
			p.Findings = append(p.Findings, nodeapi.Finding{Reason: "Corrected", Severity: "warn"}, nodeapi.Finding{Reason: "Size", Severity: "info"})
		}, []string{"closed Uncorrected", "warn Corrected"}},
		"a failure in no gate":            {closedNode("a"), func(n Node) { n.Summary.Gates = nil }, []string{"failing Uncorrected"}},
		"a gate that no probe explains":   {closedNode("a"), func(n Node) { n.Summary.Probes = nil }, []string{"closed GateClosed"}},
		"a probe that has not measured":   {healthyNode("a"), func(n Node) { n.Summary.Probes[0].Status = nodeapi.Unknown }, []string{"unknown NotMeasured"}},
		"writes that are held back":       {healthyNode("a"), func(n Node) { n.Summary.RateLimited = true }, []string{"warn RateLimited"}},
		"a maintenance that has finished": {healthyNode("a"), func(n Node) { Maintenance{Phase: Released}.Record(n.Node) }, nil},
		"silence, maintenance and a bad config": {healthyNode("a"), func(n Node) {
			n.Summary.Probes[0].Silence, n.Summary.ConfigError = &nodeapi.Silence{}, "line 3"
			Maintenance{Phase: Drained}.Record(n.Node)
		}, []string{"warn ConfigInvalid", "silenced Silenced", "maintenance Maintenance"}},
	} {
		t.Run(name, func(t *testing.T) {
			c.change(c.node)
			_, problems := Assess(c.node, nil)
			var got []string
			for _, p := range problems {
				got = append(got, string(p.State)+" "+p.Reason)
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestAssessIgnoresTheReportOfAnUnwatchedNode(t *testing.T) {
	state, problems := Assess(closedNode("a"), &AgentProblem{Reason: AgentSilent})
	assert.Equal(t, Unwatched, state)
	assert.Equal(t, []Problem{{State: Unwatched, Reason: "AgentSilent"}}, problems)
}
