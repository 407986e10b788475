package gpu

import (
	"fmt"
	"slices"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/gpu/nvreport"
	"nodefit.io/nodefit/probes/internal/lazy"
)

const (
	// ampere is the compute capability from which a board with no switch joins each GPU alike to every other.
	ampere = 80
	// wholeMesh is the number of GPUs on an earlier board. Any part of one has uneven links.
	wholeMesh = 8
)

var (
	moduleName = lazy.Regexp(`SXM|\bG?[HB]\d{2,3}\b`)
	cardName   = lazy.Regexp(`(?i)PCIe|NVL`)
)

// isModule reports whether a GPU's links are part of its board, and need no bridge.
func isModule(g nvreport.GPU) bool {
	return g.Fabric != nil || moduleName().MatchString(g.Name) && !cardName().MatchString(g.Name)
}

func hasJoined(g *nvreport.GPU) bool {
	return g.Fabric != nil && g.Fabric.Registered && !g.Fabric.LeftOut
}

func countLinks(g nvreport.GPU) int { return linksUp(g).count() }

// compareLinks finds links that have been down from the start, by those of the GPU's siblings.
func (f fabric) compareLinks(res *probes.Result, g nvreport.GPU, name string) {
	counts := func(g nvreport.GPU) bool { return f.linksCount(g, f.hasSwitches || g.Fabric != nil) }
	var siblings []*nvreport.GPU
	for i, other := range f.gpus {
		if other.Name == g.Name && other.DeviceID == g.DeviceID && counts(other) {
			siblings = append(siblings, &f.gpus[i])
		}
	}
	if !counts(g) || len(siblings) < 2 {
		return
	}
	switch reason, what := f.oddLinks(g, siblings); {
	case reason == linksMissing && f.training:
		res.Add(linksStarting.On(g.Address, "%s has fewer NVLinks up than it should have once they have trained", name))
	case reason != nil && !f.training:
		res.Add(reason.On(g.Address, "%s %s", name, what))
	}
}

// oddLinks returns nil if a GPU has the links that it should have. The GPU is one of the siblings.
func (f fabric) oddLinks(g nvreport.GPU, siblings []*nvreport.GPU) (_ *probes.Reason, what string) {
	own, usual, best := countLinks(g), reachedByMost(siblings, func(other *nvreport.GPU) int { return countLinks(*other) }), 0
	for _, other := range siblings {
		best = max(best, countLinks(*other))
	}
	fewer := fmt.Sprintf("has %d NVLinks up, where others like it have %d", own, best)
	var state nvreport.Fabric
	if g.Fabric != nil {
		state = *g.Fabric
	}
	switched := state.Registered || f.hasSwitches && isModule(g)
	switch {
	case own > 0 && len(state.Limits) > 0: // the driver says that the fabric works, and FabricDegraded says so too
	case state.LeftOut && slices.ContainsFunc(siblings, hasJoined):
		return linksMissing, "has been left out of the fabric that others like it have joined"
	case switched && own < best: // a switch gives every GPU the same links
		return linksMissing, fewer
	case switched && own == 0 && (len(g.Links) > 0 || state.LeftOut && f.hasSwitches):
		return linksMissing, "has no NVLink up, though it is on an NVSwitch fabric"
	case state.LeftOut && own == 0:
		return fewerLinks, "has no NVLink up, and the driver has not joined it to a fabric"
	case g.ComputeCapability > 0 && g.ComputeCapability < ampere && len(siblings) != wholeMesh:
	case isModule(g) && (own < usual || own == 0 && best > 0):
		return linksMissing, fewer
	case isModule(g) && own < best: // a link of a mesh is down at both ends, and the others still carry the traffic
		return fewerLinks, fewer
	case own < usual && own > 0: // a card with no link up just has no bridge
		return fewerLinks, fewer
	}
	return nil, ""
}
