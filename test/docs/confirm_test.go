package docs

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

// A confirmation says how a person can see a fault without nodefit. The folder confirm has
// a file of them for each probe, by reason. They go only into the manual, and into no program.
type confirmation struct {
	// Run has commands that only read, one on each line. Words in capitals are for the reader to replace.
	Run string `json:"run"`
	// Look says what their output shows if the fault is real.
	Look string `json:"look"`
	// LogLine is a kernel record that gives the reason by itself, and that the first command must find.
	LogLine string `json:"logLine"`
	// Clears is for the few reasons that also clear in a way that their declaration does not show.
	Clears string `json:"clears"`
}

func readConfirmations(t *testing.T, source string) (byReason map[string]confirmation) {
	t.Helper()
	path := filepath.Join("confirm", source+".yaml")
	text, err := os.ReadFile(path)
	require.NoError(t, err, "each probe says how to confirm its reasons")
	require.NoError(t, yaml.UnmarshalStrict(text, &byReason), path)
	return byReason
}

func (c confirmation) markdown() string {
	text := "- **Confirm:**\n  ```sh\n"
	for command := range strings.Lines(c.Run) {
		text += "  " + command
	}
	text += "  ```\n  " + c.Look + "\n"
	if c.LogLine != "" {
		text += "  For example: `" + c.LogLine + "`\n"
	}
	return text
}

func TestEveryReasonAndNothingElseHasAWayToConfirmIt(t *testing.T) {
	var files []string
	for _, s := range sources() {
		file := filepath.Join("confirm", s.name+".yaml")
		files = append(files, file)
		confirmations := readConfirmations(t, s.name)
		var reasons []string
		for _, r := range s.runbooks {
			reasons = append(reasons, r.reason)
		}
		assert.ElementsMatch(t, reasons, slices.Collect(maps.Keys(confirmations)), "list A is the code's reasons, and list B those of %s", file)
		for reason, c := range confirmations {
			assert.True(t, strings.HasSuffix(c.Run, "\n"), "%s: %s needs commands under \"run: |\"", file, reason)
			assert.NotEmpty(t, c.Look, "%s: %s does not say what to look for", file, reason)
			assert.NotContains(t, c.Run, "nodefit ", "%s: %s is confirmed by nodefit itself", file, reason)
		}
	}
	found, err := filepath.Glob("confirm/*")
	require.NoError(t, err)
	assert.ElementsMatch(t, files, found)
}

func TestTheCommandsOfTheRunbooksAreValidShell(t *testing.T) {
	var script strings.Builder
	for _, block := range shellBlock.FindAllStringSubmatch(runbooksPage(t), -1) {
		// Each line is quoted and parsed alone, or two lines that each lack a quote would pass.
		for command := range strings.Lines(block[1]) {
			script.WriteString("set -- '" + strings.ReplaceAll(command, "'", `'\''`) + `'; sh -nc "$1" || echo "$1"` + "\n")
		}
	}
	dir := t.TempDir()
	require.NotEmpty(t, script.String())
	require.NoError(t, os.WriteFile(filepath.Join(dir, "parse"), []byte(script.String()), 0o644))
	out, code := shell(t, dir, "sh parse")
	assert.Empty(t, out)
	assert.Zero(t, code)
}

func TestTheProbeAndTheRunbookSeeTheSameLogLine(t *testing.T) {
	nvidia, amd := t.TempDir(), t.TempDir()
	require.NoError(t, hosts.NVIDIA().Write(nvidia))
	require.NoError(t, hosts.AMD().Write(amd))
	lines := 0
	for _, s := range sources() {
		for reason, c := range readConfirmations(t, s.name) {
			if c.LogLine == "" {
				continue
			}
			lines++
			dir := nvidia
			if strings.HasPrefix(c.LogLine, "amdgpu") {
				dir = amd
			}
			require.NoError(t, os.RemoveAll(filepath.Join(dir, "dev/kmsg")))
			host, err := lab.CreateHost(dir)
			require.NoError(t, err)
			require.NoError(t, host.Log(3, c.LogLine))

			report, _ := shell(t, dir, "nodefit check --replay .")
			assert.Regexp(t, `(?m)^`+s.name+` .* `+reason+`\b`, report, c.LogLine)
			search, _, _ := strings.Cut(c.Run, "\n")
			found, _ := shell(t, dir, "dmesg() { cut -d';' -f2- dev/kmsg; }; "+search)
			assert.Equal(t, c.LogLine+"\n", found, search)
		}
	}
	assert.Greater(t, lines, 20)
}
