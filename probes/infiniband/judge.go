package infiniband

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/probes"
)

const (
	adaptersKind = "adapters"
	// portsKind lists the ports that have been active. The rest were never cabled.
	portsKind = "activePorts"
	feature   = "network.rdma"
)

// A resultBuilder turns facts into a Result, with no I/O.
type resultBuilder struct {
	probes.Result
	// errs say why some adapter or port could not be judged. Check returns them as its error.
	errs []error
	// countersErr says why the errors of a port that is in use could not be counted.
	countersErr error
	config      Config
	ports       map[string]portHistory
	// offBus has the ids of the known adapters that have left the PCI bus.
	offBus []string
	uptime time.Duration
	// booting is true until BootGrace has passed. training is true while booting, until the ports
	// have first come up.
	booting, training bool
}

func (r *resultBuilder) judgeAdapters(adapters []adapter, req probes.Request) {
	var ids, active []string
	var ports []port
	for _, a := range adapters {
		ids, ports = append(ids, a.id), append(ports, a.ports...)
		if a.err != nil {
			r.errs = append(r.errs, a.err)
		}
		r.measureAdapter(a)
	}
	for _, p := range ports {
		if p.active() {
			active = append(active, p.id)
		}
	}
	goneAdapters := r.Track(req.Known, adaptersKind, ids)
	lostPorts := r.Track(req.Known, portsKind, active)
	deadRails := r.judgeRails(adapters, req)

	outages := slices.Concat(r.judgeActiveCount(adapters, ports), judgeLost(adapters, ports, goneAdapters, lostPorts, deadRails))
	if r.training && len(outages) > 0 {
		r.errs = append(r.errs, errors.New("the node has just booted, and its ports may still be training"))
	} else {
		r.Add(outages...)
	}
	for _, p := range ports {
		switch {
		case p.err != nil:
			r.errs = append(r.errs, p.err)
		case !r.booting && (p.active() || slices.Contains(lostPorts, p.id)): // links go up and down during boot
			r.countErrors(p)
		}
	}
	if !r.booting {
		r.Add(judgeVerbs(adapters)...)
	}

	r.Absent = len(adapters) == 0 && len(outages) == 0
	if len(adapters) > 0 || r.Absent && !r.booting {
		r.DeclareBool(feature, len(adapters) > 0)
	}
}

// judgeActiveCount compares the number of active ports with the expected one. A port or an adapter
// that cannot be read counts as one active port.
func (r *resultBuilder) judgeActiveCount(adapters []adapter, ports []port) []probes.Finding {
	var inactive []string
	for _, p := range ports {
		if p.err == nil && !p.active() {
			inactive = append(inactive, p.name)
		}
	}
	have, want := len(ports)-len(inactive), r.config.Expect.ActivePorts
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

// judgeLost reports the adapters and ports in the inventory that are now gone or not active.
// deadRails has the ids of the ports among them whose loss stops collectives.
func judgeLost(adapters []adapter, ports []port, goneAdapters, lostPorts, deadRails []string) []probes.Finding {
	var findings []probes.Finding
	for _, id := range goneAdapters {
		isRail := slices.ContainsFunc(deadRails, func(port string) bool { return path.Dir(port) == id })
		findings = append(findings, escalateIf(isRail, adapterMissing.On(id, "the RDMA adapter %s was there before and is gone", id)))
	}
	for _, id := range lostPorts {
		i := slices.IndexFunc(ports, func(p port) bool { return p.id == id })
		listed := func(a adapter) bool { return a.id == path.Dir(id) && a.err == nil }
		switch {
		case i >= 0 && ports[i].err == nil:
			finding := portDown.On(ports[i].name, "%s was active before and %s", ports[i].name, whyInactive(ports[i]))
			findings = append(findings, escalateIf(slices.Contains(deadRails, id), finding))
		case i < 0 && slices.ContainsFunc(adapters, listed):
			findings = append(findings, escalateIf(false, portDown.On(id, "%s was active before and is gone", id)))
		}
	}
	return findings
}

// escalateIf lets a finding about a lost port or adapter become a failure only if it is about a rail.
// "kubectl nodefit features" counts the lost rails by that escalation.
func escalateIf(isRail bool, f probes.Finding) probes.Finding {
	f.NoEscalation = !isRail
	if isRail {
		f.Message += "; the node is a rail short"
	}
	return f
}

// whyInactive ends the message about a port that is not active. It does not quote the physical
// state, which keeps changing while a link tries to train.
func whyInactive(p port) string {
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

func (r *resultBuilder) countErrors(p port) {
	flapping := portFlapping.On(p.name, "%s keeps losing its link", p.name)
	r.Count(probes.Counter{Finding: flapping.Over(r.config.Flaps), Key: p.id + "/seen", Value: r.ports[p.id].Drops})

	r.countersErr = cmp.Or(r.countersErr, p.countersErr)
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
		r.Count(probes.Counter{Finding: finding.Over(c.threshold(r.config)), Key: p.id + "/" + c.file, Value: n})
	}
	if len(saturated) > 0 {
		r.Add(counterSaturated.On(p.name, "%s can count no higher in %s", p.name, strings.Join(saturated, ", ")))
	}
}
