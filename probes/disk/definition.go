package disk

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:       "disk",
	Summary:    "md RAID, multipath, SATA and SAS drives, storage controllers",
	Condition:  "DiskReady",
	Gate:       "hardware",
	Interval:   time.Minute,
	Timeout:    15 * time.Second,
	ListsParts: true,
	Ruleset:    2,
	Reasons:    Reasons,
	Metrics:    Metrics,
	New:        probes.Using(New),
}
