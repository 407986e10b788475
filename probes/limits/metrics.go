package limits

import "nodefit.io/nodefit/probes"

// Metrics lists what the probe measures.
var Metrics = []*probes.Metric{usedMetric, maxMetric, refusalsMetric, dyingMetric}

var (
	usedMetric = &probes.Metric{
		Name:   "limits_used",
		Help:   "Entries in use in a table. For TCP memory they are pages.",
		Labels: []string{"table"},
	}
	maxMetric = &probes.Metric{
		Name:   "limits_max",
		Help:   "Entries that a table may hold.",
		Labels: []string{"table"},
	}
	refusalsMetric = &probes.Metric{
		Name:   "limits_refusals_total",
		Help:   "Entries that a table refused, where the kernel counts them.",
		Labels: []string{"table"},
	}
	dyingMetric = &probes.Metric{
		Name: "limits_dying_cgroups",
		Help: "Cgroups that were removed and that the kernel still holds. With cgroup v1 it is all memory cgroups.",
	}
)
