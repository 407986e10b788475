package verdict

import (
	"cmp"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

func (p Policy) ruleset() probes.Ruleset { return max(p.Ruleset, probes.FirstRuleset) }

// A grader gives one probe's findings their severity under the ruleset in force.
type grader struct {
	inForce probes.Ruleset
	// probeSince is the ruleset that brought the probe.
	probeSince probes.Ruleset
	// harmless is the highest severity that closes none of the probe's gates.
	harmless probes.Severity
}

func (p Policy) graderFor(probe ProbePolicy) grader {
	g := grader{inForce: p.ruleset(), probeSince: probe.Ruleset, harmless: probes.Warn}
	for _, gate := range p.Gates {
		if gate.FailOnWarn && slices.Contains(gate.Probes, probe.Name) {
			g.harmless = probes.Info
		}
	}
	return g
}

// severity returns the severity to publish. If the newest ruleset gives a higher one, it
// returns that too. A rule that is newer than the ruleset in force is capped at g.harmless, so
// that it closes no gate.
func (g grader) severity(reason *probes.Reason, escalated bool) (published probes.Severity, newest probes.Raise) {
	rules := [3]probes.Raise{{Ruleset: reason.Ruleset, Severity: reason.Severity}, reason.Raised}
	if escalated {
		rules[2] = probes.Raise{Ruleset: reason.Escalation.Ruleset, Severity: reason.Escalation.Severity}
	}
	published = probes.Info
	for _, rule := range rules {
		rule.Ruleset = max(rule.Ruleset, reason.Ruleset, g.probeSince)
		if rule.Severity.Above(newest.Severity) {
			newest = rule
		}
		allowed := rule.Severity
		if rule.Ruleset > g.inForce && allowed.Above(g.harmless) {
			allowed = g.harmless
		}
		if allowed.Above(published) {
			published = allowed
		}
	}
	if !newest.Severity.Above(published) {
		newest = probes.Raise{}
	}
	return published, newest
}

// grade returns a finding with the severity and the action that it has now.
func (g grader) grade(f nodeapi.Finding, reason *probes.Reason, escalated nodeapi.Escalated) nodeapi.Finding {
	if f.ByConfig {
		g.inForce = probes.LatestRuleset() // what the user has asked for outranks the ruleset
	}
	severity, newest := g.severity(reason, escalated != "")
	f.Severity, f.Escalated = string(severity), escalated
	f.Action = string(actionOf(probes.Finding{Reason: reason, Milder: f.Action == string(reason.MilderAction)}))
	f.NewerRuleset = nodeapi.RulesetSeverity{Ruleset: int(newest.Ruleset), Severity: string(newest.Severity)}
	if reason.Escalation.Remedy != "" {
		f.Remedy = nodeapi.Clean(reason.Remedy)
	}
	// Programs act on the action, so a stronger one also waits for its ruleset.
	if rule := reason.Escalation; escalated != "" && rule.Action != "" && max(rule.Ruleset, reason.Ruleset, g.probeSince) <= g.inForce {
		takeStrongerAction(&f, rule)
	}
	if f.SameAs != "" {
		f.Severity, f.Action, f.NewerRuleset = string(probes.Info), string(probes.ActionNone), nodeapi.RulesetSeverity{}
	}
	return f
}

func takeStrongerAction(f *nodeapi.Finding, rule probes.Escalation) {
	f.Action, f.Remedy = string(rule.Action), cmp.Or(nodeapi.Clean(rule.Remedy), f.Remedy)
}

// gradeLatches keeps the latches in step with the ruleset, and with episodes that begin and end.
func (p *probe) gradeLatches(now time.Duration) {
	for _, l := range p.Evidence.Latches {
		p.gradeLatch(l, now)
	}
}

func (p *probe) gradeLatch(l *latch, now time.Duration) {
	if l.reason != nil {
		l.Finding = p.grader.grade(l.Finding, l.reason, p.Evidence.escalation(l.Finding, l.reason, now))
		p.holdUntilReplaced(l)
		leaveToAPerson(&l.Finding)
	}
	l.rank = rankOf(p.regrade(l.Finding))
}

// previewNewest says which further gates the newest ruleset would close. It is nil if that one is in force.
func (e *Engine) previewNewest() *nodeapi.RulesetPreview {
	if e.policy.ruleset() >= probes.LatestRuleset() {
		return nil
	}
	preview := &nodeapi.RulesetPreview{Ruleset: int(probes.LatestRuleset())}
	for _, newest := range e.policy.NewestGates {
		current := e.state.Gates[newest.Name]
		// A gate that only guards start-up would stay open on a node that is running.
		if newest.StartupOnly || current != nil && current.State == nodeapi.Closed {
			continue
		}
		var causes []string
		for _, name := range newest.Probes {
			p := e.state.Probes[name]
			failsAlready := current != nil && slices.Contains(current.policy.Probes, name) && levelOf(p.status()) >= newest.closingLevel()
			if !failsAlready && p.levelUnderNewest() >= newest.closingLevel() {
				causes = append(causes, name)
			}
		}
		if len(causes) > 0 {
			preview.WouldClose = append(preview.WouldClose, nodeapi.GatePreview{Gate: newest.Name, Causes: causes})
		}
	}
	return preview
}

// closingLevel is the level from which a probe closes the gate.
func (g GatePolicy) closingLevel() level {
	if g.FailOnWarn {
		return levelWarn
	}
	return levelFail
}

// levelUnderNewest is the probe's published level, as the newest ruleset would have it.
func (p *probe) levelUnderNewest() level {
	if p.paused() {
		return levelUnknown
	}
	l := levelOf(p.status())
	for _, f := range p.Findings {
		l = max(l, levelOf(nodeapi.Status(f.NewerRuleset.Severity)))
	}
	return l
}
