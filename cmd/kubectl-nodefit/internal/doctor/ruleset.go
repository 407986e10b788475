package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/advice"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/words"
)

// rulesetCheck says which rulesets are in force, and what a newer one would do.
// It never finds anything unsafe: staying on an older ruleset is a valid choice.
type rulesetCheck struct {
	totals fleet.Rulesets
	// nodesOn names the nodes on each ruleset.
	nodesOn      map[int][]string
	firstRelease []string
	// leftOut has the probes that the config keeps out of a gate, or from running at all.
	leftOut findings
}

// add takes a watched node.
func (rc *rulesetCheck) add(n fleet.Node) {
	rc.totals.Add(n)
	if rc.nodesOn == nil {
		rc.nodesOn = map[int][]string{}
	}
	rc.nodesOn[n.Ruleset()] = append(rc.nodesOn[n.Ruleset()], n.Name)
	if n.FirstRelease() {
		rc.firstRelease = append(rc.firstRelease, n.Name)
	}
	for _, p := range n.Summary.Probes {
		if p.MissingFrom != "" {
			rc.leftOut.add(fmt.Sprintf("Probe %s is in no gate under any ruleset, because the config lists the probes of gate %s and leaves it out.", p.Name, p.MissingFrom),
				fmt.Sprintf("Remove gates.%s.probes to follow the ruleset, or add %s to that list.", p.MissingFrom, p.Name), n.Name)
		}
	}
	for _, name := range n.Summary.Displaced {
		rc.leftOut.add(fmt.Sprintf("The built-in probe %s does not run, because a custom probe has its name or its condition.", name),
			"To run both, give the custom probe another name and condition.", n.Name)
	}
}

func (rc *rulesetCheck) findings() (found findings) {
	inForce := slices.Sorted(maps.Keys(rc.nodesOn))
	if len(inForce) > 1 {
		newest := inForce[len(inForce)-1]
		for _, ruleset := range inForce[:len(inForce)-1] {
			found.add(fmt.Sprintf("Ruleset %d is in force on some nodes, while others have ruleset %d.", ruleset, newest),
				`Unless a rollout is under way, give every agent the same release and the same "ruleset" in its config.`, rc.nodesOn[ruleset]...)
		}
	}
	if len(rc.firstRelease) > 0 && !rc.allFirstRelease() {
		found.add(`Agents of the first release cannot preview a newer ruleset, and reject a config that has the "ruleset" key.`,
			`Upgrade them before you set "ruleset".`, rc.firstRelease...)
	}
	for _, newer := range rc.totals.Newer {
		for _, affected := range newer.WouldClose {
			for _, g := range affected.Gates {
				found.add(
					fmt.Sprintf("Ruleset %d would close gate %s, because of %s; %s.", newer.Ruleset, g.Gate, strings.Join(g.Causes, ", "), advice.WhetherTainted(affected.Mode)),
					fmt.Sprintf(`Run "kubectl nodefit explain %s". Before you adopt the ruleset, mend the fault, or change the probe's settings if the alarm is false.`, affected.Node),
					affected.Node)
			}
		}
	}
	return append(found, rc.leftOut...)
}

func (rc *rulesetCheck) allFirstRelease() bool {
	return len(rc.nodesOn) == 1 && len(rc.firstRelease) == len(rc.nodesOn[1]) && len(rc.firstRelease) > 0
}

// notes are shown whatever the outcome. They call a ruleset safe to set only if
// every node has previewed it, so they need to know of the nodes that were not added.
func (rc *rulesetCheck) notes(unwatched int, hasSelector bool) (notes []string) {
	for _, ruleset := range slices.Sorted(maps.Keys(rc.nodesOn)) {
		notes = append(notes, fmt.Sprintf("Ruleset %d is in force on %s.", ruleset, words.Count(len(rc.nodesOn[ruleset]), "node")))
	}
	if rc.allFirstRelease() {
		notes = append(notes, `These agents are of the first release. They cannot preview a newer ruleset, and reject the "ruleset" key: upgrade them before you set it.`)
	}
	for _, newer := range rc.totals.Newer {
		note := fmt.Sprintf("Ruleset %d would close no gate now", newer.Ruleset)
		if affected := len(newer.WouldClose); affected > 0 {
			note = fmt.Sprintf("Ruleset %d would close a gate on %s", newer.Ruleset, words.Count(affected, "node"))
		}
		notPreviewed := rc.totals.NotPreviewed(newer)
		switch {
		case notPreviewed+unwatched > 0:
			note += ", as far as is known: " + words.Count(notPreviewed+unwatched, "node") + " cannot preview it"
		case hasSelector:
			note += " among the selected nodes; run this without -l to check the rest"
		case len(newer.WouldClose) == 0:
			note += ", so it would taint no node and is safe to set"
		}
		notes = append(notes, note+". "+advice.AdoptRuleset(newer.Ruleset, notPreviewed > 0))
	}
	return notes
}
