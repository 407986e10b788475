package infiniband

import (
	"maps"
	"path"
	"slices"

	"nodefit.io/nodefit/probes"
)

const (
	railsFeature = "network.rdma-rails"
	gbpsFeature  = "network.rdma-gbps"
)

// A portRecord is kept for each port that has been active.
type portRecord struct {
	portKind
	BestGbps float64 `json:"bestGbps,omitempty"`
}

// portRecords is by port id.
var portRecords = probes.Memory[map[string]portRecord]{Key: "rails", Lifetime: probes.UntilAcknowledged}

// judgeRails compares each port with its siblings, and declares the number of rails. A dead rail
// that was active before already has a finding, so for those it only returns the ids.
// The inventory must be up to date.
func (r *resultBuilder) judgeRails(adapters []adapter, req probes.Request) (lostRails []string) {
	families := railFamilies(r.updateSiblings(adapters, portRecords.Recall(req)))
	r.declareRails(adapters, families)
	r.declareGbps(adapters, families)

	noted := recallDifferences(req)
	for _, f := range families {
		if f.Model == "" {
			continue
		}
		c := compare(f)
		noted.forgetMended(c, f)
		settling := r.booting || r.cameUpLately(c.good)
		for _, s := range c.slow {
			if noted.report(s.id, isSlow, settling) {
				r.Add(railSlow.On(s.name, "%s runs at %g Gb/s, and its siblings at %g Gb/s", s.name, s.gbps, c.usualGbps))
			}
		}
		// The user's own count outranks a guess.
		if r.config.Expect.ActivePorts == 0 {
			lostRails = append(lostRails, r.reportInactive(c, noted, settling)...)
		}
	}
	noted.store(&r.Result)
	return lostRails
}

func (r *resultBuilder) reportInactive(c comparison, noted differences, settling bool) (lostRails []string) {
	for i, s := range slices.Concat(c.dead, c.inactive) {
		dead := i < len(c.dead)
		switch {
		case !noted.report(s.id, isInactive, settling):
		case s.wasActive && dead:
			lostRails = append(lostRails, s.id)
		case s.wasActive:
		case dead:
			r.Add(railDown.On(s.name, "%s %s, while its siblings are active", s.name, whyInactive(s.port)))
		default:
			r.Add(railInactive.On(s.name, "%s %s, while its siblings are active", s.name, whyInactive(s.port)))
		}
	}
	return lostRails
}

// cameUpLately reports whether most of the ports have only just become active, as after a reload of
// the driver or an outage of the fabric. Their siblings may still be training.
func (r *resultBuilder) cameUpLately(ports []sibling) bool {
	lately := 0
	for _, s := range ports {
		// Ports that came up with the boot have had their time.
		if at := r.ports[s.id].CameUp; at > r.config.BootGrace && r.uptime-at < r.config.BootGrace {
			lately++
		}
	}
	return 2*lately > len(ports)
}

// updateSiblings stores the ports' records, and returns the ports by kind, those of lost adapters too.
func (r *resultBuilder) updateSiblings(adapters []adapter, before map[string]portRecord) map[portKind][]sibling {
	byKind := map[portKind][]sibling{}
	records, absent := map[string]portRecord{}, maps.Clone(before)
	for _, a := range adapters {
		for _, p := range a.ports {
			record := before[p.id]
			// A card of another model in the same slot starts afresh.
			if kind := (portKind{a.model, p.linkLayer}); kind != record.portKind {
				record = portRecord{portKind: kind}
			}
			if p.active() {
				record.BestGbps = max(record.BestGbps, p.gbps)
			}
			wasActive := slices.Contains(r.Inventory[portsKind], p.id)
			if wasActive {
				records[p.id] = record
			}
			delete(absent, p.id)
			byKind[record.portKind] = append(byKind[record.portKind], sibling{port: p, wasActive: wasActive, bestGbps: record.BestGbps})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(absent)) {
		record := absent[id]
		records[id] = record
		lost := port{id: id, setAside: !slices.Contains(r.offBus, path.Dir(id))}
		byKind[record.portKind] = append(byKind[record.portKind], sibling{port: lost, wasActive: true, bestGbps: record.BestGbps, gone: true})
	}
	portRecords.Store(&r.Result, records)
	return byKind
}

// declareRails leaves the label as it is while ports may be training, or some cannot be seen.
func (r *resultBuilder) declareRails(adapters []adapter, families []family) {
	unseen := func(s sibling) bool { return s.gone || s.err != nil }
	if r.booting || slices.ContainsFunc(adapters, func(a adapter) bool { return a.err != nil }) ||
		slices.ContainsFunc(families, func(f family) bool { return slices.ContainsFunc(f.ports, unseen) }) {
		return
	}
	r.DeclareInt(railsFeature, countRails(families))
}

// declareGbps leaves the label as it is unless every rail is up, so a link that flaps does not move it. It
// does not wait for the boot's grace: a maintenance has to see a slower link before it releases the node.
func (r *resultBuilder) declareGbps(adapters []adapter, families []family) {
	unread := func(p port) bool { return p.err != nil || p.active() && p.gbps == 0 }
	if slices.ContainsFunc(adapters, func(a adapter) bool { return a.err != nil || slices.ContainsFunc(a.ports, unread) }) {
		return
	}
	var total float64
	for _, f := range families {
		for _, s := range f.ports {
			switch {
			case s.gone, s.wasActive && !s.active():
				return
			case s.active():
				total += s.gbps
			}
		}
	}
	if total > 0 || !r.booting {
		r.DeclareInt(gbpsFeature, int(total))
	}
}
