package explain

import (
	"slices"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/runbook"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A Runbook is a link to the manual. It is for a gate, for a probe's findings
// of one reason, or, with neither, for the node as a whole.
type Runbook struct {
	Gate   string `json:"gate,omitempty"`
	Probe  string `json:"probe,omitempty"`
	Reason string `json:"reason,omitempty"`
	URL    string `json:"url"`
}

// findRunbooks lists each link once.
func (r *Report) findRunbooks() (found []Runbook) {
	add := func(book Runbook) {
		if book.URL != "" && !slices.Contains(found, book) {
			found = append(found, book)
		}
	}
	if r.Unwatched != nil {
		add(Runbook{URL: agentRunbook(r.Unwatched.Reason)})
	}
	add(Runbook{URL: configRunbook(r.Summary)})
	add(Runbook{URL: maintenanceRunbook(r.Maintenance)})
	for _, g := range r.verdicts.Gates {
		add(Runbook{Gate: g.Name, URL: gateRunbook(g)})
	}
	for _, probe := range r.verdicts.Probes {
		for _, f := range probe.Findings {
			add(Runbook{Probe: probe.Name, Reason: f.Reason, URL: runbook.ForReason(probe.Name, f.Reason)})
		}
	}
	return found
}

func agentRunbook(reason fleet.AgentReason) string {
	switch reason {
	case fleet.AgentMissing, fleet.AgentNotReady:
		return runbook.AgentsMissing.Link()
	case fleet.AgentSilent, fleet.NodeUnreachable:
		return runbook.AgentsSilent.Link()
	case fleet.StateStale, fleet.StateMissing:
		return runbook.CannotWrite.Link()
	}
	return ""
}

func configRunbook(s *nodeapi.Summary) string {
	if s == nil || s.ConfigError == "" {
		return ""
	}
	return runbook.ConfigInvalid.Link()
}

func maintenanceRunbook(m *fleet.Maintenance) string {
	if m == nil || !m.LeftToAPerson() {
		return ""
	}
	return runbook.NodesHandedOver.Link()
}

// gateRunbook has none for a gate that is closed and has its taint: its findings have the runbooks.
func gateRunbook(g nodeapi.Gate) string {
	switch {
	case g.Withheld == nodeapi.BudgetSpent:
		return runbook.BudgetSpent.Link()
	case g.Withheld == nodeapi.BudgetUnavailable, g.Withheld == nodeapi.WriteDenied:
		return runbook.CannotWrite.Link()
	case g.State != nodeapi.Pending:
		return ""
	case g.Name == nodeapi.AcceptanceName:
		return runbook.TestsOverdue.Link()
	}
	return runbook.GateStuckPending.Link()
}

func (p page) runbook(depth int, url string) {
	if url != "" {
		p.field(depth, "Runbook", "%s", url)
	}
}
