package gpu

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/pci"
)

// Siblings are the GPUs of one model in a node. One is odd if more than half of them are better,
// or agree on something else. So nothing is said of a pair, or of a machine that is built half and half.

const (
	// Like GPUs differ a little in what they reserve of their memory, and some move their power limits as they run.
	memoryTolerance = 0.01
	powerTolerance  = 0.05
)

// A sibling is what is compared of one GPU. A zero value is not known.
type sibling struct {
	address, name string
	// model is the same for siblings.
	model          string
	link           pci.Path
	memoryBytes    uint64
	milliwatts     int
	eccMode, vbios string
}

// readSiblings prefers what NVML says of a link, since a virtual machine's sysfs makes one up.
func readSiblings(h *host.Host, f facts) (all []sibling) {
	for _, g := range f.nvidia.gpus() {
		if g.Lost || g.Name == "" {
			continue
		}
		s := sibling{
			address: g.Address, name: gpuName(g.Address, g.UUID), model: fmt.Sprint(g.Name, g.DeviceID),
			link:        pci.Path{Lanes: uint64(g.PCIe.Lanes), Generation: g.PCIe.Generation},
			memoryBytes: g.MemoryBytes, milliwatts: g.LimitMilliwatts, vbios: g.VBIOS,
		}
		if g.ECCOn != nil {
			s.eccMode = map[bool]string{true: "on", false: "off"}[*g.ECCOn]
		}
		all = append(all, s)
	}
	for _, g := range f.amd {
		if model := g.deviceID + g.model; model != "" {
			all = append(all, sibling{
				address: g.address, name: gpuName(g.address, ""), model: model, memoryBytes: g.memoryBytes, milliwatts: g.milliwatts, vbios: g.vbios,
			})
		}
	}
	if len(all) < 3 {
		return nil
	}
	for i, s := range all {
		if s.link == (pci.Path{}) {
			all[i].link = pci.ReadPath(h, s.address)
		}
	}
	return all
}

// judgeSiblings warns of a GPU that would slow a job which uses all of its kind. ownNarrowLink
// says whether the pcie probe reports a GPU's link.
func judgeSiblings(res *probes.Result, all []sibling, ownNarrowLink func(address string) bool) {
	groups := map[string][]sibling{}
	for _, s := range all {
		groups[s.model] = append(groups[s.model], s)
	}
	for _, s := range all {
		group := groups[s.model]
		note := func(reason *probes.Reason, format string, args ...any) {
			res.Add(reason.On(s.address, "%s %s", s.name, fmt.Sprintf(format, args...)))
		}
		if usual, odd := lessThanMost(s, group, 0, func(s sibling) uint64 { return s.link.Lanes }); odd && !ownNarrowLink(s.address) {
			note(slowerLink, "has a PCIe link of x%d, where most like it have x%d", s.link.Lanes, usual)
		} else if usual, odd := lessThanMost(s, group, 0, func(s sibling) int { return s.link.Generation }); odd {
			note(slowerLink, "has a PCIe link of generation %d at best, where most like it have %d", s.link.Generation, usual)
		}
		// On some GPUs ECC takes a share of the memory, so that would be the same fault twice.
		if usual, odd := unlikeMost(s, group, func(s sibling) string { return s.eccMode }); odd {
			note(eccModeDiffers, "has ECC %s, where most like it have it %s", s.eccMode, usual)
		} else if usual, odd := lessThanMost(s, group, memoryTolerance, func(s sibling) uint64 { return s.memoryBytes }); odd {
			note(lessMemory, "has %d MiB of memory, where most like it have %d", s.memoryBytes>>20, usual>>20)
		}
		if _, odd := lessThanMost(s, group, powerTolerance, func(s sibling) int { return s.milliwatts }); odd {
			note(lowerPowerLimit, "has a lower power limit than most like it") // a limit may move, and the message must not
		}
		if usual, odd := unlikeMost(s, group, func(s sibling) string { return s.vbios }); odd {
			note(vbiosDiffers, "has VBIOS %s, where most like it have %s", strconv.Quote(s.vbios), strconv.Quote(usual))
		}
	}
}

// reachedByMost returns the highest value that more than half of a group have or exceed.
func reachedByMost[T any, N cmp.Ordered](group []T, value func(T) N) N {
	values := make([]N, len(group))
	for i, member := range group {
		values[i] = value(member)
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

// lessThanMost reports whether a known value is below that of most of the group, by more than a share of it.
func lessThanMost[N int | uint64](s sibling, group []sibling, tolerance float64, value func(sibling) N) (usual N, odd bool) {
	usual = reachedByMost(group, value)
	return usual, value(s) > 0 && float64(value(s)) < float64(usual)*(1-tolerance)
}

// unlikeMost reports whether more than half of the group agree on another value than this known one.
func unlikeMost(s sibling, group []sibling, value func(sibling) string) (usual string, odd bool) {
	usual = reachedByMost(group, value) // a value that most share is also the one in the middle
	agreeing := 0
	for _, other := range group {
		if value(other) == usual {
			agreeing++
		}
	}
	return usual, 2*agreeing > len(group) && usual != "" && value(s) != "" && value(s) != usual
}
