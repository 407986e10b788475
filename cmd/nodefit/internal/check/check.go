// Package check runs every probe once, with no cluster and no damping.
package check

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/probeconf"
	"nodefit.io/nodefit/internal/runner"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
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
	list := slices.DeleteFunc(cfg.Entries(), func(p probeconf.Entry) bool { return len(only) > 0 && !slices.Contains(only, p.Name) })
	// This also leaves out the acceptance probe, which has no entry, since it shows what is on the Node.
	chosen := func(name string) bool {
		return slices.ContainsFunc(list, func(p probeconf.Entry) bool { return p.Name == name })
	}
	j := &judge{host: env.Host, checked: map[string]bool{}}
	j.engine = verdict.New(j.now(), env.Host.BootID(), undamped(cfg.Policy, chosen), verdict.State{})

	r := runner.New(ctx, env)
	defer r.Stop()
	r.Configure(list, j.engine.LogPosition)
	for r.Poll(j); len(j.checked) < len(list); r.Poll(j) {
		select {
		case <-time.After(r.Launch(j)):
		case <-r.Ready():
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return j.report(), nil
}

// undamped narrows a policy to the chosen probes, and removes what needs time or a cluster:
// damping, start-up-only gates and other writers' conditions.
func undamped(full verdict.Policy, chosen func(string) bool) verdict.Policy {
	policy := verdict.Policy{Labels: full.Labels, Ruleset: full.Ruleset}
	for _, p := range full.Probes {
		if chosen(p.Name) {
			p.Damping = verdict.Damping{}
			policy.Probes = append(policy.Probes, p)
		}
	}
	for _, g := range full.Gates {
		g.StartupOnly, g.Conditions = false, nil
		g.Probes = slices.DeleteFunc(slices.Clone(g.Probes), func(name string) bool { return !chosen(name) })
		policy.Gates = append(policy.Gates, g)
	}
	return policy
}

// judge lets each probe be checked once.
type judge struct {
	host    *host.Host
	engine  *verdict.Engine
	checked map[string]bool
}

func (j *judge) now() verdict.Moment {
	return verdict.Moment{Uptime: j.host.Uptime(), Wall: j.host.Now()}
}

func (j *judge) Advise(probe string) verdict.Advice { return verdict.Advice{Paused: j.checked[probe]} }

func (j *judge) RecordLogFinding(s verdict.Sighting) { j.engine.RecordLogFinding(j.now(), s) }

func (j *judge) Record(r verdict.Report, _ time.Duration) {
	j.checked[r.Probe] = true
	j.engine.Record(j.now(), r)
}

func (j *judge) report() *Report {
	plan := j.engine.Step(j.now())
	report := &Report{APIVersion: "nodefit.io/v1", Ruleset: plan.Summary.Ruleset, Probes: []Probe{}, Gates: []Gate{}, Labels: plan.Labels}
	report.Parts = plan.Summary.Parts
	maps.DeleteFunc(report.Labels, func(key, _ string) bool { return strings.HasPrefix(key, nodeapi.GateLabelPrefix) })
	for _, p := range plan.Summary.Probes {
		if p.Condition == "" && len(p.Findings) == 0 { // it only declares features, and has no findings
			continue
		}
		entry := Probe{Name: p.Name, Status: p.Status, Findings: []Finding{}}
		for _, f := range j.engine.Findings(p.Name) {
			entry.Findings = append(entry.Findings, newFinding(f))
		}
		report.Probes = append(report.Probes, entry)
	}
	for _, g := range plan.Summary.Gates {
		report.Gates = append(report.Gates, Gate{g.Name, g.State})
	}
	return report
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
