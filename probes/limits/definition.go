package limits

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:      "limits",
	Summary:   "Conntrack, neighbours, file handles, PIDs, inotify, TCP memory",
	Condition: "LimitsReady",
	Gate:      "system",
	Interval:  time.Minute,
	Timeout:   10 * time.Second,
	Ruleset:   2,
	Reasons:   Reasons,
	Metrics:   Metrics,
	New:       probes.Using(New),
}
