package devices

import (
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/gpuoperator"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:      "devices",
	Summary:   "What device plugins and DRA drivers offer",
	Condition: "DevicesReady",
	Gate:      "gpu",
	Interval:  time.Minute,
	Ruleset:   2,
	WorkSigns: gpuoperator.WorkUnderWay(),
	Reasons:   Reasons,
	Metrics:   Metrics,
	New:       probes.Using(New),
}
