package nic

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:       "nic",
	Summary:    "Link, speed, errors, resets and firmware of the NICs in use",
	Condition:  "NICReady",
	Gate:       "network",
	Interval:   time.Minute,
	Timeout:    10 * time.Second,
	ListsParts: true,
	Ruleset:    2,
	Reasons:    Reasons,
	Metrics:    Metrics,
	New:        probes.Using(New),
}
