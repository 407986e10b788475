package numa

import (
	"cmp"
	"slices"
	"strconv"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/kubelet"
)

// The kubelet's limit on NUMA nodes, those without CPUs included, under any policy but "none".
const (
	maxNodesOption  = "max-allowable-numa-nodes"
	defaultMaxNodes = 8
)

func topologyPolicy(s kubelet.Settings) string { return cmp.Or(s.TopologyManagerPolicy, "none") }

// judgePolicy finds what the kubelet is set to do and cannot do on this layout.
func judgePolicy(l layout, s kubelet.Settings) []probes.Finding {
	if len(l.nodes) == 0 {
		return nil
	}
	findings := missingReservations(l.nodes, s)
	policy := topologyPolicy(s)
	if policy == "none" {
		return findings
	}
	limit, err := strconv.Atoi(s.TopologyManagerPolicyOptions[maxNodesOption])
	if err != nil {
		limit = defaultMaxNodes
	}
	if len(l.nodes) > limit {
		findings = append(findings, policyUnmet.On("nodes",
			"the kubelet cannot start with topology policy %s on %d NUMA nodes: %s is %d", policy, len(l.nodes), maxNodesOption, limit))
	}
	if policy == "best-effort" { // this policy does not guarantee alignment
		return findings
	}
	if overlapping(l.nodes) {
		findings = append(findings, policyUnmet.On("cpus",
			"topology policy %s cannot align CPUs: the firmware puts the same ones in several NUMA nodes", policy))
	}
	for _, n := range l.nodes {
		if len(n.cpus) > 0 && n.memoryErr == nil && n.kib == 0 {
			findings = append(findings, policyUnmet.On(n.name,
				"topology policy %s cannot give the CPUs of %s local memory: it has none", policy, n.name))
		}
	}
	return findings
}

func missingReservations(nodes []node, s kubelet.Settings) []probes.Finding {
	if s.MemoryManagerPolicy != "Static" {
		return nil
	}
	var findings []probes.Finding
	for _, reserved := range s.ReservedMemory {
		name := "node" + strconv.Itoa(reserved.NUMANode)
		if !slices.ContainsFunc(nodes, func(n node) bool { return n.name == name }) {
			findings = append(findings, policyUnmet.On(name, "the kubelet's reservedMemory names NUMA %s, which does not exist", name))
		}
	}
	return findings
}

func overlapping(nodes []node) bool {
	for i, n := range nodes {
		for _, earlier := range nodes[:i] {
			if slices.ContainsFunc(n.cpus, earlier.cpus.Contains) {
				return true
			}
		}
	}
	return false
}
