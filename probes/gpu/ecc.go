package gpu

import (
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/gpu/nvreport"
)

// containedGPUs lists the addresses of the GPUs whose uncorrectable errors were contained. The
// count outlasts the Xid that says so, which the log may drop.
var containedGPUs = probes.Memory[[]string]{Key: "containedErrors", Lifetime: probes.ThisBoot}

// sinceBoot is the Age of a counter whose first value counts, even on a replayed host with no uptime.
func sinceBoot(uptime time.Duration) time.Duration { return max(uptime, time.Second) }

// judgeECC fails a GPU for an uncorrectable error, unless the driver contained
// it. One that it did not contain logs an Xid of its own, which fails the GPU too.
func judgeECC(res *probes.Result, gpus []nvreport.GPU, known []string, h *history, uptime time.Duration) {
	contained := slices.Clone(known)
	for _, g := range gpus {
		if g.ECC == nil {
			continue
		}
		name, mended := gpuName(g.Address, g.UUID), probes.Repair{Reason: uncorrectableECC, Subject: g.Address}
		switch {
		case g.ECC.Uncorrected == 0: // the count starts afresh when the GPU is reset
			contained = slices.DeleteFunc(contained, func(address string) bool { return address == g.Address })
			if !g.Lost && (g.Recovery == nil || *g.Recovery == nvreport.NoAction) {
				res.Repairs = append(res.Repairs, mended)
			}
		case slices.Contains(known, g.Address) || h.hasLogged(g.Address, xidContained):
			contained = append(contained, g.Address)
			res.Add(containedECC.On(g.Address, "%s contained an uncorrectable memory error", name))
			res.Repairs = append(res.Repairs, mended) // the count may have been read before the Xid
			continue
		}
		res.Count(probes.Counter{
			Finding: uncorrectableECC.On(g.Address, "%s counted an uncorrectable memory error", name),
			Key:     g.UUID, Value: g.ECC.Uncorrected, Age: sinceBoot(uptime),
		})
	}
	slices.Sort(contained)
	containedGPUs.Store(res, slices.Compact(contained))
}
