package check

import (
	"maps"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes/host"
)

// A Judge turns what probes find into a Report, as the agent would but with no damping.
type Judge struct {
	host   *host.Host
	engine *verdict.Engine
}

// NewJudge returns a Judge of the named probes, or of all of them if none is named.
func NewJudge(h *host.Host, cfg *config.Config, only []string) *Judge {
	j := &Judge{host: h}
	policy := undamped(cfg.Policy, func(probe string) bool {
		return isChosen(only, probe) && (!cfg.Policy.Acceptance || probe != nodeapi.AcceptanceName) // which shows what is on the Node
	})
	j.engine = verdict.New(j.now(), h.BootID(), policy, verdict.State{})
	return j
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

func (j *Judge) now() verdict.Moment {
	return verdict.Moment{Uptime: j.host.Uptime(), Wall: j.host.Now()}
}

// Advise hands a probe what its earlier checks left for the next.
func (j *Judge) Advise(probe string) verdict.Advice { return j.engine.Advise(probe) }

// RecordLogFinding takes a finding from the kernel log.
func (j *Judge) RecordLogFinding(s verdict.Sighting) { j.engine.RecordLogFinding(j.now(), s) }

// Record takes the outcome of a check.
func (j *Judge) Record(r verdict.Report, _ time.Duration) { j.engine.Record(j.now(), r) }

// Report returns the verdicts as they are now.
func (j *Judge) Report() *Report {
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
