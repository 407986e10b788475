package memory

import (
	"cmp"
	"fmt"
	"slices"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/machine"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/size"
)

const (
	// hugePage is the step in which memory is shared out, written and verified.
	hugePage = 2 * size.MiB
	// reserve is left for the rest of the process, and for the probes' children.
	reserve = 24 * size.MiB
	// assumedCache is more than one NUMA node's cache on nearly any machine that does not tell.
	assumedCache = 128 * size.MiB
	// copyBlock is long enough for Go to copy as it does in bulk, past the cache.
	copyBlock = 4 * size.MiB
)

// An area is the memory to test on one NUMA node.
type area struct {
	node machine.Node
	// cpus have a share each. The node's own come first, and then any that have no memory near them.
	cpus  []machine.CPU
	share size.Bytes
}

// copySize is how much each of the node's own CPUs copies before it starts over. As in STREAM,
// all the sources together are four times the cache, and so are the destinations.
func (a area) copySize() size.Bytes {
	cache := cmp.Or(machine.CacheSize(a.node.CPUs), assumedCache)
	return (4 * cache / size.Bytes(max(1, len(a.node.CPUs)))).RoundUp(copyBlock)
}

// plan shares the memory to test among the nodes. It takes half of what is free, or with a
// wanted size up to four fifths.
func plan(m machine.Machine, wanted size.Bytes) ([]area, error) {
	areas := assignCPUs(m)
	take := func(free size.Bytes) size.Bytes {
		if wanted > 0 {
			return free / 5 * 4
		}
		return free / 2
	}
	free := max(0, min(m.AvailableMemory, m.Limits.Memory)-reserve)
	budget := take(free)
	if wanted > 0 {
		budget = min(budget, wanted)
	}

	// The fullest nodes choose first, so that the others get what they leave.
	slices.SortStableFunc(areas, func(a, b area) int { return cmp.Compare(a.node.Free, b.node.Free) })
	for i := range areas {
		a := &areas[i]
		whole := min(budget/size.Bytes(len(areas)-i), take(a.node.Free))
		if m.Limits.Throttles(len(m.CPUs)) {
			// CPUs that take turns would each have the whole cache for their small share.
			a.cpus = a.cpus[:min(len(a.cpus), max(1, m.Limits.AtOnce(len(m.CPUs))/len(areas)))]
		}
		// With little memory, fewer CPUs take part.
		a.cpus = a.cpus[:min(len(a.cpus), int(whole/hugePage))]
		if len(a.cpus) > 0 {
			a.share = (whole / size.Bytes(len(a.cpus))).RoundDown(hugePage)
		}
		budget -= a.share * size.Bytes(len(a.cpus))
	}
	slices.SortFunc(areas, func(a, b area) int { return cmp.Compare(a.node.ID, b.node.ID) })

	if !slices.ContainsFunc(areas, func(a area) bool { return a.share > 0 }) {
		return nil, fmt.Errorf("too little memory is free: %s in the machine, and %s within the cgroup's limit",
			m.AvailableMemory, min(m.AvailableMemory, m.Limits.Memory))
	}
	return areas, nil
}

// assignCPUs gives an area to each node that has both memory and CPUs that the process may use.
// Memory with no CPU near it is left alone if there is other memory, since it may be a GPU's.
func assignCPUs(m machine.Machine) (areas []area) {
	var spareCPUs []machine.CPU
	var distant []area
	for _, n := range m.Nodes {
		switch {
		case !n.Allowed || n.Total == 0:
			spareCPUs = append(spareCPUs, n.CPUs...)
		case len(n.CPUs) == 0:
			distant = append(distant, area{node: n})
		default:
			areas = append(areas, area{node: n, cpus: slices.Clone(n.CPUs)})
		}
	}
	if len(areas) == 0 {
		areas = distant[:min(1, len(distant))]
	}
	for i := 0; i < len(spareCPUs) && len(areas) > 0; i++ {
		a := &areas[i%len(areas)]
		a.cpus = append(a.cpus, spareCPUs[i])
	}
	return areas
}
