package gpu

import (
	"cmp"
	"maps"
	"math/bits"
	"strconv"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/gpu/nvreport"
)

// linksSeenUp holds the links of each GPU that have ever been up. It is by UUID,
// so that a replaced GPU, or a VM on another host, starts afresh.
var linksSeenUp = probes.Memory[map[string]linkSet]{Key: "nvlinks", Lifetime: probes.UntilAcknowledged}

// A linkSet has a bit for each NVLink.
type linkSet uint64

func linksUp(g nvreport.GPU) (s linkSet) {
	for i, up := range g.Links {
		if up {
			s |= 1 << i
		}
	}
	return s
}

func (s linkSet) count() int { return bits.OnesCount64(uint64(s)) }

func (s linkSet) String() string {
	var numbers []string
	for ; s != 0; s &= s - 1 {
		numbers = append(numbers, strconv.Itoa(bits.TrailingZeros64(uint64(s))))
	}
	return strings.Join(numbers, ", ")
}

// judgeLinks judges NVLinks and the fabric. A link that was never up is no
// fault: PCIe cards have links that no bridge connects.
func judgeLinks(res *probes.Result, gpus []nvreport.GPU, req probes.Request, hasSwitches, booting bool) {
	wasUp := map[string]linkSet{}
	maps.Copy(wasUp, linksSeenUp.Recall(req))
	// MIG switches a GPU's links off, and with them their other ends, unless those are on a switch.
	peersOff := false
	for _, g := range gpus {
		peersOff = peersOff || !hasSwitches && isMIG(g)
	}
	for _, g := range gpus {
		if g.Lost {
			continue
		}
		name, id, up := gpuName(g.Address, g.UUID), cmp.Or(g.UUID, g.Address), linksUp(g)
		var faults []probes.Finding
		// A link that fails to initialise can read as unsupported. So an empty list means that the
		// links are down, unless a query failed.
		measured := len(g.Links) > 0 || len(g.Errors) == 0
		if down := wasUp[id] &^ up; down != 0 && measured && !isMIG(g) && !peersOff {
			faults = append(faults, nvlinkDown.On(g.Address, "%s has NVLinks down: %s", name, down))
		}
		wasUp[id] |= up

		switch f := g.Fabric; {
		case f == nil:
			// Before Hopper the driver does not report on the fabric. But only Fabric Manager
			// brings the links up, so they show whether it is ready.
			if hasSwitches && len(g.Links) > 0 && up == 0 && !isMIG(g) {
				faults = append(faults, fabricNotReady.On(g.Address, "%s has no link to an NVSwitch", name).About(aGPU))
			}
		case !f.Registered && (hasSwitches || len(g.Links) > 0):
			faults = append(faults, fabricNotReady.On(g.Address, "%s has not been registered by Fabric Manager", name).About(aGPU))
		case f.Error != "":
			faults = append(faults, fabricNotReady.On(g.Address, "%s could not join the fabric: %s", name, f.Error).About(aGPU))
		case len(f.Faults) > 0:
			faults = append(faults, fabricUnhealthy.On(g.Address, "the fabric of %s reports %s", name, strings.Join(f.Faults, ", ")))
		case len(f.Limits) > 0:
			res.Add(fabricDegraded.On(g.Address, "the fabric of %s reports %s", name, strings.Join(f.Limits, ", ")).About(aGPU))
		}
		if booting && len(faults) > 0 {
			faults = []probes.Finding{linksTraining.On(g.Address, "%s is waiting for its NVLinks or for Fabric Manager", name)}
		}
		res.Add(faults...)
	}

	// An unreachable GPU keeps its entry. Entries of replaced GPUs are dropped only when there are
	// too many.
	if len(wasUp) > maxDevices {
		current := map[string]linkSet{}
		for _, g := range gpus {
			id := cmp.Or(g.UUID, g.Address)
			current[id] = wasUp[id]
		}
		wasUp = current
	}
	maps.DeleteFunc(wasUp, func(_ string, set linkSet) bool { return set == 0 })
	linksSeenUp.Store(res, wasUp)
}

func isMIG(g nvreport.GPU) bool { return g.MIG != nil && *g.MIG }
