package gpu

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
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

// A fabric is a node's GPUs, and how they are joined.
type fabric struct {
	gpus []nvreport.GPU
	// hasSwitches says that there are NVSwitches on the PCI bus. From Blackwell on they are not there.
	hasSwitches bool
	// shared is set where links come and go with the workloads. See hasSharedFabric.
	shared bool
	// training is set while links may still be coming up.
	training bool
}

// judgeLinks judges NVLinks and the fabric.
func judgeLinks(res *probes.Result, f fabric, req probes.Request) {
	wasUp := map[string]linkSet{}
	maps.Copy(wasUp, linksSeenUp.Recall(req))
	for _, g := range f.gpus {
		if g.Lost {
			continue
		}
		name, id, up := gpuName(g.Address, g.UUID), cmp.Or(g.UUID, g.Address), linksUp(g)
		var faults []probes.Finding
		if down := wasUp[id] &^ up; down != 0 && f.linksCount(g, f.hasSwitches) {
			faults = append(faults, nvlinkDown.On(g.Address, "%s has NVLinks down: %s", name, down))
		}
		wasUp[id] |= up
		if fault, found := f.judgeMembership(g, name); found && fault.Reason == fabricDegraded {
			res.Add(fault)
		} else if found {
			faults = append(faults, fault)
		}
		if len(faults) == 0 {
			f.compareLinks(res, g, name)
		} else if f.training {
			res.Add(linksTraining.On(g.Address, "%s is waiting for its NVLinks or for Fabric Manager", name))
		} else {
			res.Add(faults...)
		}
	}

	// An unreachable GPU keeps its entry. Entries of replaced GPUs are dropped only when there are
	// too many.
	if len(wasUp) > maxDevices {
		current := map[string]linkSet{}
		for _, g := range f.gpus {
			id := cmp.Or(g.UUID, g.Address)
			current[id] = wasUp[id]
		}
		wasUp = current
	}
	maps.DeleteFunc(wasUp, func(_ string, set linkSet) bool { return set == 0 })
	linksSeenUp.Store(res, wasUp)
}

// linksCount reports whether a GPU's links that are down can be taken for a fault.
func (f fabric) linksCount(g nvreport.GPU, onSwitch bool) bool {
	// A link that fails to initialise can read as unsupported. So an empty list means that the
	// links are down, unless a query failed.
	measured := !g.Lost && (len(g.Links) > 0 || len(g.Errors) == 0)
	// MIG switches a GPU's links off, and with them their other ends, unless those are on a switch.
	switchedOff := isMIG(g) || !onSwitch && slices.ContainsFunc(f.gpus, isMIG)
	return measured && !switchedOff && !f.shared
}

// judgeMembership says what the driver has to report of a GPU's place in the fabric.
func (f fabric) judgeMembership(g nvreport.GPU, name string) (_ probes.Finding, found bool) {
	switch state := g.Fabric; {
	case state == nil:
		// Before Hopper the driver does not report on the fabric. But only Fabric Manager
		// brings the links up, so they show whether it is ready.
		waiting := f.hasSwitches && len(g.Links) > 0 && linksUp(g) == 0 && !isMIG(g) && !f.shared
		return fabricNotReady.On(g.Address, "%s has no link to an NVSwitch", name).About(aGPU), waiting
	case !state.Registered && (f.hasSwitches || len(g.Links) > 0):
		return fabricNotReady.On(g.Address, "%s has not been registered by Fabric Manager", name).About(aGPU), !f.shared
	case state.Error != "":
		return fabricNotReady.On(g.Address, "%s could not join the fabric: %s", name, state.Error).About(aGPU), true
	case len(state.Faults) > 0:
		return fabricUnhealthy.On(g.Address, "the fabric of %s reports %s", name, strings.Join(state.Faults, ", ")), true
	case len(state.Limits) > 0:
		return fabricDegraded.On(g.Address, "the fabric of %s reports %s", name, strings.Join(state.Limits, ", ")).About(aGPU), true
	}
	return probes.Finding{}, false
}

func isMIG(g nvreport.GPU) bool { return g.MIG != nil && *g.MIG }
