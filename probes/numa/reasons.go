package numa

import "nodefit.io/nodefit/probes"

// Reasons lists what the probe can find.
var Reasons = []*probes.Reason{unexpectedLayout, cpuOffline, memoryImbalance, policyUnmet}

var (
	unexpectedLayout = &probes.Reason{
		Name:     "UnexpectedLayout",
		Severity: probes.Fail,
		Meaning:  "The number of NUMA nodes with CPUs, or of online CPUs, is not the expected one.",
		Action:   probes.ActionInspect,
		Remedy:   "Check the BIOS settings for SMT, sub-NUMA clustering, nodes per socket and node interleaving; or correct expect.",
	}
	cpuOffline = &probes.Reason{
		Name:     "CPUOffline",
		Severity: probes.Warn,
		Meaning:  "CPUs are installed but offline, and not because SMT is off.",
		Action:   probes.ActionInspect,
		Remedy:   "Look in the kernel log for why: a CPU that did not start, machine checks, a maxcpus argument or a tuning tool.",
	}
	memoryImbalance = &probes.Reason{
		Name:     "MemoryImbalance",
		Severity: probes.Warn,
		Meaning:  "A NUMA node has much less memory than another, as when the firmware has disabled a DIMM.",
		Action:   probes.ActionInspect,
		Remedy:   "Compare dmidecode -t memory and the BMC's log with the build. If the node was built so, raise imbalancePercent.",
	}
	policyUnmet = &probes.Reason{
		Name:     "TopologyPolicyUnmet",
		Severity: probes.Warn,
		Meaning:  "The kubelet's topology or memory policy asks for something that this layout cannot give.",
		Action:   probes.ActionInspect,
		Remedy:   "Change the kubelet's configuration, or the BIOS settings and DIMM placement that made the layout.",
	}
)
