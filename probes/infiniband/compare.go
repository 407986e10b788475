package infiniband

import (
	"math/bits"
	"slices"
)

// Nothing on a node says which ports are rails, and a storage card can be of the same model. But rails
// come in full sets of 2, 4, 8, 16 or 32, with one or two for each GPU or pair of GPUs. So eight good
// ports beside an odd one are a full set and an extra card, and seven are a set with a fault.
const (
	// minCardsToFail keeps a server with a redundant pair of cards from failing for one of them.
	minCardsToFail = 4
	// minSetToFailUnseen is the smallest set in which being the only port with no link is proof enough.
	minSetToFailUnseen = 8
)

// A comparison says how the ports of one family differ from the good ones, which are active at the usual speed.
type comparison struct {
	usualGbps float64
	good      []sibling
	// dead ports are rails that do not work. inactive ones may be, or may be unused.
	dead, inactive []sibling
	slow           []sibling
}

// sortedPorts holds the ports of a family that are not good.
type sortedPorts struct {
	// cabled ports are not active, but have or had a link at the usual speed.
	cabled []sibling
	// degraded ports are active, and had the usual speed before or use a single lane.
	degraded []sibling
	// doubtful ports differ, but may be meant to. They are by speed, which is 0 for those that are not active.
	doubtful map[float64][]sibling
	// excused counts those that may be rails, but cannot be judged.
	excused int
}

// compare finds the odd ports of a family. With no active port there is nothing to compare with.
func compare(f family) comparison {
	c := comparison{usualGbps: f.usualGbps()}
	ports := f.withoutSpares()
	odd := c.sort(ports)
	if len(c.good) == 0 {
		return c
	}
	good := len(c.good)
	setSize := fullSetSize(good, good+len(odd.cabled)+len(odd.degraded), len(ports))
	mayFail := min(f.cards(), setSize) >= minCardsToFail && good+len(odd.degraded) < setSize

	c.slow = odd.degraded
	for _, s := range odd.cabled {
		// If half of the ports have never had a subnet manager, they may be on a fabric that is not in use.
		if mayFail && (2*good > setSize || 2*good == setSize && s.wasActive) {
			c.dead = append(c.dead, s)
		} else {
			c.inactive = append(c.inactive, s)
		}
	}

	unexplained := setSize - good - len(odd.cabled) - len(odd.degraded) - odd.excused
	suspects := odd.suspects(unexplained, good)
	for _, s := range suspects {
		switch {
		case s.active():
			c.slow = append(c.slow, s)
		case mayFail && setSize >= minSetToFailUnseen && good == setSize-1 && len(suspects) == 1:
			c.dead = append(c.dead, s)
		case unexplained <= setSize/4:
			c.inactive = append(c.inactive, s)
		}
	}
	return c
}

// sort keeps the good ports in c, and returns the others.
func (c *comparison) sort(ports []sibling) sortedPorts {
	odd := sortedPorts{doubtful: map[float64][]sibling{}}
	usualIsOneLane := slices.ContainsFunc(ports, func(s sibling) bool { return s.gbps == c.usualGbps && s.singleLane })
	for _, s := range ports {
		switch {
		case s.active() && (s.gbps == c.usualGbps || s.gbps == 0):
			c.good = append(c.good, s)
		case s.err != nil, s.setAside, s.active() && s.gbps > c.usualGbps:
			odd.excused++
		case s.active() && (s.bestGbps >= c.usualGbps || s.singleLane && !usualIsOneLane):
			odd.degraded = append(odd.degraded, s)
		case s.active():
			odd.doubtful[s.gbps] = append(odd.doubtful[s.gbps], s)
		case s.isCabledAt(c.usualGbps):
			odd.cabled = append(odd.cabled, s)
		default:
			odd.doubtful[0] = append(odd.doubtful[0], s)
		}
	}
	return odd
}

// isCabledAt reports whether a port that is not active has or had a link at that speed, or at an unknown
// one. That a port has gone proves less: a virtual machine's adapters can move to new addresses.
func (s sibling) isCabledAt(gbps float64) bool {
	if s.wasActive {
		return !s.gone && (s.bestGbps == gbps || s.bestGbps == 0)
	}
	return s.hasLink() && (s.gbps == gbps || s.gbps == 0)
}

// suspects picks the doubtful ports that best explain why a set lacks so many.
func (odd sortedPorts) suspects(unexplained, good int) []sibling {
	var fitting, larger []sibling
	for gbps, ports := range odd.doubtful {
		// Two storage cards have one speed, so a lone slow port counts if the others are more than a full set.
		loneSlowPort := gbps > 0 && len(ports) == 1 && len(odd.doubtful) == 1 && good > minSetToFailUnseen && !isFullSet(good)
		switch {
		case len(ports) <= unexplained, loneSlowPort:
			fitting = append(fitting, ports...)
		case unexplained > 0 && 2*len(ports) < good:
			larger = append(larger, ports...)
		}
	}
	if len(fitting) > 0 {
		return fitting
	}
	return larger
}

// fullSetSize returns how many rails a family seems to be built with. Of all its ports, so many are
// good, and so many are known to be cabled like them.
func fullSetSize(good, cabled, all int) int {
	size := 1 << (bits.Len(uint(cabled)) - 1)
	if next := 1 << bits.Len(uint(good)); !isFullSet(good) && next <= all {
		return max(size, next)
	}
	return size
}

func isFullSet(ports int) bool { return bits.OnesCount(uint(ports)) == 1 }
