package kubeletcert

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Definition describes the probe to the agent.
var Definition = probes.Definition{
	Name:      "kubeletcert",
	Summary:   "Client and serving certificates",
	Condition: "KubeletCertReady",
	Gate:      "system",
	Interval:  time.Minute,
	Timeout:   10 * time.Second,
	Ruleset:   probes.FirstRuleset,
	Reasons:   Reasons,
	Metrics:   Metrics,
	New:       probes.Using(New),
}
