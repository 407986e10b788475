package numa

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:      "numa",
	Summary:   "Offline CPUs, imbalance, topology policy",
	Condition: "NUMAReady",
	Gate:      "hardware",
	Interval:  5 * time.Minute,
	Timeout:   10 * time.Second,
	Ruleset:   probes.FirstRuleset,
	Reasons:   Reasons,
	Metrics:   Metrics,
	New:       probes.Using(New),
}
