package helmvalues

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheChartKeysAreThoseOfItsSchema(t *testing.T) {
	text, err := os.ReadFile("../../deploy/chart/values.schema.json")
	require.NoError(t, err)
	var schema struct{ Properties map[string]any }
	require.NoError(t, json.Unmarshal(text, &schema))
	assert.Equal(t, slices.Sorted(maps.Keys(schema.Properties)), ChartKeys)
	assert.False(t, slices.ContainsFunc(ChartKeys, isConfigKey))
}

func TestWhatIsNotValuesIsLeftAlone(t *testing.T) {
	for _, text := range []string{"", "{}", "mode: enforce # a comment\n", "probs: {}", "[config]", "!!merge image: {}"} {
		got, source, err := Config([]byte(text))
		require.NoError(t, err, text)
		assert.Equal(t, ConfigFile, source, text)
		assert.Equal(t, text, string(got))
	}
}

func TestOnlyTheConfigIsTakenAndItKeepsItsLines(t *testing.T) {
	for _, tc := range []struct {
		values, want string
		source       Source
	}{
		{"extraEnv: [{name: A, value: private}]\nconfig:\n  # a comment\n  mode: enforce\nrbac: {}\n", "\n{\n\n\"mode\": \"enforce\"}\n", Values},
		{`{"image": {}, "config": {"a": [1, null, "x\n\u001b"]}}`, `{"a": ["1",null,"x\n\x1b"]}` + "\n", Values},
		{"podLabels: &l {a: b, c: d}\nconfig: {<<: *l, c: no}\n---\n", "\n" + `{"a": "b","c": "false"}` + "\n", Values},
		{"scripts: {long.sh: " + strings.Repeat("x", 100<<10) + "}\nconfig: {a: 'no'}", "\n" + `{"a": "no"}` + "\n", Values},
		{
			"profile: unprivileged\nconfig:\n  custom: {pods: {}}\n  probes:\n    gpu: {enabled: true}",
			"\n{\n" + `"custom": {"pods": {}},` + "\n" + `"probes": {"kubeletcert": {"enabled": "false"},` + "\n" + `"gpu": {"enabled": "true"}}}` + "\n", Values,
		},
		{"image: {tag: x}\n", "{}\n", ValuesWithoutConfig},
		{"config:\n", "{}\n", ValuesWithoutConfig},
	} {
		got, source, err := Config([]byte(tc.values))
		require.NoError(t, err, tc.values)
		assert.Equal(t, tc.want, string(got))
		assert.Equal(t, tc.source, source, tc.values)
	}
}

func TestBadValuesAreRefusedWithTheCause(t *testing.T) {
	wide := "global:\n  a: &a [" + strings.Repeat("[],", 400) + "]\n  b: [" + strings.Repeat("*a,", 400) + "]\n"
	for values, complaint := range map[string]string{
		"image: {}\nconfig: {}\nmode: enforce": `line 3: "mode" is a key of the agent's config, but "config" on line 2 is one of Helm values`,
		"mode: enforce\nnodeSelector: {}":      `line 1: "mode" is a key of the agent's config, but "nodeSelector" on line 2`,
		"image: {}\nconfg: {mode: enforce}":    `line 2: the file looks like Helm values, since it has "image", but the chart has no value "confg"`,
		"config: |\n  mode: enforce":           "line 1: config: in Helm values, this must hold the agent's keys",
		"config: {}\nconfig: {}":               "line 2: config: already set on line 1",
		"config: {}\n---\nconfig: {}":          "line 3: a second document",
		"config: {":                            "not valid YAML",
		"config: {[a]: b}":                     "a key must be plain text",
		"config: &self {a: *self}":             "repeats itself too much",
		"%TAG ! x\n---\nconfig: {}":            "line 1: a config cannot have a %TAG directive",
		wide:                                   "repeats itself too much",
	} {
		_, _, err := Config([]byte(values))
		assert.ErrorContains(t, err, complaint)
	}
}
