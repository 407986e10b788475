package pods

import "nodefit.io/nodefit/probes"

// Metrics lists what the probe measures.
var Metrics = []*probes.Metric{activeMetric, stuckMetric, workloadsMetric}

var (
	activeMetric = &probes.Metric{
		Name: "pods_active",
		Help: "Pods that the kubelet is starting, running or stopping.",
	}
	stuckMetric = &probes.Metric{
		Name: "pods_stuck",
		Help: "Pods that have waited for a sandbox for `stuckAfter` or longer, whoever is at fault.",
	}
	workloadsMetric = &probes.Metric{
		Name: "pods_blocked_workloads",
		Help: "Unrelated workloads that count against the node: each has a stuck pod, and no sandbox has started since that began to wait.",
	}
)
