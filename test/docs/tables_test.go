package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/yamlconf"
	"nodefit.io/nodefit/probes"
)

func row(cells ...string) string {
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(cell, "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

var triedOn = regexp.MustCompile(`(?m)^\[Tried on\]\(\.\./probes\.md\): (.*)\.$`)

// probeTable is the index of the built-in probes. It comes from their definitions and their pages.
func probeTable(t *testing.T) string {
	table := row("Probe", "Condition", "Gate", "Ruleset", "Judges", "Tried on") + "|---|---|---|---|---|---|\n"
	for _, d := range config.Builtins() {
		if d.Condition == "" {
			continue
		}
		page := "probes/" + d.Name + ".md"
		text, err := os.ReadFile(filepath.Join(root, "docs", page))
		require.NoError(t, err, "each probe has a page in the manual")
		tried := triedOn.FindStringSubmatch(string(text))
		require.NotNil(t, tried, "%s needs a line that matches %s", page, triedOn)
		table += row(fmt.Sprintf("[`%s`](%s)", d.Name, page), "`"+d.Condition+"`", "`"+d.Gate+"`", fmt.Sprint(d.Ruleset), d.Summary, tried[1])
	}
	return table
}

func reasonTable(reasons []*probes.Reason) string {
	table := row("Reason", "Severity", "Clears by", "Action", "Meaning", "Remedy") + "|---|---|---|---|---|---|\n"
	for _, r := range reasons {
		clears, action := [...]string{"recovery", "quiet", "reboot"}[r.Clears], string(r.Action)
		if r.MilderAction != "" {
			action += " or " + string(r.MilderAction)
		}
		if r.Quiet > 0 {
			clears += " for " + yamlconf.FormatDuration(r.Quiet)
		}
		if e := r.Escalation; e.Action != "" {
			action += fmt.Sprintf("; %s %s%s", e.Action, escalationTrigger(e), fromRuleset(e.Ruleset))
		}
		table += row("`"+r.Name+"`", severityCell(r), clears, action, r.Meaning, r.Remedy)
	}
	return table
}

func severityCell(r *probes.Reason) string {
	cell := string(r.Severity)
	if r.Certain && r.Severity != probes.Info {
		cell += ", at once"
	}
	cell += fromRuleset(r.Ruleset)
	if r.Raised != (probes.Raise{}) {
		cell += fmt.Sprintf("; %s%s", r.Raised.Severity, fromRuleset(r.Raised.Ruleset))
	}
	if e := r.Escalation; e.Severity != "" {
		cell += fmt.Sprintf("; %s %s%s", e.Severity, escalationTrigger(e), fromRuleset(e.Ruleset))
	}
	return cell
}

func fromRuleset(r probes.Ruleset) string {
	if r <= probes.FirstRuleset {
		return ""
	}
	return fmt.Sprintf(" (ruleset %d)", r)
}

func escalationTrigger(e probes.Escalation) string {
	var triggers []string
	if e.Episodes > 0 {
		trigger := fmt.Sprintf("after %d episodes in %s", e.Episodes, yamlconf.FormatDuration(e.Window))
		if e.AcrossBoots {
			trigger += ", in any boot"
		}
		triggers = append(triggers, trigger)
	}
	if e.Lasting > 0 {
		triggers = append(triggers, "once it lasts "+yamlconf.FormatDuration(e.Lasting))
	}
	return strings.Join(triggers, " or ")
}

func metricTable(metrics []*probes.Metric) string {
	table := row("Metric", "Labels", "Meaning") + "|---|---|---|\n"
	for _, m := range metrics {
		table += row("`nodefit_"+m.Name+"`", strings.Join(m.Labels, ", "), m.Help)
	}
	return table
}
