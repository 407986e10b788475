package nic

import (
	"maps"
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
)

// maxPeaks bounds peakSpeeds where NICs come and go under new names.
const maxPeaks = 256

// peakSpeeds holds the highest speed of each port, by its name and model.
var peakSpeeds = probes.Memory[map[string]int]{Key: "peakSpeeds", Lifetime: probes.UntilAcknowledged}

// judge judges the ports in use. complete says that none is left out for being unreadable.
func (p *probe) judge(res *probes.Result, req probes.Request, ports []port, complete bool) {
	booting := p.host.Uptime() < p.config.BootGrace
	cutOff := complete && !slices.ContainsFunc(ports, func(r port) bool { return r.carrier })
	peaks := map[string]int{}
	if before := peakSpeeds.Recall(req); len(before) < maxPeaks {
		maps.Copy(peaks, before)
	}
	for _, r := range ports {
		if !r.ethernet {
			continue
		}
		measure(res, r)
		if booting {
			continue
		}
		p.count(res, r)
		switch {
		case r.carrier:
			p.judgeSpeed(res, r, ports, peaks)
		case r.bond != "" || p.log.hasFailed(r.name): // another finding says so
		case cutOff:
			res.Add(noLink.On(r.name, "it has no link, and nor has any other port in use"))
		default:
			res.Add(linkDown.On(r.name, "it has no link"))
		}
	}
	peakSpeeds.Store(res, peaks)
}

func (p *probe) judgeSpeed(res *probes.Result, r port, all []port, peaks map[string]int) {
	if r.mbps == 0 {
		return
	}
	key := r.name + " " + r.model
	peaks[key] = max(peaks[key], r.mbps)
	var sibling port
	for _, other := range all {
		if r.bond != "" && other.bond == r.bond && other.mbps > r.mbps {
			return // this is the bond probe's BondSpeedMismatch
		}
		if r.model != "" && other.model == r.model && other.mbps > sibling.mbps {
			sibling = other
		}
	}
	switch {
	case r.mbps < peaks[key]:
		res.Add(linkSlow.On(r.name, "it runs at %d Mbit/s, and has run at %d", r.mbps, peaks[key]))
	case r.mbps < sibling.mbps && !p.config.MixedSpeeds:
		res.Add(linkSlow.On(r.name, "it runs at %d Mbit/s, and %s, of the same model, at %d", r.mbps, sibling.name, sibling.mbps))
	case r.halfDuplex:
		res.Add(linkSlow.On(r.name, "it runs at half duplex"))
	}
}

func flapping(name string, flaps probes.Rate) probes.Finding {
	return linkFlapping.On(name, "it keeps losing its link").Over(flaps)
}

func (p *probe) count(res *probes.Result, r port) {
	// Links bounce and take errors while they are set up. Only a longer past shows a rate.
	age := p.host.Uptime()
	if age < time.Hour {
		age = 0
	}
	add := func(f probes.Finding, value *uint64) {
		if value != nil {
			res.Count(probes.Counter{Finding: f, Key: r.index, Value: *value, Age: age})
		}
	}
	add(fecErrors.On(r.name, "it receives blocks that cannot be corrected").Over(p.config.FECErrors), r.fec)
	if r.bond == "" {
		add(flapping(r.name, p.config.Flaps), r.losses)
		add(crcErrors.On(r.name, "it receives damaged frames").Over(p.config.CRCErrors), r.crc)
	}
}

func measure(res *probes.Result, r port) {
	res.MeasureBool(upMetric, r.carrier, r.name)
	if r.mbps > 0 {
		res.Measure(speedMetric, float64(r.mbps)*1e6/8, r.name)
	}
	for i, count := range []*uint64{r.losses, r.crc, r.fec} {
		if count != nil {
			res.Measure([]*probes.Metric{lossesMetric, crcMetric, fecMetric}[i], float64(*count), r.name)
		}
	}
}
