package infiniband

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:       "infiniband",
	Summary:    "Ports, flaps, error counters, adapter health",
	Condition:  "InfiniBandReady",
	Gate:       "rdma",
	Interval:   30 * time.Second,
	Timeout:    10 * time.Second,
	ListsParts: true,
	Ruleset:    probes.FirstRuleset,
	Reasons:    Reasons,
	Metrics:    Metrics,
	New:        probes.Using(New),
}
