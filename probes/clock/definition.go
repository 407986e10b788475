package clock

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:      "clock",
	Summary:   "Offset and synchronisation",
	Condition: "ClockReady",
	Gate:      "clock",
	Interval:  30 * time.Second,
	Timeout:   10 * time.Second,
	Ruleset:   probes.FirstRuleset,
	Reasons:   Reasons,
	Metrics:   Metrics,
	New:       probes.Using(New),
}
