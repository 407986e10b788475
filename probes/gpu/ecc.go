package gpu

import (
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/gpu/nvreport"
)

// containedGPUs lists the addresses of the GPUs whose uncorrectable errors the driver contained. It
// is stored because the kernel log may drop the Xid that says so, while the GPU's error count
// stays.
var containedGPUs = probes.Memory[[]string]{Key: "containedErrors", Lifetime: probes.ThisBoot}

// counterAge is the Age of a counter whose first value counts, even on a replayed host with no uptime.
func counterAge(uptime time.Duration) time.Duration { return max(uptime, time.Second) }

// judgeECC fails a GPU for an uncorrectable error, unless the driver contained
// it. One that it did not contain logs an Xid of its own, which fails the GPU too.
func judgeECC(res *probes.Result, gpus []nvreport.GPU, containedBefore []string, h *history, uptime time.Duration) {
	contained := slices.Clone(containedBefore)
	for _, g := range gpus {
		if g.ECC == nil {
			continue
		}
		name, repair := gpuName(g.Address, g.UUID), probes.Repair{Reason: uncorrectableECC, Subject: g.Address}
		switch {
		case g.ECC.Uncorrected == 0: // a GPU reset sets the count to zero
			contained = slices.DeleteFunc(contained, func(address string) bool { return address == g.Address })
			if !g.Lost && (g.Recovery == nil || *g.Recovery == nvreport.NoAction) {
				res.Repairs = append(res.Repairs, repair)
			}
		case slices.Contains(containedBefore, g.Address) || h.hasLogged(g.Address, xidContained):
			contained = append(contained, g.Address)
			res.Add(confined(containedECC.On(g.Address, "%s contained an uncorrectable memory error", name)))
			res.Repairs = append(res.Repairs, repair) // the count may have been read before the Xid
			continue
		}
		res.Count(probes.Counter{
			Finding: confined(uncorrectableECC.On(g.Address, "%s counted an uncorrectable memory error", name)),
			Key:     g.UUID, Value: g.ECC.Uncorrected, Age: counterAge(uptime),
		})
	}
	slices.Sort(contained)
	containedGPUs.Store(res, slices.Compact(contained))
}
