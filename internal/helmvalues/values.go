// Package helmvalues finds the agent's config in a file of values for the Helm chart. It builds for
// every system, so it knows the config's top-level keys and nothing else of its schema.
package helmvalues

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"

	"nodefit.io/nodefit/internal/yamlcost"
)

// ChartKeys are the top-level keys of the chart's values, and ConfigKeys those of the agent's config.
// No key is in both. Tests compare them with the two schemas.
var (
	ChartKeys = []string{
		"admissionPolicy", "allowExec", "apiServer", "config", "controller", "extraEnv", "extraVolumeMounts", "extraVolumes", "global",
		"image", "joinTaintPolicy", "maxUnavailable", "metrics", "minReadySeconds", "mountPropagation", "nodeSelector",
		"nodeSelectorExpressions", "podAnnotations", "podLabels", "priorityClassName", "profile", "rbac", "resources", "scripts",
		"securityContext", "stateDir", "tolerationPolicy", "unprivileged",
	}
	ConfigKeys = []string{
		"acceptance", "custom", "damping", "gates", "heartbeat", "labels", "mode", "overrides", "plannedWork", "pools", "probes",
		"ruleset", "taints",
	}
)

func isChartKey(key string) bool  { return slices.Contains(ChartKeys, key) }
func isConfigKey(key string) bool { return slices.Contains(ConfigKeys, key) }

// Resemble reports whether a file with these top-level keys is Helm values, and not a config with a stray key.
func Resemble(keys []string) bool {
	return slices.Contains(keys, "config") || slices.ContainsFunc(keys, isChartKey) && !slices.ContainsFunc(keys, isConfigKey)
}

// A Source says where a config came from.
type Source int

const (
	// ConfigFile is a file that is not Helm values.
	ConfigFile Source = iota
	// Values have the config under the key "config".
	Values
	// ValuesWithoutConfig leave the chart's default config in force.
	ValuesWithoutConfig
)

// Notes returns what the user should know of the source.
func (s Source) Notes() []string {
	if s == ValuesWithoutConfig {
		return []string{`these Helm values have nothing under "config", so the chart's default config applies`}
	}
	return nil
}

// Config returns the config that the chart would make of some values. Each key is on the line that
// it has in the values, so that an error in the config names the right line of the file.
//
// Any other text is returned as it is, for the config's own parser to judge.
func Config(text []byte) ([]byte, Source, error) {
	if line, problem := yamlcost.Check(yamlcost.Text(text)); problem != "" {
		return nil, ConfigFile, errorAt(line, "%s", problem)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	root, _ := nextDocument(decoder) // that parser words a syntax error better
	if root == nil || !slices.ContainsFunc(keysOf(root), isChartKey) {
		return text, ConfigFile, nil
	}
	if second, err := nextDocument(decoder); err != nil {
		return nil, Values, err
	} else if second != nil {
		return nil, Values, errorAt(second.Line, "a second document starts here; the file must hold one")
	}
	values, err := new(expander).expand(root, 0)
	if err != nil {
		return nil, Values, err
	}
	if err := checkKeys(values); err != nil {
		return nil, Values, err
	}
	config, source := values.get("config"), Values
	switch {
	case config.isNull():
		config, source = &value{kind: yaml.MappingNode}, ValuesWithoutConfig
	case config.kind != yaml.MappingNode:
		return nil, Values, errorAt(config.line, "config: in Helm values, this must hold the agent's keys and values, and not text or a list")
	}
	applyProfile(values.get("profile").textOrEmpty(), config)
	return config.format(), source, nil
}

// nextDocument skips empty documents, and returns nil after the last.
func nextDocument(decoder *yaml.Decoder) (*yaml.Node, error) {
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return nil, nil
		case err != nil:
			return nil, err
		case document.Content[0].Tag != "!!null":
			return document.Content[0], nil
		}
	}
}

func keysOf(node *yaml.Node) (keys []string) {
	if node.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(node.Content, 2) {
			if pair[0].Tag != "!!merge" {
				keys = append(keys, pair[0].Value)
			}
		}
	}
	return keys
}

// checkKeys refuses what the chart would. A misspelt "config" would otherwise pass for the defaults.
func checkKeys(values *value) error {
	chartKey := values.get("config")
	if chartKey == nil {
		chartKey = values.items[slices.IndexFunc(values.items, func(v *value) bool { return isChartKey(v.key) })]
	}
	for _, v := range values.items {
		switch first := values.get(v.key); {
		case isConfigKey(v.key):
			return errorAt(v.line, `%q is a key of the agent's config, but %q on line %d is one of Helm values; `+
				`in values, move %[1]q under "config", and in a config file, take out %[2]q`, v.key, chartKey.key, chartKey.line)
		case !isChartKey(v.key):
			return errorAt(v.line, "the file looks like Helm values, since it has %q, but the chart has no value %.80q", chartKey.key, v.key)
		case first != v:
			return errorAt(v.line, "%s: already set on line %d", v.key, first.line)
		}
	}
	return nil
}

func errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
}
