package services

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:      "services",
	Summary:   "Kubelet, container runtime, systemd units",
	Condition: "ServicesReady",
	Gate:      "system",
	Interval:  time.Minute,
	Timeout:   15 * time.Second,
	Ruleset:   probes.FirstRuleset,
	Reasons:   Reasons,
	Metrics:   Metrics,
	New:       probes.Using(New),
}
