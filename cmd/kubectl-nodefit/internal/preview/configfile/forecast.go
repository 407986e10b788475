//go:build linux

package configfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/preview"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
)

// A forecaster works out one node's Forecast.
type forecaster struct {
	preview.Forecast
	policy verdict.Policy
	node   fleet.Node
	today  *nodeapi.Summary
}

func forecastNode(c *nodeConfig, n fleet.Node, agentProblem *fleet.AgentProblem) preview.Forecast {
	f := forecaster{policy: c.policy, node: n, today: n.Verdicts(agentProblem)}
	switch {
	case agentProblem != nil:
		return f.withoutReport(string(agentProblem.Reason) + ": there is no report to trust")
	case n.Summary.Shortened:
		return f.withoutReport("the report was shortened to fit on the Node")
	case n.FirstRelease():
		f.cannotTell("newer keys and rules", "the agent is of the first release")
	}
	f.FailsToday = slices.ContainsFunc(f.today.Probes, func(p nodeapi.Probe) bool { return p.Status == nodeapi.Fail }) ||
		slices.ContainsFunc(f.today.Gates, func(g nodeapi.Gate) bool { return g.State == nodeapi.Closed })
	for _, p := range c.probes {
		f.addProbe(p)
	}
	for _, g := range c.policy.Gates {
		f.addGate(g)
	}
	f.addAgentsPreview(c.probes)
	f.JoinTaint, f.FailedPrefix = c.policy.Taints.PendingPrefix, c.policy.Taints.FailedPrefix
	return f.Forecast
}

func (f *forecaster) cannotTell(what, why string) {
	if untold := (preview.Untold{What: what, Why: why}); !slices.Contains(f.Untold, untold) {
		f.Untold = append(f.Untold, untold)
	}
}

// withoutReport is the forecast for a node whose annotation cannot be used. It keeps today's failures in view.
func (f *forecaster) withoutReport(why string) preview.Forecast {
	f.cannotTell("anything", why)
	for _, p := range f.today.Probes {
		if p.Status == nodeapi.Fail && len(p.Findings) > 0 {
			gates := f.gatesClosedBy(p.Name, probes.Fail)
			f.addFailure(preview.Failure{Probe: p.Name, Reason: p.Findings[0].Reason, Why: "its condition shows it today"}, gates)
		}
	}
	return f.Forecast
}

func (f *forecaster) addProbe(p probeConfig) {
	key := p.key()
	published, runs := f.today.Probe(p.Name)
	today := report{published, f.node}
	switch {
	case p.Custom:
		f.cannotTell(key, "a custom probe runs only on the node")
	case !runs:
		f.cannotTell(key, "the probe does not run there today")
		return
	case today.Silence != nil:
		f.cannotTell(key, "the probe is silenced")
		return
	case today.Status == nodeapi.Unknown:
		f.cannotTell(key, "the probe cannot measure today")
		return
	case len(p.unjudged) > 0 && !today.absent():
		f.cannotTell(key+": "+strings.Join(p.unjudged, ", "), "agents do not publish their settings, or the readings that these apply to")
	}
	expected, allTold := f.judgeExpect(p, today)
	for _, finding := range expected {
		f.addFinding(p, today, finding, finding.Message)
	}
	for _, finding := range today.Findings {
		judgedAgain := allTold && p.expectation.raised != nil && p.expectation.raised(today, finding)
		if !judgedAgain && !slices.ContainsFunc(expected, sameAs(finding)) {
			f.addFinding(p, today, finding, "")
		}
	}
}

func (p probeConfig) key() string {
	if p.Custom {
		return "custom." + p.Name
	}
	return "probes." + p.Name
}

func sameAs(a nodeapi.Finding) func(nodeapi.Finding) bool {
	return func(b nodeapi.Finding) bool { return a.Reason == b.Reason && a.Subject == b.Subject }
}

