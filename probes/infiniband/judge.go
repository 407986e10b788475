package infiniband

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
)

const (
	adaptersKind = "adapters"
	// portsKind lists the ports that have been active. The rest were never cabled.
	portsKind = "activePorts"
	feature   = "network.rdma"
)

// A judgement turns facts into a Result, with no I/O.
type judgement struct {
	probes.Result
	// doubts are the reasons why part of the answer is not known.
	doubts []error
	config Config
	ports  map[string]portHistory
	// booting lasts for the boot grace, and training until the ports are up within it.
	booting, training bool
}

func (j *judgement) node(adapters []adapter, known probes.Inventory) {
	var ids, active []string
	var ports []port
	for _, a := range adapters {
		ids, ports = append(ids, a.id), append(ports, a.ports...)
		if a.err != nil {
			j.doubts = append(j.doubts, a.err)
		}
		j.measureAdapter(a)
	}
	for _, p := range ports {
		if p.active() {
			active = append(active, p.id)
		}
	}
	goneAdapters := j.Track(known, adaptersKind, ids)
	lostPorts := j.Track(known, portsKind, active)

	outages := slices.Concat(j.shortfall(adapters, ports), losses(adapters, ports, goneAdapters, lostPorts))
	if j.training && len(outages) > 0 {
		j.doubts = append(j.doubts, errors.New("the node has just booted, and its ports may still be training"))
	} else {
		j.Add(outages...)
	}
	for _, p := range ports {
		switch {
		case p.err != nil:
			j.doubts = append(j.doubts, p.err)
		case !j.booting && (p.active() || slices.Contains(lostPorts, p.id)): // links bounce while they are set up
			j.countErrors(p)
		}
	}

	j.Absent = len(adapters) == 0 && len(outages) == 0
	if len(adapters) > 0 || j.Absent && !j.booting {
		j.DeclareBool(feature, len(adapters) > 0)
	}
}

// shortfall compares with what is expected, giving what is unreadable the benefit of the doubt.
func (j *judgement) shortfall(adapters []adapter, ports []port) []probes.Finding {
	var inactive []string
	for _, p := range ports {
		if p.err == nil && !p.active() {
			inactive = append(inactive, p.name)
		}
	}
	have, want := len(ports)-len(inactive), j.config.Expect.ActivePorts
	for _, a := range adapters {
		if a.err != nil {
			have++
		}
	}
	if have >= want {
		return nil
	}
	message := fmt.Sprintf("%d of %d expected ports are active", have, want)
	if len(inactive) > 0 {
		message += "; not active: " + strings.Join(inactive, ", ")
	}
	return []probes.Finding{tooFewPorts.On("ports", "%s", message)}
}

// losses explains what was in the inventory and is not there, or not active, now.
func losses(adapters []adapter, ports []port, goneAdapters, lostPorts []string) []probes.Finding {
	var findings []probes.Finding
	for _, id := range goneAdapters {
		findings = append(findings, adapterMissing.On(id, "the RDMA adapter %s was there before and is gone", id))
	}
	for _, id := range lostPorts {
		i := slices.IndexFunc(ports, func(p port) bool { return p.id == id })
		listed := func(a adapter) bool { return a.id == path.Dir(id) && a.err == nil }
		switch {
		case i >= 0 && ports[i].err == nil:
			findings = append(findings, portDown.On(ports[i].name, "%s was active before and %s", ports[i].name, trouble(ports[i])))
		case i < 0 && slices.ContainsFunc(adapters, listed):
			findings = append(findings, portDown.On(id, "%s was active before and is gone", id))
		}
	}
	return findings
}

// trouble does not quote the physical state, which cycles while a link tries to train.
func trouble(p port) string {
	switch {
	case p.state == "INIT" || p.state == "ARMED":
		return "has a link, but no subnet manager has activated it"
	case p.physical == "LinkUp":
		return "is down, although it has a physical link"
	case p.physical == "Disabled":
		return "is disabled or unplugged"
	}
	return "has no link"
}

func (j *judgement) countErrors(p port) {
	flapping := portFlapping.On(p.name, "%s keeps losing its link", p.name)
	j.Count(probes.Counter{Finding: flapping.Over(j.config.Flaps), Key: p.id + "/seen", Value: j.ports[p.id].Drops})

	var saturated []string
	for _, c := range errorCounters {
		n, ok := p.counts[c.file]
		if !ok {
			continue
		}
		if n == c.ceiling {
			saturated = append(saturated, c.file)
		}
		finding := flapping
		if c.reason != portFlapping {
			finding = c.reason.On(p.name, "%s has link errors: %s keeps rising", p.name, c.file)
		}
		j.Count(probes.Counter{Finding: finding.Over(c.threshold(j.config)), Key: p.id + "/" + c.file, Value: n})
	}
	if len(saturated) > 0 {
		j.Add(counterSaturated.On(p.name, "%s can count no higher in %s", p.name, strings.Join(saturated, ", ")))
	}
}
