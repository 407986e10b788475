package numa

import (
	"cmp"
	"errors"
	"slices"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/source"
)

func judge(l layout, config Config) (probes.Result, error) {
	var r probes.Result
	measure(&r, l)
	if l.cpus.PresentErr != nil {
		r.Unread("present CPUs", l.cpus.PresentErr)
	}
	loss := l.cpus.Loss()
	anyLost := loss != ""
	if anyLost {
		r.Add(cpuOffline.On("cpus", "%s", loss))
	}
	if have, want := len(l.cpus.Online), config.Expect.CPUs; l.cpus.Err == nil && want > 0 && have != want {
		r.Add(unexpectedLayout.On("cpus", "%d CPUs are online, and %d are expected", have, want))
	}

	errs := []error{l.cpus.Err, source.Broken(l.cpus.PresentErr), l.err}
	countKnown := l.err == nil && (!l.withoutNUMA() || l.cpus.Err == nil)
	var withCPUs []node
	for _, n := range l.nodes {
		switch {
		case n.cpusErr != nil:
			errs, countKnown = append(errs, n.cpusErr), false
		case len(n.cpus) > 0:
			errs, withCPUs = append(errs, n.memoryErr), append(withCPUs, n)
		}
	}
	r.Add(imbalance(withCPUs, config.ImbalancePercent)...)
	if countKnown {
		have := max(len(withCPUs), 1)
		if want := config.Expect.Nodes; want > 0 && have != want {
			r.Add(unexpectedLayout.On("nodes", "%d NUMA nodes have CPUs, and %d are expected", have, want))
		}
		// A node whose CPUs are all offline looks like one that never had any.
		if len(withCPUs) == len(l.nodes) || l.cpus.Err == nil && l.cpus.PresentErr == nil && !anyLost {
			r.DeclareInt("numa.nodes", have)
		}
	}
	return r, errors.Join(errs...)
}

// reserveSlack lowers the threshold a little, because firmware and the kernel reserve memory,
// mostly on one node. That can make a gap of 25 percent look like 23.
const reserveSlack = 0.92

// imbalance compares the memory of nodes that have CPUs. It skips a node that has no memory at all,
// or that has fewer CPUs as well as less memory: those are built that way.
func imbalance(nodes []node, percent int) []probes.Finding {
	if len(nodes) < 2 {
		return nil
	}
	largest := slices.MaxFunc(nodes, func(a, b node) int { return cmp.Compare(a.kib, b.kib) })
	limit := 1 - reserveSlack*float64(percent)/100
	var findings []probes.Finding
	for _, n := range nodes {
		if n.kib == 0 {
			continue
		}
		memoryShare := float64(n.kib) / float64(largest.kib)
		cpuShare := float64(len(n.cpus)) / float64(len(largest.cpus))
		// For memory per CPU, half the gap is enough, because sub-NUMA clusters may differ by a
		// core.
		if memoryShare <= limit && memoryShare/cpuShare <= (1+limit)/2 {
			findings = append(findings, memoryImbalance.On(n.name, "%s has %.1f GiB of memory, and %s has %.1f GiB",
				n.name, gib(n.kib), largest.name, gib(largest.kib)))
		}
	}
	return findings
}

func gib(kib uint64) float64 { return float64(kib) / (1 << 20) }
