package explain

import (
	"fmt"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/advice"
	"nodefit.io/nodefit/internal/words"
)

// rulesetHeading gives the ruleset in force, and the built-in probes that do not run.
func (p page) rulesetHeading() {
	var remark string
	switch newer := p.NewerRuleset; {
	case p.node.FirstRelease():
		remark = "; this agent is of the first release, and cannot preview a newer one"
	case newer != nil && len(newer.WouldClose) == 0:
		remark = fmt.Sprintf("; ruleset %d would close no gate here now", newer.Ruleset)
	case newer != nil:
		remark = fmt.Sprintf("; ruleset %d would close %s here", newer.Ruleset, words.Count(len(newer.WouldClose), "gate"))
	}
	p.field(0, "Ruleset", "%d%s", p.Ruleset, remark)
	for _, name := range p.Summary.Displaced {
		p.field(0, "Displaced", "the built-in probe %s does not run, because a custom probe has its name or its condition", name)
	}
}

// newerRuleset gives each gate that a newer ruleset would close, and the findings that would close it.
func (p page) newerRuleset() {
	newer := p.NewerRuleset
	if newer == nil || len(newer.WouldClose) == 0 {
		return
	}
	p.Line("")
	for _, g := range newer.WouldClose {
		p.Line("Ruleset %d would close gate %s; %s", newer.Ruleset, g.Gate, advice.WhetherTainted(p.Summary.Mode))
		for _, name := range g.Causes {
			p.Line("  Because of probe %s", name)
			probe, _ := p.Summary.Probe(name)
			for _, f := range probe.Findings {
				if f.Severity != "info" || f.NewerRuleset.Severity != "" {
					p.Line("    %s: %s", f.Reason, f.Text())
				}
			}
		}
	}
	p.Line(`%s First run "kubectl nodefit doctor", which checks every node.`, advice.AdoptRuleset(newer.Ruleset, false))
}
