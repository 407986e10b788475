package cni

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:      "cni",
	Summary:   "Config, binaries, the runtime's view, the CNI's agent",
	Condition: "CNIReady",
	Gate:      "network",
	Interval:  30 * time.Second,
	Timeout:   15 * time.Second,
	Ruleset:   probes.FirstRuleset,
	Reasons:   Reasons,
	Metrics:   Metrics,
	New:       probes.Using(New),
}
