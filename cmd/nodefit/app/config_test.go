package app

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestValidateRefusesWhatTheAgentTakesAsIncomplete(t *testing.T) {
	for text, complaint := range map[string]string{
		"# Nothing is set.\n":               "the file is empty",
		"# nodefit: begin\nmode: enforce\n": "the file looks cut off",
		"{}":                                "",
	} {
		path := filepath.Join(t.TempDir(), "config.yaml")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		var stderr strings.Builder
		code := execute(t.Context(), NewCommand(), []string{"config", "validate", path}, io.Discard, &stderr)
		assert.Equal(t, complaint != "", code == exitUsage, text)
		assert.Contains(t, stderr.String(), complaint)
	}
}

func TestOnlyValidateTakesHelmValues(t *testing.T) {
	const values = "image:\n  tag: x\n\nconfig:\n  # the canary\n  mode: enforce\n"
	for _, tc := range []struct {
		command, text string
		code          int
		output        string
	}{
		{"config validate", values, 0, "holds Helm values, and the agent's config in them is valid"},
		{"config validate", "image: {tag: x}\n", 0, `note: these Helm values have nothing under "config"`},
		{"config validate", values + "  overrides:\n\n    - nodeSelector: {a: b}\n      heartbeat: 5\n", exitUsage, "line 10: overrides[0].heartbeat: 5 has no unit"},
		{"config validate", values + "  mode: observe\n", exitUsage, "line 7: config.mode: already set on line 6"},
		{"config validate", values + "ruleset: 2\n", exitUsage, `line 7: "ruleset" is a key of the agent's config`},
		{"check --config", values, exitUsage, "looks like Helm values"},
	} {
		path := filepath.Join(t.TempDir(), "values.yaml")
		require.NoError(t, os.WriteFile(path, []byte(tc.text), 0o600))
		var output strings.Builder
		assert.Equal(t, tc.code, execute(t.Context(), NewCommand(), append(strings.Fields(tc.command), path), &output, &output), tc.text)
		assert.Contains(t, output.String(), tc.output)
	}
}
