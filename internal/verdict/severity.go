package verdict

import (
	"slices"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

// SeverityOf returns the severity that a finding would have under this policy,
// whichever policy it was published under. It serves to preview a config.
func (p Policy) SeverityOf(probe ProbePolicy, f nodeapi.Finding) probes.Severity {
	if severity, ok := probe.Severities[f.Reason]; ok {
		return severity
	}
	if i := slices.IndexFunc(probe.Reasons, func(r *probes.Reason) bool { return r.Name == f.Reason }); i >= 0 {
		severity, _ := p.graderFor(probe).severity(probe.Reasons[i], f.Escalated != "")
		return severity
	}
	// The reason is the engine's own, a command's, or that of a later release.
	if newer := f.NewerRuleset; newer.Severity != "" && probes.Ruleset(newer.Ruleset) <= p.ruleset() {
		return probes.Severity(newer.Severity)
	}
	return probes.Severity(f.Severity)
}
