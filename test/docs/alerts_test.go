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
	"text/template"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// An alert is a rule of the chart's.
type alert struct {
	Alert, For          string
	Labels, Annotations map[string]string
}

func alerts(t *testing.T) map[string]alert {
	t.Helper()
	byName := map[string]alert{}
	for _, name := range []string{"alerts.yaml", "controller-alerts.yaml"} {
		text, err := os.ReadFile(filepath.Join(root, "deploy/chart/files", name))
		require.NoError(t, err)
		var file struct{ Groups []struct{ Rules []alert } }
		require.NoError(t, yaml.Unmarshal(text, &file))
		for _, group := range file.Groups {
			for _, rule := range group.Rules {
				byName[rule.Alert] = rule
			}
		}
	}
	require.NotEmpty(t, byName)
	return byName
}

// runbookURL expands the annotation with the two functions of Prometheus's that it uses.
// The alerts' unit tests expand it with Prometheus itself.
func (a alert) runbookURL(t *testing.T, labels map[string]string) string {
	t.Helper()
	functions := template.FuncMap{"match": regexp.MatchString, "toLower": strings.ToLower}
	parsed, err := template.New(a.Alert).Funcs(functions).Option("missingkey=zero").Parse("{{ $labels := . }}" + a.Annotations["runbook_url"])
	require.NoError(t, err)
	var url strings.Builder
	require.NoError(t, parsed.Execute(&url, labels))
	return url.String()
}

func runbooksPage(t *testing.T) string { return pages(t)[filepath.Join(root, "docs/runbooks.md")] }

func urlOf(heading string) string { return "docs/runbooks.md#" + strings.ToLower(heading) }

func TestEveryAlertAndNothingElseHasAnAlertsRunbook(t *testing.T) {
	index, section, _ := strings.Cut(runbooksPage(t), "\n## Alerts\n")
	section, _, _ = strings.Cut(section, "\n## ")
	runbooks := map[string]string{}
	for _, runbook := range strings.Split(section, "\n### ")[1:] {
		name, text, _ := strings.Cut(runbook, "\n")
		runbooks[name] = text
	}
	rules := alerts(t)
	require.ElementsMatch(t, slices.Collect(maps.Keys(rules)), slices.Collect(maps.Keys(runbooks)), "list A is the alerts, and list B the runbooks")
	for name, rule := range rules {
		assert.Equal(t, urlOf(name), rule.runbookURL(t, nil))
		assert.True(t, strings.Contains(index, "["+name+"](#"+strings.ToLower(name)+")"), "%s is not in the index", name)
		assert.Contains(t, runbooks[name], fmt.Sprintf("Severity: %s, after %s.", rule.Labels["severity"], rule.For), name)
		assert.Regexp(t, `(?s)\n- \*\*Means:\*\* .+\n- \*\*Confirm:\*\*.+\n- \*\*Do:\*\* .+\n- \*\*Clears:\*\* .`, runbooks[name], name)
	}
}

func TestAnAlertAboutAFindingLinksToItsReasonIfThatHasARunbook(t *testing.T) {
	rules := alerts(t)
	for _, name := range []string{"NodefitProbeFailing", "NodefitWarningLasts"} {
		link := func(probe, reason string) string {
			return rules[name].runbookURL(t, map[string]string{"probe": probe, "reason": reason})
		}
		for _, s := range sources() {
			probe := s.name
			if probe == anyProbe {
				probe = "gpu"
			}
			for _, r := range s.runbooks {
				if r.reason != "TestsDue" { // which makes its probe unknown, and has NodefitTestsOverdue
					assert.Equal(t, urlOf(r.reason), link(probe, r.reason), "add the probe or the reason to the runbook_url of %s", name)
				}
			}
		}
		assert.Equal(t, urlOf(name), link("gpu", ""), "no reason")
		assert.Equal(t, urlOf(name), link("sensor", "SensorDown"), "a custom probe's own reason")
		assert.Equal(t, urlOf(name), link("gpu-vpn", "LinkDown"), "a custom probe's own reason, with a built-in name")
		assert.Equal(t, urlOf(name), link("acceptance", "FabricSlow"), "a test's own reason")
	}
}
