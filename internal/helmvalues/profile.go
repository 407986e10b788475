package helmvalues

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// applyProfile adds to a config what the chart's template "nodefit.config" does. A test renders the
// chart to keep the two alike. The chart's only other addition, "mode: observe", is the agent's default.
func applyProfile(profile string, config *value) {
	if profile != "unprivileged" {
		return
	}
	off := []string{"gpu", "kubeletcert"}
	if !displacesPods(config) && !slices.ContainsFunc(config.get("overrides").itemsOrNil(), displacesPods) {
		off = append(off, "pods")
	}
	for _, name := range off {
		config.setDefault("probes", value{kind: yaml.MappingNode}).
			setDefault(name, value{kind: yaml.MappingNode}).
			setDefault("enabled", value{kind: yaml.ScalarNode, text: "false"})
	}
}

// displacesPods reports whether a custom probe takes the place of the built-in "pods", which may then have no settings.
func displacesPods(settings *value) bool {
	return slices.ContainsFunc(settings.get("custom").itemsOrNil(), func(probe *value) bool {
		return probe.key == "pods" || probe.get("condition").get("type").textOrEmpty() == "nodefit.io/PodsReady"
	})
}
