package cpu

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:      "cpu",
	Summary:   "Throttling, sensor alarms, lost CPUs, a slow clocksource",
	Condition: "CPUReady",
	Gate:      "hardware",
	Interval:  2 * time.Minute,
	Timeout:   10 * time.Second,
	Ruleset:   2,
	Reasons:   Reasons,
	Metrics:   Metrics,
	New:       probes.Using(New),
}
