package gpu

import (
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/gpuoperator"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:       "gpu",
	Summary:    "Presence, driver, NVML health, Xids",
	Condition:  "GPUReady",
	Gate:       "gpu",
	Interval:   time.Minute,
	Timeout:    45 * time.Second,
	ListsParts: true,
	Ruleset:    probes.FirstRuleset,
	WorkSigns:  append(gpuoperator.WorkUnderWay(), gpuoperator.WorkFailed(upgradeFailed, migChangeFailed)...),
	Reasons:    Reasons,
	Metrics:    Metrics,
	New:        probes.Using(New),
}
