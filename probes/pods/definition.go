package pods

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:      "pods",
	Summary:   "Whether pods' sandboxes start",
	Condition: "PodsReady",
	Gate:      "system",
	Interval:  time.Minute,
	Timeout:   15 * time.Second,
	Ruleset:   2,
	Reasons:   Reasons,
	Metrics:   Metrics,
	New:       probes.Using(New),
}
