package memory

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:       "memory",
	Summary:    "ECC, machine checks, lost memory",
	Condition:  "MemoryReady",
	Gate:       "hardware",
	Interval:   30 * time.Second,
	Timeout:    10 * time.Second,
	ListsParts: true,
	Ruleset:    probes.FirstRuleset,
	Reasons:    Reasons,
	Metrics:    Metrics,
	New:        probes.Using(New),
}
