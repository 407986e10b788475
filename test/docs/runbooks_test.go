package docs

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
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

// The sources of reasons that are not one probe.
const (
	anyProbe     = "any"
	customProbes = "custom"
)

// A source is a probe, or something else that has reasons.
type source struct {
	// name is also that of its file in the folder confirm.
	name     string
	title    string
	runbooks []runbook
}

// A runbook is what the code says of a reason. How to confirm it is in the folder confirm.
type runbook struct {
	reason, severity, means, do, clears string
}

// sources has every reason of a probe, since "severities" can raise one that is only information.
func sources() (all []source) {
	add := func(name, title string, reasons []*probes.Reason) {
		s := source{name: name, title: title}
		for _, r := range reasons {
			s.runbooks = append(s.runbooks, runbook{r.Name, severityCell(r), r.Meaning, whatToDo(r), howItClears(r)})
		}
		if len(reasons) > 0 {
			all = append(all, s)
		}
	}
	for _, d := range config.Builtins() {
		add(d.Name, fmt.Sprintf("[`%s`](probes/%[1]s.md)", d.Name), d.Reasons)
	}
	slices.SortFunc(all, func(a, b source) int { return strings.Compare(a.name, b.name) })
	add(anyProbe, "Any probe", verdict.Reasons())
	add(customProbes, "A [custom probe](probes/custom.md)", custom.Reasons)

	needsNothing := func(r *probes.Reason) bool { return r.Action == probes.ActionNone }
	add(nodeapi.AcceptanceName, "An [active test](acceptance.md)", slices.DeleteFunc(verdict.AcceptanceReasons(), needsNothing))
	tests := &all[len(all)-1]
	for _, r := range acceptance.Reasons() {
		if r.Severity != testreport.Info {
			do := fmt.Sprintf("- **Do:** %s The action is `%s`.\n", r.Remedy, r.Action)
			tests.runbooks = append(tests.runbooks, runbook{r.Name, string(r.Severity), r.Meaning, do, nodeapi.ByTests.HowItClears(nodeapi.Part{})})
		}
	}
	return all
}

func whatToDo(r *probes.Reason) string {
	action := "`" + string(r.Action) + "`"
	if r.MilderAction != "" {
		action += fmt.Sprintf(", or `%s` where that is enough", r.MilderAction)
	}
	text := fmt.Sprintf("- **Do:** %s The action is %s.\n", cmp.Or(r.Remedy, "Nothing."), action)
	if e := r.Escalation; e.Action != "" && (e.Action != r.Action || e.Remedy != "") {
		text += "  " + strings.TrimSpace(fmt.Sprintf("It becomes `%s` %s%s. %s", e.Action, escalationTrigger(e), fromRuleset(e.Ruleset), e.Remedy)) + "\n"
	}
	return text
}

func howItClears(r *probes.Reason) string {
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
	return clears
}

// runbookPart returns one of the generated parts of docs/runbooks.md.
func runbookPart(t *testing.T, name string) string {
	t.Helper()
	if name == "index" {
		return runbookIndex()
	}
	return reasonRunbooks(t)
}

func runbookIndex() string {
	table := row("Reasons of", "") + "|---|---|\n"
	for _, s := range sources() {
		var links []string
		for _, r := range s.runbooks {
			links = append(links, fmt.Sprintf("[%s](#%s)", r.reason, strings.ToLower(r.reason)))
		}
		slices.Sort(links)
		table += row(s.title, strings.Join(links, ", "))
	}
	return table
}

// reasonRunbooks has one heading for each name, so that a link needs only the reason. Some probes share a name.
func reasonRunbooks(t *testing.T) string {
	sections := map[string]string{}
	for _, s := range sources() {
		confirmations := readConfirmations(t, s.name)
		for _, r := range s.runbooks {
			c := confirmations[r.reason]
			clears := strings.TrimSpace(strings.ToUpper(r.clears[:1]) + r.clears[1:] + ". " + c.Clears)
			sections[r.reason] += fmt.Sprintf("\n%s. Severity: %s.\n\n- **Means:** %s\n%s%s- **Clears:** %s\n",
				s.title, r.severity, r.means, c.markdown(), r.do, clears)
		}
	}
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		text.WriteString("\n### " + name + "\n" + sections[name])
	}
	return text.String()
}

func TestThePluginsGeneratedListOfRunbooksIsUpToDate(t *testing.T) {
	var lines []string
	for _, s := range sources() {
		probe := s.name
		if probe == anyProbe || probe == customProbes {
			probe = "*"
		}
		for _, r := range s.runbooks {
			lines = append(lines, probe+" "+r.reason+"\n")
		}
	}
	slices.Sort(lines)
	path, want := filepath.Join(root, "cmd/kubectl-nodefit/internal/runbook/reasons.txt"), strings.Join(lines, "")
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
	}
	have, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, want, string(have), "%s is stale: run make docs", path)
}
