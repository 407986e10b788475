package memory

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"time"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/machine"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/size"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/internal/words"
	"nodefit.io/nodefit/probes"
)

// leastTrials is how many undisturbed trials it takes to trust the best of them.
const leastTrials = 3

// A reading is what is known of one node's bandwidth.
type reading struct {
	node    machine.Node
	workers []*worker
	// best is in GB/s. Other work only ever lowers a trial, so the best is the node's own.
	best   float64
	trials int
}

// measure adds each node's bandwidth to the result. It takes twice as long if a node seems slow.
func (t *tester) measure(ctx context.Context, areas []area, duration time.Duration) error {
	readings := t.measurable(areas)
	if len(readings) == 0 {
		return nil
	}
	err := t.runTrials(ctx, readings, duration)
	if err == nil && len(findSlow(readings, t.Machine)) > 0 {
		err = t.runTrials(ctx, readings, duration)
	}
	if err != nil {
		return err
	}
	var disturbed []string
	for _, r := range readings {
		if r.trials < leastTrials {
			disturbed = append(disturbed, r.node.Name())
			continue
		}
		t.result.Figures = append(t.result.Figures, r.figure(t.Machine))
	}
	t.noteUnmeasured(disturbed, "other work kept taking the CPUs")
	t.result.Add(findSlow(readings, t.Machine)...)
	return nil
}

// measurable returns an empty reading for each node that can be measured, and says why the others cannot.
func (t *tester) measurable(areas []area) (readings []reading) {
	if t.unbound {
		return nil
	}
	if t.Limits.Throttles(len(t.CPUs)) {
		t.result.Add(testreport.SpeedNotMeasured.On(Name, "the cgroup's quota of %.3g CPUs is less than the %d to test with", t.Limits.CPUs, len(t.CPUs)))
		return nil
	}
	var distant, small []string
	var needed size.Bytes
	for i, a := range areas {
		workers := slices.DeleteFunc(slices.Clone(t.workers), func(w *worker) bool { return w.area != &areas[i] })
		switch own := len(a.node.CPUs); {
		case own == 0:
			distant = append(distant, a.node.Name())
		case len(workers) < own || a.share < 2*a.copySize():
			small, needed = append(small, a.node.Name()), max(needed, 2*a.copySize()*size.Bytes(own))
		default:
			readings = append(readings, reading{node: a.node, workers: workers[:own]})
		}
	}
	t.noteUnmeasured(distant, "none of the allowed CPUs is on the same node")
	t.noteUnmeasured(small, fmt.Sprintf("it takes %s on a node to get well past the CPUs' caches", needed))
	return readings
}

func (t *tester) noteUnmeasured(nodes []string, why string) {
	if len(nodes) > 0 {
		t.result.Add(testreport.SpeedNotMeasured.On(Name, "no bandwidth for %s: %s", words.Names(nodes, false), why))
	}
}

// runTrials goes round the nodes, so that a passing disturbance meets them all alike.
func (t *tester) runTrials(ctx context.Context, readings []reading, duration time.Duration) error {
	for began, round := time.Now(), 0; round < leastTrials || time.Since(began) < duration; round++ {
		for i := range readings {
			r := &readings[i]
			speed, err := t.trial(ctx, r.workers)
			if err != nil {
				return err
			}
			if speed > 0 {
				r.best, r.trials = max(r.best, speed), r.trials+1
			}
		}
	}
	return nil
}

// setup is the same for two nodes that should be equally fast, if their DIMMs are the same.
func (r reading) setup() string {
	cpus := r.node.CPUs
	var kinds []string
	for _, c := range cpus {
		kinds = append(kinds, c.Kind())
	}
	slices.Sort(kinds)
	// On some processors each cache has its own narrow path to memory, so their number matters.
	return fmt.Sprintf("%s, %s on %s, %s of cache", words.Names(slices.Compact(kinds), true),
		words.Count(len(cpus), "thread"), words.Count(machine.CountCores(cpus), "core"), machine.CacheSize(cpus))
}

// installed rounds a node's memory up to a size that DIMMs add up to, since the firmware and
// the kernel keep a different part of it on each node.
func (r reading) installed() size.Bytes {
	step := size.Bytes(1) << max(0, bits.Len64(uint64(r.node.Total))-3)
	return r.node.Total.RoundUp(step)
}

func (r reading) figure(m machine.Machine) testreport.Figure {
	model := fmt.Sprintf("%s, %s of memory", r.setup(), r.installed())
	if m.Virtual {
		model += ", virtual"
	}
	return testreport.Figure{
		Name: "memory-bandwidth", Subject: r.node.Name(), Part: nodeapi.Part{Kind: probes.PartDIMM}, Model: model,
		Value: math.Round(10*r.best) / 10, Unit: "GB/s", WarnOnly: m.Shared(),
	}
}

// The shares of its peers' bandwidth below which a node warns and fails.
const (
	warnBelow       = 0.8
	failBelow       = 0.6
	warnBelowShared = 0.6
)

// findSlow compares each node with the median of those that are set up like it. A node only
// warns if other work may have slowed it, or if it was built with less memory than they were.
func findSlow(readings []reading, m machine.Machine) (findings []testreport.Finding) {
	trusted := slices.DeleteFunc(slices.Clone(readings), func(r reading) bool { return r.trials < leastTrials })
	slices.SortStableFunc(trusted, func(a, b reading) int { return cmp.Compare(a.best, b.best) })
	for _, r := range trusted {
		peers := slices.DeleteFunc(slices.Clone(trusted), func(p reading) bool { return p.node.ID == r.node.ID || p.setup() != r.setup() })
		if len(peers) == 0 {
			continue
		}
		usual := peers[len(peers)/2]
		share := r.best / usual.best
		if share >= warnBelow || m.Shared() && share >= warnBelowShared {
			continue
		}
		f := testreport.SlowPart.On(r.node.Name(), "its %s of memory gave %.1f GB/s, which is %.0f%% of the %.1f GB/s of %s with %s, and was measured twice",
			r.installed(), r.best, 100*share, usual.best, usual.node.Name(), usual.installed())
		if share >= failBelow || m.Shared() || r.installed() != usual.installed() {
			f.Severity = testreport.Warn
		}
		findings = append(findings, f.About(nodeapi.Part{Kind: probes.PartDIMM}))
	}
	return findings
}
