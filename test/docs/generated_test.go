// Package docs keeps the manual true to the code.
package docs

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/custom"
	"nodefit.io/nodefit/reporter"
)

var update = flag.Bool("update", false, "rewrite the generated parts of the manual")

const root = "../.."

// pages returns the text of every page, by path.
func pages(t *testing.T) map[string]string {
	t.Helper()
	paths := []string{filepath.Join(root, "README.md")}
	require.NoError(t, filepath.WalkDir(filepath.Join(root, "docs"), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			paths = append(paths, path)
		}
		return err
	}))
	texts := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		texts[path] = string(text)
	}
	return texts
}

func defaults(t *testing.T) *config.Config {
	t.Helper()
	file, err := config.Parse(nil)
	require.NoError(t, err)
	c, err := file.For(nil)
	require.NoError(t, err)
	return c
}

var generatedPart = regexp.MustCompile(`(?s)<!-- generated: (probes|reasons|metrics|help|defaults|output|vocabulary|alerts|runbooks) (\S+) -->\n.*?<!-- end -->`)

func TestGeneratedPartsAreUpToDate(t *testing.T) {
	reasons := map[string][]*probes.Reason{"agent": verdict.Reasons(), "custom": custom.Reasons}
	metrics := map[string][]*probes.Metric{"agent": reporter.Series()}
	for _, p := range defaults(t).Probes {
		if p.HasCondition() {
			reasons[p.Name], metrics[p.Name] = p.Reasons, p.Metrics
		}
	}
	var found []string
	for path, text := range pages(t) {
		want := generatedPart.ReplaceAllStringFunc(text, func(part string) string {
			m := generatedPart.FindStringSubmatch(part)
			kind, name, body := m[1], m[2], ""
			switch found = append(found, kind+" "+name); kind {
			case "probes":
				body = probeTable(t)
			case "reasons":
				body = reasonTable(reasons[name])
			case "metrics":
				body = metricTable(metrics[name])
			case "vocabulary":
				body = vocabularyTable()
			case "alerts":
				body = alertTable(t, name)
			case "runbooks":
				body = runbookPart(t, name)
			case "help":
				body = help(t, name)
			case "defaults":
				body = "```yaml\n" + run(t, "nodefit", "config", "default") + "```\n"
			case "output":
				body = "```text\n" + sickHostReport(t) + "```\n"
			}
			return fmt.Sprintf("<!-- generated: %s %s -->\n%s<!-- end -->", kind, name, body)
		})
		if *update {
			require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
		} else {
			assert.Equal(t, want, text, "%s is stale: run make docs", path)
		}
	}
	assert.Subset(t, found, []string{"help nodefit", "help kubectl-nodefit", "help nodefit-controller"})
	for name := range reasons {
		assert.Contains(t, found, "reasons "+name)
	}
	for name, list := range metrics {
		assert.True(t, len(list) == 0 || slices.Contains(found, "metrics "+name), "no page has the metrics of %s", name)
	}
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), build(t, program), args...).Output()
	require.NoError(t, err)
	return string(out)
}

// kubectlFlagsNote ends the help of each of the plugin's commands. The page says it once.
var kubectlFlagsNote = regexp.MustCompile(`\nIt also takes kubectl's .*\n`)

// help gives the help of a command and of each one below it. It leaves out a
// group's own help, unless that has examples.
func help(t *testing.T, program string, command ...string) (text string) {
	t.Helper()
	out := kubectlFlagsNote.ReplaceAllString(run(t, program, append(command, "--help")...), "")
	_, list, isGroup := strings.Cut(out, "Available Commands:\n")
	if !isGroup || strings.Contains(out, "\nExamples:\n") {
		title := append([]string{strings.Replace(program, "kubectl-", "kubectl ", 1)}, command...)
		text = fmt.Sprintf("\n### %s\n\n```text\n%s```\n", strings.Join(title, " "), out)
	}
	list, _, _ = strings.Cut(list, "\n\n")
	for line := range strings.Lines(list) {
		if name := strings.Fields(line)[0]; name != "help" && name != "completion" {
			text += help(t, program, append(slices.Clone(command), name)...)
		}
	}
	return text
}

func TestEveryReasonExplainsItself(t *testing.T) {
	all := slices.Concat(verdict.Reasons(), custom.Reasons)
	for _, p := range defaults(t).Probes {
		all = append(all, p.Reasons...)
	}
	for _, r := range all {
		assert.Regexp(t, `^[A-Z][A-Za-z0-9]+$`, r.Name)
		assert.NotEmpty(t, r.Meaning, r.Name)
		assert.NotEmpty(t, r.Action, "%s has no action", r.Name)
		assert.True(t, r.Severity == probes.Info || r.Remedy != "", "%s has no remedy", r.Name)
		assert.True(t, r.Clears == probes.ByQuiet || r.Quiet == 0, "%s has a quiet time, but does not clear by it", r.Name)
		assert.True(t, r.Clears != probes.ByQuiet || r.Quiet > 0 || r.Name == "Flapping", "%s would clear at once", r.Name)
	}
}
