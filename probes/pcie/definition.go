package pcie

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:       "pcie",
	Summary:    "AER, narrow links",
	Condition:  "PCIeReady",
	Gate:       "hardware",
	Interval:   time.Minute,
	Timeout:    10 * time.Second,
	ListsParts: true,
	Ruleset:    probes.FirstRuleset,
	Reasons:    Reasons,
	Metrics:    Metrics,
	New:        probes.Using(New),
}
