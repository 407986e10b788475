package app

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"nodefit.io/nodefit/probes/probetest"
	"nodefit.io/nodefit/test/terminal"
)

// checkConfig has a probe for each status.
const checkConfig = `
custom:
  good: {file: {path: /run/sensor}}
  slow: {file: {path: /run/tuned}, severities: {FileCheckFailed: warn}}
  sensor: {file: {path: /run/sensor, matches: ready}}
  script: {exec: {command: ["true"]}}
gates:
  security: {probes: [sensor]}
  tuning: {probes: [good, slow]}
`

// checkTo runs "nodefit check" on a replayed host.
func checkTo(t *testing.T, stdout io.Writer, config, args string) (code int, stderr string) {
	t.Helper()
	host := probetest.New(t, probetest.Files{"run/sensor": "starting\n"})
	path := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(path, []byte(config), 0o600))
	var complaints strings.Builder
	code = execute(t.Context(), NewCommand(), append([]string{"check", "--replay", host.Dir, "--config", path}, strings.Fields(args)...), stdout, &complaints)
	return code, complaints.String()
}

func checkOutput(t *testing.T, args string) string {
	t.Helper()
	var stdout strings.Builder
	_, stderr := checkTo(t, &stdout, checkConfig, args)
	require.Empty(t, stderr)
	return stdout.String()
}

func TestCheckExitsAsANagiosPluginDoes(t *testing.T) {
	for names, want := range map[string]int{
		"good":               0,
		"gpu":                0,
		"good,slow":          1,
		"slow,script":        1,
		"slow,sensor,script": 2,
		"good,script":        3,
	} {
		t.Run(names, func(t *testing.T) {
			code, stderr := checkTo(t, io.Discard, checkConfig, "--probe "+names)
			assert.Equal(t, want, code)
			assert.Empty(t, stderr)
		})
	}
}

func TestCheckRefusesBadUsage(t *testing.T) {
	for name, c := range map[string]struct{ config, args, complaint string }{
		"an unknown flag":      {"", "--verbose", `see "nodefit check --help"`},
		"an argument":          {"", "gpu", `"gpu"`},
		"an unknown format":    {"", "-o xml", "use one of table, json, yaml"},
		"a probe switched off": {"probes: {gpu: {enabled: false}}", "--probe gpu", "the probes that are switched on are devices, infiniband,"},
		"two hosts":            {"", "--host-root /", "host-root"},
		"a misspelt key":       {"\nmdoe: enforce", "", `line 2: mdoe: unknown key; did you mean "mode"?`},
	} {
		t.Run(name, func(t *testing.T) {
			var stdout strings.Builder
			code, stderr := checkTo(t, &stdout, c.config, c.args)
			assert.Equal(t, 64, code)
			assert.Contains(t, stderr, c.complaint)
			assert.Empty(t, stdout.String())
		})
	}
}

func TestCheckPrintsATableThatEndsInTheVerdict(t *testing.T) {
	assert.Equal(t, `PROBE   STATUS   FINDINGS
gpu     absent
good    ok
slow    warn     FileCheckFailed /run/tuned: does not exist
                   Look at whatever writes the file. It clears by itself once the cause is gone.
sensor  fail     FileCheckFailed /run/sensor: does not match `+"`ready`"+`
                   Look at whatever writes the file. It clears by itself once the cause is gone.
script  unknown  CheckFailed: true was not run: exec checks need the flag --allow-exec

Gates: security closed, tuning open
FAIL: sensor; WARN: slow; UNKNOWN: script
`, checkOutput(t, "--probe gpu,good,slow,sensor,script"))
}

func TestCheckPrintsThePublicJSONAndTheSameAsYAML(t *testing.T) {
	const want = `{
		"apiVersion": "nodefit.io/v1",
		"ruleset": 1,
		"probes": [
			{"name": "good", "status": "ok", "findings": []},
			{"name": "slow", "status": "warn", "findings": [{
				"reason": "FileCheckFailed", "severity": "warn", "subject": "/run/tuned", "message": "does not exist",
				"remedy": "Look at whatever writes the file.", "action": "inspect", "clears": "recovery"
			}]}
		],
		"gates": [{"name": "tuning", "state": "open"}],
		"labels": {}
	}`
	assert.JSONEq(t, want, checkOutput(t, "--probe good --probe slow -o json"))

	converted, err := yaml.YAMLToJSON([]byte(checkOutput(t, "--probe good --probe slow -o yaml")))
	require.NoError(t, err)
	assert.JSONEq(t, want, string(converted))
}

func TestCheckFitsATerminal(t *testing.T) {
	const plain = `PROBE  STATUS   FINDINGS
slow   warn     FileCheckFailed /run/tuned: does not exist
                  Look at whatever writes the file. It
                  clears by itself once the cause is gone.

Gates: tuning open
WARN: slow
`
	for name, c := range map[string]struct {
		term, noColor string
		coloured      bool
	}{
		"in colour":     {"xterm", "", true},
		"with NO_COLOR": {"xterm", "1", false},
		"that is dumb":  {"dumb", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("TERM", c.term)
			t.Setenv("NO_COLOR", c.noColor)
			shown := terminal.Show(t, 60, func(out *os.File) { checkTo(t, out, checkConfig, "--probe slow") })
			if c.coloured {
				assert.Contains(t, shown, "\x1b[33mWARN: slow\x1b[0m")
				assert.Contains(t, shown, "\x1b[32mopen\x1b[0m")
				shown = terminal.WithoutColour(shown)
			}
			assert.Equal(t, plain, shown)
		})
	}
}
