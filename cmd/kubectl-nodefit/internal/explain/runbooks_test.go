package explain

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

func TestTextAndJSONLinkToTheRunbookThatFits(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/runbooks.md")
	require.NoError(t, err)
	unwatched := func(reason fleet.AgentReason) Report {
		return Report{Unwatched: &Unwatched{AgentProblem: &fleet.AgentProblem{Reason: reason}}, Summary: &nodeapi.Summary{}}
	}
	gate := func(g nodeapi.Gate) Report { return Report{Summary: &nodeapi.Summary{Gates: []nodeapi.Gate{g}}} }
	stopped := func(m fleet.Maintenance) Report { return Report{Maintenance: &m, Summary: &nodeapi.Summary{}} }
	failing := func(probe string, findings ...nodeapi.Finding) Report {
		return Report{Summary: &nodeapi.Summary{Probes: []nodeapi.Probe{{Name: probe, Status: nodeapi.Fail, Findings: findings}}}}
	}
	for _, c := range []struct {
		name   string
		report Report
		anchor string
	}{
		{"an agent that is not ready", unwatched(fleet.AgentNotReady), "nodefitagentsmissing"},
		{"a silent agent", unwatched(fleet.AgentSilent), "nodefitagentssilent"},
		{"a stale report", unwatched(fleet.StateStale), "nodefitcannotwrite"},
		{"a node that never had an agent", unwatched(fleet.NoAgent), ""},
		{"an invalid config", Report{Summary: &nodeapi.Summary{ConfigError: "line 1"}}, "nodefitconfiginvalid"},
		{"a node that is handed over", stopped(fleet.Maintenance{Owner: fleet.Owner{Kind: fleet.ByRepair}, Failure: "no Job"}), "nodefitnodeshandedover"},
		{"a person's maintenance", stopped(fleet.Maintenance{Failure: "exit status 1"}), ""},
		{"a pending gate", gate(nodeapi.Gate{Name: "gpu", State: nodeapi.Pending}), "nodefitgatestuckpending"},
		{"tests that are due", gate(nodeapi.Gate{Name: "acceptance", State: nodeapi.Pending}), "nodefittestsoverdue"},
		{"a spent budget", gate(nodeapi.Gate{Name: "gpu", State: nodeapi.Closed, Withheld: nodeapi.BudgetSpent}), "nodefitbudgetspent"},
		{"a refused taint", gate(nodeapi.Gate{Name: "gpu", State: nodeapi.Closed, Withheld: nodeapi.WriteDenied}), "nodefitcannotwrite"},
		{"a closed gate", gate(nodeapi.Gate{Name: "gpu", State: nodeapi.Closed}), ""},
		{"two parts with one fault", failing("gpu", nodeapi.Finding{Reason: "GPULost", Subject: "a"}, nodeapi.Finding{Reason: "GPULost", Subject: "b"}), "gpulost"},
		{"a custom probe's own reason", failing("sensor", nodeapi.Finding{Reason: "SensorDown"}), ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := &c.report
			r.node, r.verdicts = fleet.Read(&corev1.Node{}), r.Summary
			var text strings.Builder
			r.Print(screen.New(&text), false)
			if c.anchor == "" {
				assert.Empty(t, r.findRunbooks())
				assert.NotContains(t, text.String(), "Runbook:")
				return
			}
			require.Len(t, r.findRunbooks(), 1)
			assert.Equal(t, "docs/runbooks.md#"+c.anchor, r.findRunbooks()[0].URL)
			assert.Contains(t, text.String(), "Runbook:     docs/runbooks.md#"+c.anchor+"\n")
			assert.True(t, strings.Contains(strings.ToLower(string(manual)), "\n### "+c.anchor+"\n"), "the manual has no such runbook")
		})
	}
}
