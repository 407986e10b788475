// Package check runs every probe once, with no cluster and no damping.
package check

import (
	"context"
	"slices"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

// A Report is the outcome. Its JSON is a public format.
type Report struct {
	APIVersion string            `json:"apiVersion"`
	Ruleset    int               `json:"ruleset"`
	Probes     []Probe           `json:"probes"`
	Gates      []Gate            `json:"gates"`
	Labels     map[string]string `json:"labels"`
	// Parts are for "nodefit inventory".
	Parts nodeapi.PartList `json:"-"`
}

// A Probe is one probe's verdict.
type Probe struct {
	Name     string         `json:"name"`
	Status   nodeapi.Status `json:"status"`
	Findings []Finding      `json:"findings"`
}

// A Finding is one thing that a probe noticed. Its fields mean what those of [nodeapi.Finding] do.
type Finding struct {
	Reason       string                  `json:"reason"`
	Severity     string                  `json:"severity"`
	Subject      string                  `json:"subject"`
	Part         nodeapi.Part            `json:"part,omitzero"`
	Message      string                  `json:"message"`
	Remedy       string                  `json:"remedy,omitempty"`
	Action       string                  `json:"action"`
	Clears       nodeapi.Clears          `json:"clears,omitempty"`
	Escalated    nodeapi.Escalated       `json:"escalated,omitempty"`
	NewerRuleset nodeapi.RulesetSeverity `json:"newerRuleset,omitzero"`
}

func newFinding(f nodeapi.Finding) Finding {
	return Finding{
		Reason:       f.Reason,
		Severity:     f.Severity,
		Subject:      f.Subject,
		Part:         f.Part,
		Message:      f.Detail(),
		Remedy:       f.Remedy,
		Action:       f.Action,
		Clears:       f.Clears,
		Escalated:    f.Escalated,
		NewerRuleset: f.NewerRuleset,
	}
}

// A Gate is the state that a gate of a running node would reach.
type Gate struct {
	Name  string            `json:"name"`
	State nodeapi.GateState `json:"state"`
}

// Run checks the named probes, or all of them if none is named.
func Run(ctx context.Context, env probes.Env, cfg *config.Config, only []string) (*Report, error) {
	session := Start(ctx, env, cfg, only)
	defer session.Stop()
	judge := NewJudge(env.Host, cfg, only)
	if err := session.Look(ctx, judge); err != nil {
		return nil, err
	}
	return judge.Report(), nil
}

// isChosen reports whether a probe is among the named ones, or none is named.
func isChosen(only []string, probe string) bool {
	return len(only) == 0 || slices.Contains(only, probe)
}

// Status is the worst of the probes' statuses.
func (r *Report) Status() nodeapi.Status {
	for _, status := range []nodeapi.Status{nodeapi.Fail, nodeapi.Warn, nodeapi.Unknown} {
		if len(r.probesWith(status)) > 0 {
			return status
		}
	}
	return nodeapi.OK
}

func (r *Report) probesWith(status nodeapi.Status) (names []string) {
	for _, p := range r.Probes {
		if p.Status == status {
			names = append(names, p.Name)
		}
	}
	return names
}