// judgeExpect returns the findings that the file's "expect" would raise.
func (f *forecaster) judgeExpect(p probeConfig, today report) (findings []nodeapi.Finding, allTold bool) {
	allTold = true
	for _, s := range p.expect {
		key := p.key() + "." + s.key
		j := p.expectation.judges[s.key](today, s.value)
		if j.untold != "" {
			f.cannotTell(key, j.untold)
			allTold = false
		}
		for _, finding := range j.findings {
			finding.Message = key + " " + finding.Message
			findings = append(findings, finding)
		}
	}
	return findings, allTold
}

// addFinding adds a failure, if the finding would fail its probe or close a gate. If why is empty, it works that out.
func (f *forecaster) addFinding(p probeConfig, today report, finding nodeapi.Finding, why string) {
	severity := f.policy.SeverityOf(p.ProbePolicy, finding)
	gates := f.gatesClosedBy(p.Name, severity)
	if severity != probes.Fail && len(gates) == 0 {
		return
	}
	var before probes.Severity
	if i := slices.IndexFunc(today.Findings, sameAs(finding)); i >= 0 {
		before = probes.Severity(today.Findings[i].Severity)
	}
	failure := preview.Failure{New: true, Probe: p.Name, Reason: finding.Reason}
	_, regraded := p.Severities[finding.Reason]
	switch newGate := slices.IndexFunc(gates, func(g verdict.GatePolicy) bool { return !f.holdsToday(g, p.Name, before) }); {
	case severity.Above(before) && regraded:
		failure.Why = fmt.Sprintf("%s.severities makes it %s", p.key(), severity)
	case severity.Above(before) && finding.NewerRuleset.Severity != "":
		failure.Why = fmt.Sprintf("ruleset %d makes it %s", f.policy.Ruleset, severity)
	case severity.Above(before):
		failure.Why = fmt.Sprintf("the file leaves it at its default, %s", severity)
	case newGate >= 0 && severity == probes.Warn:
		failure.Why = fmt.Sprintf("gates.%s has failOn: warn", gates[newGate].Name)
	case newGate >= 0:
		failure.Why = fmt.Sprintf("it fails today, but does not close gate %s", gates[newGate].Name)
	default:
		failure.New, failure.Why = false, "it fails today"
	}
	failure.Why = cmp.Or(why, failure.Why)
	f.addFailure(failure, gates)
}

func (f *forecaster) gatesClosedBy(probe string, severity probes.Severity) (gates []verdict.GatePolicy) {
	for _, g := range f.policy.Gates {
		if slices.Contains(g.Probes, probe) && (severity == probes.Fail || severity == probes.Warn && g.FailOnWarn) {
			gates = append(gates, g)
		}
	}
	return gates
}

// holdsToday reports whether a member, with its severity of today, already does to a gate all that it would under the file.
func (f *forecaster) holdsToday(g verdict.GatePolicy, member string, severity probes.Severity) bool {
	today, _ := f.today.Gate(g.Name)
	holdsAtNextBoot := severity == probes.Fail && slices.Contains(slices.Concat(today.Probes, today.Conditions), member)
	return slices.Contains(today.Causes, member) || g.StartupOnly && holdsAtNextBoot
}

func (f *forecaster) addFailure(failure preview.Failure, gates []verdict.GatePolicy) {
	var closes bool
	for _, g := range gates {
		today, known := f.today.Gate(g.Name)
		closes = closes || !g.StartupOnly || known && today.State != nodeapi.Open
		failure.Gates = append(failure.Gates, g.Name)
	}
	switch {
	case len(gates) == 0:
		failure.Effect = preview.NoGate
	case !closes:
		failure.Effect = preview.AtNextBoot
	case f.policy.Mode == nodeapi.Observe, nodeapi.ObserveRequested(f.node.Annotations):
		failure.Effect = preview.Observed
	default:
		failure.Effect = preview.Taints
	}
	f.Failures = append(f.Failures, failure)
}

