package config

import (
	_ "embed"
	"fmt"
	"strings"

	"nodefit.io/nodefit/internal/yamlconf"
	"nodefit.io/nodefit/probes"
)

//go:embed default.yaml.tmpl
var defaultTemplate string

// Default is [Loader.Default] with a zero Loader.
func Default() (string, error) { return Loader{}.Default() }

// Default returns an annotated config file that spells out the defaults of the newest ruleset.
func (l Loader) Default() (string, error) {
	l.Ruleset = probes.LatestRuleset()
	file, err := l.Parse(nil)
	if err != nil {
		return "", err
	}
	c, err := file.For(nil)
	if err != nil {
		return "", err
	}
	var list, gates strings.Builder
	for _, p := range c.Probes {
		if p.HasCondition() {
			fmt.Fprintf(&list, "  %s:\n    enabled: true\n    interval: %s\n    timeout: %s\n%s",
				p.Name, yamlconf.FormatDuration(p.Interval), yamlconf.FormatDuration(p.Timeout), yamlconf.Format(p.entry.Builder.Settings(), "    "))
		}
	}
	for _, g := range c.Policy.Gates {
		fmt.Fprintf(&gates, "  %s: {probes: [%s]}\n", g.Name, strings.Join(g.Probes, ", "))
	}
	text := strings.NewReplacer("{{.Ruleset}}", fmt.Sprint(l.Ruleset), "{{.Probes}}", list.String(), "{{.Gates}}", gates.String()).Replace(defaultTemplate)
	return beginMark + "\n# With the line above, the file is refused if its end mark is cut off.\n\n" + text + "\n" + endMark + "\n", nil
}
