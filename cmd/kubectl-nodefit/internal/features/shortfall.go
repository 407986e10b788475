package features

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
)

// clearMajority is how many times more nodes must have more parts before a round number of them looks like a loss.
const clearMajority = 3

// A Shortfall is a number of GPUs or RDMA rails that is lower than on other machines of the kind.
type Shortfall struct {
	Peers
	// InstanceType and GPUModel tell apart the kinds of machine that share a model.
	InstanceType string `json:"instanceType,omitempty"`
	GPUModel     string `json:"gpuModel,omitempty"`
	// Feature is gpu.count or network.rdma-rails. Count leaves out lost parts, so it may be less than the label.
	Feature string   `json:"feature"`
	Count   int      `json:"count"`
	Nodes   []string `json:"nodes"`
	// Usual is the higher number, and UsualNodes is how many nodes have it.
	Usual      int `json:"usual"`
	UsualNodes int `json:"usualNodes"`
}

// A kind is the machines that should have the same parts.
type kind struct {
	Peers
	instanceType, gpuModel string
}

// shortfalls compares each machine's parts with those of its kind.
func shortfalls(machines []machine) []Shortfall {
	nameGPUModels(machines)
	type group struct {
		kind
		feature string
		// gpus keeps the rails of a variant with four GPUs from being compared with those of one with eight.
		gpus int
	}
	nodesByCount := map[group]map[int][]string{}
	add := func(g group, count int, node string) {
		if nodesByCount[g] == nil {
			nodesByCount[g] = map[int][]string{}
		}
		nodesByCount[g][count] = append(nodesByCount[g][count], node)
	}
	for _, m := range machines {
		if m.gpus != unknown {
			add(group{m.kind, gpusFeature, 0}, m.gpus, m.name)
		}
		if m.rails != unknown {
			add(group{m.kind, railsFeature, roundUp(m.gpus)}, m.rails, m.name)
		}
	}
	all := []Shortfall{}
	for g, nodes := range nodesByCount {
		for count, usual := range usualCounts(nodes) {
			all = append(all, Shortfall{
				Peers: g.Peers, InstanceType: g.instanceType, GPUModel: g.gpuModel, Feature: g.feature,
				Count: count, Nodes: nodes[count], Usual: usual, UsualNodes: len(nodes[usual]),
			})
		}
	}
	slices.SortFunc(all, func(a, b Shortfall) int {
		return cmp.Or(cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Model, b.Model), cmp.Compare(a.Feature, b.Feature), cmp.Compare(a.Nodes[0], b.Nodes[0]))
	})
	return all
}

// nameGPUModels gives a machine whose driver has not named its GPUs, as can happen when one is broken,
// the most common GPU model among its peers.
func nameGPUModels(machines []machine) {
	nodes, common := map[kind]int{}, map[kind]string{}
	for _, m := range machines {
		if m.gpuModel == "" {
			continue
		}
		nodes[m.kind]++
		unnamed := kind{m.Peers, m.instanceType, ""}
		if nodes[m.kind] > nodes[kind{m.Peers, m.instanceType, common[unnamed]}] {
			common[unnamed] = m.gpuModel
		}
	}
	for i, m := range machines {
		if m.gpuModel == "" && m.gpus != unknown {
			machines[i].gpuModel = common[m.kind]
		}
	}
}

// usualCounts maps each count that falls short to the nearest higher one that does not.
func usualCounts(nodesByCount map[int][]string) map[int]int {
	short := map[int]int{}
	var sound []int // lowest first
	for _, count := range slices.Backward(slices.Sorted(maps.Keys(nodesByCount))) {
		i := slices.IndexFunc(sound, func(higher int) bool {
			return fallsShort(count, len(nodesByCount[count]), higher, len(nodesByCount[higher]))
		})
		if i >= 0 {
			short[count] = sound[i]
		} else {
			sound = slices.Insert(sound, 0, count)
		}
	}
	return short
}

// fallsShort tells a loss from a smaller variant. Machines are built with 2, 4 or 8 of a part far more
// often than with 3 or 7, so 7 is short of 8 even on most of the nodes, and 4 only on few of them.
func fallsShort(count, nodes, higher, higherNodes int) bool {
	if count == roundUp(count) {
		return higherNodes >= clearMajority*nodes
	}
	return higherNodes >= nodes || higher == roundUp(count)
}

// roundUp returns the next power of two, or 0 for none.
func roundUp(n int) int {
	if n <= 0 {
		return 0
	}
	return 1 << bits.Len(uint(n-1))
}
