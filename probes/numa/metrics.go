package numa

import (
	"strings"

	"nodefit.io/nodefit/probes"
)

// Metrics lists what the probe measures.
var Metrics = []*probes.Metric{onlineMetric, offlineMetric, nodeCPUsMetric, nodeMemoryMetric}

var (
	onlineMetric = &probes.Metric{
		Name: "numa_online_cpus",
		Help: "Hardware threads that are online.",
	}
	offlineMetric = &probes.Metric{
		Name: "numa_offline_cpus",
		Help: "Hardware threads that are present but offline, siblings with SMT off included.",
	}
	nodeCPUsMetric = &probes.Metric{
		Name:   "numa_node_cpus",
		Help:   "Online hardware threads of the NUMA node.",
		Labels: []string{"numa_node"},
	}
	nodeMemoryMetric = &probes.Metric{
		Name:   "numa_node_memory_bytes",
		Help:   "Usable memory of the NUMA node.",
		Labels: []string{"numa_node"},
	}
)

func measure(r *probes.Result, l layout) {
	if l.cpus.Err == nil {
		r.Measure(onlineMetric, float64(len(l.cpus.Online)))
		if l.cpus.PresentErr == nil {
			r.Measure(offlineMetric, float64(len(l.cpus.Offline)))
		}
	}
	for _, n := range l.nodes {
		number := strings.TrimPrefix(n.name, "node")
		if n.cpusErr == nil {
			r.Measure(nodeCPUsMetric, float64(len(n.cpus)), number)
		}
		if n.memoryErr == nil {
			r.Measure(nodeMemoryMetric, float64(n.kib)*1024, number)
		}
	}
}
