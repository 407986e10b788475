package csi

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:      "csi",
	Summary:   "Each driver's health and registration",
	Condition: "CSIReady",
	Gate:      "storage",
	Interval:  time.Minute,
	Timeout:   15 * time.Second,
	Ruleset:   probes.FirstRuleset,
	Reasons:   Reasons,
	Metrics:   Metrics,
	New:       probes.Using(New),
}
