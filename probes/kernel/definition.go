package kernel

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:      "kernel",
	Summary:   "Lockups, oopses, I/O and filesystem errors",
	Condition: "KernelReady",
	Gate:      "system",
	Interval:  time.Minute,
	Timeout:   10 * time.Second,
	Ruleset:   probes.FirstRuleset,
	Reasons:   Reasons,
	Metrics:   Metrics,
	New:       probes.Using(New),
}
