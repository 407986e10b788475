package filesystem

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:      "filesystem",
	Summary:   "The filesystems that the node needs take writes, answer and have room",
	Condition: "FilesystemReady",
	Gate:      "system",
	Interval:  time.Minute,
	Timeout:   45 * time.Second,
	Ruleset:   2,
	Reasons:   Reasons,
	Metrics:   Metrics,
	New:       probes.Using(New),
}
