package helmvalues

import (
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/yamlconf"
)

// profileDefaults returns what the chart's template "nodefit.config" lays under a config. A test renders
// the chart to keep the two alike. The chart's only other addition, "mode: observe", is the agent's default.
func profileDefaults(profile string, config *yamlconf.Tree) (*yamlconf.Tree, error) {
	if profile != "unprivileged" {
		return yamlconf.Parse([]byte("{}"))
	}
	var off []string
	for _, name := range []string{"gpu", "kubeletcert", "pods"} {
		displaced := name == "pods" && (displacesPods(config) || slices.ContainsFunc(config.Get("overrides").Items(), displacesPods))
		// In Helm a null takes the place of a default, while Merge would overlook it.
		probe := config.Get("probes").Get(name)
		if !displaced && (probe == nil || !probe.Null() && probe.Get("enabled") == nil) {
			off = append(off, name+": {enabled: false}")
		}
	}
	return yamlconf.Parse([]byte("probes: {" + strings.Join(off, ", ") + "}"))
}

// displacesPods reports whether a custom probe takes the place of the built-in "pods", which may then have no settings.
func displacesPods(settings *yamlconf.Tree) bool {
	custom := settings.Get("custom")
	return slices.ContainsFunc(custom.Keys(), func(name string) bool {
		return name == "pods" || custom.Get(name).Get("condition").Get("type").Text() == "nodefit.io/PodsReady"
	})
}
