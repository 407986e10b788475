package docs

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/internal/yamlconf"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/custom"
)

// runbooks has one heading for each reason that an alert can name. Some probes share a reason's name.
func runbooks(t *testing.T) string {
	t.Helper()
	sections := map[string]string{}
	add := func(source string, reasons []*probes.Reason) {
		for _, r := range reasons {
			if r.Severity != probes.Info || r.Action != probes.ActionNone || r.Raised.Severity != "" || r.Escalation.Severity != "" {
				sections[r.Name] += runbook(source, r)
			}
		}
	}
	add("Any probe", verdict.Reasons())
	add("A [custom probe](probes/custom.md)", custom.Reasons)
	for _, d := range config.Builtins() {
		add(fmt.Sprintf("[`%s`](probes/%[1]s.md)", d.Name), d.Reasons)
	}
	const tests = "An [active test](acceptance.md)"
	add(tests, verdict.AcceptanceReasons())
	for _, r := range acceptance.Reasons() {
		if r.Severity != testreport.Info {
			sections[r.Name] += fmt.Sprintf("\n%s: %s\n\n- **Action:** `%s`. %s\n- **Clears** %s.\n", tests, r.Meaning, r.Action, r.Remedy, nodeapi.ByTests.HowItClears(nodeapi.Part{}))
		}
	}
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		text.WriteString("\n### " + name + "\n" + sections[name])
	}
	return text.String()
}

func runbook(source string, r *probes.Reason) string {
	text := fmt.Sprintf("\n%s: %s\n\n- **Action:** `%s`. %s\n", source, r.Meaning, r.Action, r.Remedy)
	if r.MilderAction != "" {
		text += fmt.Sprintf("- **Action where that is enough:** `%s`.\n", r.MilderAction)
	}
	if e := r.Escalation; e.Action != "" {
		text += strings.TrimSpace(fmt.Sprintf("- **Action %s%s:** `%s`. %s", escalationTrigger(e), fromRuleset(e.Ruleset), e.Action, e.Remedy)) + "\n"
	}
	clears := "by itself, once the cause is gone"
	switch {
	case r.Clears == probes.ByReboot:
		clears = "on reboot or acknowledgement"
	case r.Quiet > 0:
		clears = "after " + yamlconf.FormatDuration(r.Quiet) + " without another, or on acknowledgement"
	case r.Clears == probes.ByQuiet:
		clears = "once it has calmed down, or on acknowledgement"
	}
	if r.Action == probes.ActionReplace && r.Severity == probes.Fail || r.Escalation.Action == probes.ActionReplace {
		clears += "; but see [parts that must be replaced](repair.md#damage-follows-the-part)"
	}
	return text + "- **Clears** " + clears + ".\n"
}

func TestEveryRunbookThatAnAlertNamesExists(t *testing.T) {
	alerts, err := os.ReadFile(filepath.Join(root, "deploy/chart/files/alerts.yaml"))
	require.NoError(t, err)
	page := strings.ToLower(pages(t)[filepath.Join(root, "docs/runbooks.md")])
	links := regexp.MustCompile(`docs/runbooks\.md#(\w+)`).FindAllStringSubmatch(string(alerts), -1)
	require.NotEmpty(t, links)
	for _, link := range links {
		assert.Contains(t, page, "\n### "+link[1]+"\n")
	}
}
