package facts

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:       "facts",
	Summary:    "Features of the CPU, kernel, platform and network adapters",
	Interval:   5 * time.Minute,
	Timeout:    10 * time.Second,
	ListsParts: true,
	Ruleset:    probes.FirstRuleset,
	New:        probes.Using(New),
}
