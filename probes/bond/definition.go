package bond

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:      "bond",
	Summary:   "Working members, LACP, flaps, CRC errors",
	Condition: "BondReady",
	Gate:      "network",
	Interval:  30 * time.Second,
	Timeout:   10 * time.Second,
	Ruleset:   probes.FirstRuleset,
	Reasons:   Reasons,
	Metrics:   Metrics,
	New:       probes.Using(New),
}
