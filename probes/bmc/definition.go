package bmc

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:       "bmc",
	Summary:    "Power supplies, fans, temperatures, voltages and the event log",
	Condition:  "BMCReady",
	Gate:       "hardware",
	Optional:   true,
	ListsParts: true,
	Interval:   time.Minute,
	Timeout:    45 * time.Second,
	Ruleset:    2,
	Reasons:    Reasons,
	Metrics:    Metrics,
	New:        probes.Using(New),
}
