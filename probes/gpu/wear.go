package gpu

import (
	"fmt"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/gpu/nvreport"
)

const (
	// These two are the limits of NVIDIA's DCGM.
	maxBitErrorRate    = 1e-12
	maxUncorrectedRows = 512
	// Most GPUs with more rows than this remapped for correctable errors were slow, in Microsoft's SuperBench study.
	maxCorrectedRows = 10
)

// Wear holds the rates at which a GPU's counters show that it is wearing out.
type Wear struct {
	LinkRecoveries probes.Rate `yaml:"linkRecoveries"`
	LinkReplays    probes.Rate `yaml:"linkReplays"`
	LinkCRCErrors  probes.Rate `yaml:"linkCRCErrors"`
	PCIeReplays    probes.Rate `yaml:"pcieReplays"`
	SlowedSeconds  probes.Rate `yaml:"slowedSeconds"`
}

// defaultWear takes its rates from DCGM's source and from public reports.
func defaultWear() Wear {
	return Wear{
		LinkRecoveries: probes.Rate{Count: 5, Window: 24 * time.Hour},
		LinkReplays:    probes.Rate{Count: 600, Window: time.Hour},
		LinkCRCErrors:  probes.Rate{Count: 60_000, Window: 10 * time.Minute},
		PCIeReplays:    probes.Rate{Count: 300, Window: 10 * time.Minute},
		SlowedSeconds:  probes.Rate{Count: 360, Window: time.Hour},
	}
}

// judgeWear judges what shows that a GPU is wearing out.
func judgeWear(res *probes.Result, g nvreport.GPU, limits Wear, uptime time.Duration) {
	name := gpuName(g.Address, g.UUID)
	count := func(f probes.Finding, value uint64) {
		res.Count(probes.Counter{Finding: f, Key: g.UUID, Value: value, Age: counterAge(uptime)})
	}
	if g.PCIe != (nvreport.PCIe{}) {
		count(pcieReplays.On(g.Address, "%s has to send PCIe packets again too often", name).Over(limits.PCIeReplays), g.PCIe.Replays)
	}
	// A GPU that is slowed just now has a finding already.
	if g.SlowedSeconds != nil && !g.ThermalSlowdown && !g.HardwareSlowdown {
		count(oftenSlowed.On(g.Address, "%s is often slowed by heat or by the power brake", name).Over(limits.SlowedSeconds), *g.SlowedSeconds)
	}

	rows := nvreport.Rows{}
	if g.Rows != nil {
		rows = *g.Rows
	}
	switch {
	case rows.Failed: // judgeHealth reports it
	case g.Unrepairable:
		res.Add(confined(memoryExhausted.On(g.Address, "%s has bad memory that it cannot repair", name)))
	case rows.Uncorrected >= maxUncorrectedRows:
		res.Add(confined(memoryExhausted.On(g.Address, "%s has remapped %d rows or more for uncorrectable errors", name, maxUncorrectedRows)))
	case rows.FullBanks > 0:
		res.Add(confined(spareMemoryLow.On(g.Address, "%s has a bank of memory with no spare row left", name)))
	case rows.Corrected > maxCorrectedRows:
		res.Add(confined(spareMemoryLow.On(g.Address, "%s has remapped more than %d rows for correctable errors", name, maxCorrectedRows)))
	}
}

// linksRead is set once a check of this boot has read the links' counters. Most stay at zero, and
// are not reported, so this tells one that has just left zero from one that is read for the first time.
var linksRead = probes.Memory[bool]{Key: "linksRead", Lifetime: probes.ThisBoot}

// judgeLinkWear reports the NVLinks that do much worse than most of the node's. When a switch
// restarts or a peer fails, every link counts errors, and none of them is at fault.
func judgeLinkWear(res *probes.Result, gpus []nvreport.GPU, limits Wear, req probes.Request, uptime time.Duration, training bool) {
	var all []nvreport.LinkErrors
	for _, g := range gpus {
		all = append(all, g.LinkErrors...)
		all = append(all, make([]nvreport.LinkErrors, max(0, countLinks(g)-len(g.LinkErrors)))...)
	}
	if len(all) == 0 {
		return
	}
	linksRead.Store(res, true)
	for _, counter := range []struct {
		what  string
		limit probes.Rate
		value func(nvreport.LinkErrors) uint64
	}{
		{"recoveries", limits.LinkRecoveries, func(e nvreport.LinkErrors) uint64 { return e.Recoveries }},
		{"replays", limits.LinkReplays, func(e nvreport.LinkErrors) uint64 { return e.Replays }},
		{"CRC errors", limits.LinkCRCErrors, func(e nvreport.LinkErrors) uint64 { return e.CRC }},
	} {
		usual, age := reachedByMost(all, counter.value), uptime
		if usual == 0 && linksRead.Recall(req) {
			age = 0
		}
		for _, g := range gpus {
			for _, link := range g.LinkErrors {
				if value := counter.value(link); value > 2*usual {
					f := linkWorn.On(g.Address, "NVLink %d of %s counts too many %s", link.Link, gpuName(g.Address, g.UUID), counter.what)
					key := fmt.Sprintf("%s %d %s", g.UUID, link.Link, counter.what)
					res.Count(probes.Counter{Finding: f.Over(counter.limit), Key: key, Value: value, Age: counterAge(age)})
				}
			}
		}
	}
	// The rate is over the link's whole life, so it means little at first.
	if training || reachedByMost(all, func(e nvreport.LinkErrors) float64 { return e.BitErrorRate }) > maxBitErrorRate {
		return
	}
	for _, g := range gpus {
		for _, link := range g.LinkErrors {
			if link.BitErrorRate > maxBitErrorRate {
				res.Add(linkNoisy.On(g.Address, "NVLink %d of %s has a bit error rate above %g", link.Link, gpuName(g.Address, g.UUID), maxBitErrorRate))
			}
		}
	}
}
