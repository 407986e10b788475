package config

import (
	"fmt"
	"slices"

	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
)

// missingFrom returns a probe's default gate, if the probe is newer than the first release and
// the file's lists leave it in no gate at all. Such a list may have been written before the
// probe existed, as in a saved "config default".
func missingFrom(p Probe, newest []verdict.GatePolicy) string {
	gated := slices.ContainsFunc(newest, func(g verdict.GatePolicy) bool { return slices.Contains(g.Probes, p.Name) })
	gateIsOn := slices.ContainsFunc(newest, func(g verdict.GatePolicy) bool { return g.Name == p.gate })
	if p.since() == probes.FirstRuleset || gated || !gateIsOn {
		return ""
	}
	return p.gate
}

// notes lists what is valid in a config, but may not be what its author expects.
func notes(set *probeSet, policy verdict.Policy) (notes []string) {
	for _, d := range set.displaced {
		notes = append(notes, d.String())
	}
	for _, p := range policy.Probes {
		if p.MissingFrom != "" {
			notes = append(notes, fmt.Sprintf("gates.%s.probes leaves out %s, which ruleset %d added to that gate", p.MissingFrom, p.Name, p.Ruleset))
		}
		for _, g := range policy.Gates {
			if p.Ruleset > policy.Ruleset && slices.Contains(g.Probes, p.Name) {
				notes = append(notes, fmt.Sprintf("gates.%s.probes lists %s, which fails only with \"ruleset: %d\", or with severities of your own", g.Name, p.Name, p.Ruleset))
			}
		}
	}
	return notes
}
