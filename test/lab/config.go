package lab

import (
	"slices"

	"nodefit.io/nodefit/config"
)

// ProbesOff returns the lines under a config's "probes:" that switch off every built-in probe but those
// named. An agent on a live host needs them, or it would ask this machine's own daemons.
func ProbesOff(except ...string) (lines string) {
	for _, d := range config.Builtins() {
		if !slices.Contains(except, d.Name) {
			lines += "  " + d.Name + ": {enabled: false}\n"
		}
	}
	return lines
}