// addGate judges the other writers' conditions that a gate requires, and lists the gate if the node would have it.
func (f *forecaster) addGate(g verdict.GatePolicy) {
	for _, required := range g.Conditions {
		switch c := f.node.Condition(corev1.NodeConditionType(required.Type)); {
		case c.Status == corev1.ConditionStatus(required.Status):
		case isUnknown(c):
			f.cannotTell("gates."+g.Name+".conditions", required.Type+" is missing or Unknown, which holds the gate pending after a boot")
		default:
			f.addFailure(preview.Failure{
				New: !f.holdsToday(g, required.Type, probes.Fail), Probe: required.Type, Reason: cmp.Or(nodeapi.Clean(c.Reason), string(c.Status)),
				Why: fmt.Sprintf("gates.%s.conditions needs it to be %s", g.Name, required.Status),
			}, []verdict.GatePolicy{g})
		}
	}
	f.addUnknownCauses(g)
	anyPresent := slices.ContainsFunc(g.Probes, func(name string) bool {
		p, _ := f.today.Probe(name)
		return p.Status != nodeapi.Absent || f.fails(name)
	})
	if anyPresent || len(g.Conditions) > 0 {
		f.Gates = append(f.Gates, nodeapi.Gate{Name: g.Name, State: nodeapi.Closed, Probes: g.Probes, Taint: &nodeapi.Taint{Effect: g.Effect}})
	}
}

// addUnknownCauses adds the members that closed a gate and cannot be measured now. They keep it closed.
func (f *forecaster) addUnknownCauses(g verdict.GatePolicy) {
	today, _ := f.today.Gate(g.Name)
	if today.State != nodeapi.Closed {
		return
	}
	for _, name := range today.Causes {
		p, _ := f.today.Probe(name)
		checkFailed := slices.ContainsFunc(p.Findings, func(finding nodeapi.Finding) bool { return finding.Reason == nodeapi.CheckFailed })
		unknownProbe := slices.Contains(g.Probes, name) && p.Silence == nil && (p.Status == nodeapi.Unknown || checkFailed)
		unknownCondition := slices.ContainsFunc(g.Conditions, func(c verdict.RequiredCondition) bool { return c.Type == name }) &&
			isUnknown(f.node.Condition(corev1.NodeConditionType(name)))
		if (unknownProbe || unknownCondition) && !f.fails(name) {
			f.addFailure(preview.Failure{Probe: name, Reason: "NotMeasured", Why: "it closed the gate, and cannot be measured today"}, []verdict.GatePolicy{g})
		}
	}
}

// isUnknown is also true for a condition that the Node does not have.
func isUnknown(c corev1.NodeCondition) bool {
	return c.Status == "" || c.Status == corev1.ConditionUnknown
}

func (f *forecaster) fails(probe string) bool {
	return slices.ContainsFunc(f.Failures, func(failure preview.Failure) bool { return failure.Probe == probe })
}

// addAgentsPreview takes the agent's word for what the file's ruleset would close, for probes that only its build has.
func (f *forecaster) addAgentsPreview(configured []probeConfig) {
	newer := f.node.NewerRuleset()
	if newer == nil || newer.Ruleset > int(f.policy.Ruleset) {
		return
	}
	for _, closing := range newer.WouldClose {
		i := slices.IndexFunc(f.policy.Gates, func(g verdict.GatePolicy) bool { return g.Name == closing.Gate })
		for _, name := range closing.Causes {
			known := slices.ContainsFunc(config.Builtins(), func(d probes.Definition) bool { return d.Name == name }) ||
				slices.ContainsFunc(configured, func(p probeConfig) bool { return p.Name == name })
			if i >= 0 && !known {
				why := fmt.Sprintf("the agent says that ruleset %d would close it", newer.Ruleset)
				f.addFailure(preview.Failure{New: true, Probe: name, Reason: "GateClosed", Why: why}, f.policy.Gates[i:i+1])
			}
		}
	}
}
