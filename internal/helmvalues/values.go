// Package helmvalues finds the agent's config in a file of values for the Helm chart. It builds for
// every system, so it knows the config's top-level keys and nothing else of its schema.
package helmvalues

import (
	"bytes"
	"fmt"
	"slices"

	helmyaml "sigs.k8s.io/yaml"

	"nodefit.io/nodefit/internal/yamlconf"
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
// Any other YAML is returned as it is, for the config's own parser to judge.
func Config(text []byte) ([]byte, Source, error) {
	values, err := yamlconf.ParseLong(text)
	if err != nil {
		return nil, ConfigFile, err
	}
	if !slices.ContainsFunc(values.Keys(), isChartKey) {
		return text, ConfigFile, nil
	}
	if err := checkKeys(values); err != nil {
		return nil, Values, err
	}
	config, source := values.Get("config"), Values
	switch {
	case config.Null():
		source = ValuesWithoutConfig
	case !config.IsMapping():
		return nil, Values, config.Errorf("in Helm values, this must hold the agent's keys and values, and not text or a list")
	}
	defaults, err := profileDefaults(values.Get("profile").Text(), config)
	if err != nil {
		return nil, Values, err
	}
	return yamlconf.Merge(defaults, config).Flow(asHelmReadsIt), source, nil
}

// asHelmReadsIt returns a value that has no quotes as Helm passes it on: "no" becomes "false", and "1.10" becomes "1.1".
func asHelmReadsIt(text string) string {
	var parsed any
	if helmyaml.Unmarshal([]byte(text), &parsed) != nil {
		return text
	}
	switch parsed.(type) {
	case bool, float64:
		if written, err := helmyaml.Marshal(parsed); err == nil {
			return string(bytes.TrimSpace(written))
		}
	}
	return text
}

// checkKeys refuses what the chart would. A misspelt "config" would otherwise pass for the defaults.
func checkKeys(values *yamlconf.Tree) error {
	keys, chartKey := values.Keys(), "config"
	if !slices.Contains(keys, chartKey) {
		chartKey = keys[slices.IndexFunc(keys, isChartKey)]
	}
	for _, key := range keys {
		switch line := values.Get(key).Line(); {
		case isConfigKey(key):
			return fmt.Errorf(`line %d: %q is a key of the agent's config, but %q on line %d is one of Helm values; `+
				`in values, move %[2]q under "config", and in a config file, take out %[3]q`, line, key, chartKey, values.Get(chartKey).Line())
		case !isChartKey(key):
			return fmt.Errorf("line %d: the file looks like Helm values, since it has %q, but the chart has no value %.80q", line, chartKey, key)
		}
	}
	return nil
}
