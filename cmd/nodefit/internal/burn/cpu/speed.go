package cpu

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/machine"
	"nodefit.io/nodefit/internal/samples"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/internal/words"
)

// A scale gives the shares of its peers' speed below which a CPU warns and fails.
type scale struct{ warn, fail float64 }

var (
	strict = scale{warn: 0.8, fail: 0.65}
	// lenient is for a VM, whose CPUs move between real cores, and for a CPU with few peers.
	lenient = scale{warn: 0.65, fail: 0.3}
)

// enoughPeers is how many other cores it takes to know what is usual.
const enoughPeers = 3

// A slowCPU is one that is slower than its peers.
type slowCPU struct {
	cpu          machine.CPU
	speed, usual float64
	peerCores    int
	severity     testreport.Severity
}

func (s slowCPU) share() float64 { return s.speed / s.usual }

// arePeers reports whether two CPUs are on different cores that should be equally fast.
func arePeers(a, b machine.CPU) bool {
	// Sound cores of one chip are rated a few percent apart.
	near := func(x, y uint64) bool { return 10*min(x, y) >= 9*max(x, y) }
	return a.Core != b.Core && a.Model == b.Model && a.Type == b.Type && a.Clock.Governor == b.Clock.Governor &&
		near(a.Clock.BaseKHz, b.Clock.BaseKHz) && near(a.Clock.MaxKHz, b.Clock.MaxKHz) && near(a.Clock.Capacity, b.Clock.Capacity)
}

// findSlow compares each CPU with the median of its peers. A speed of zero was not measured.
func findSlow(cpus []machine.CPU, speeds []float64, virtual bool) (slow []slowCPU) {
	for i, cpu := range cpus {
		var peerSpeeds []float64
		peerCores := map[int]bool{}
		for j, other := range cpus {
			if speeds[j] > 0 && arePeers(cpu, other) {
				peerSpeeds, peerCores[other.Core] = append(peerSpeeds, speeds[j]), true
			}
		}
		s := slowCPU{cpu: cpu, speed: speeds[i], usual: quantile(peerSpeeds, 0.5), peerCores: len(peerCores), severity: testreport.Warn}
		limit := strict
		if virtual || s.peerCores < enoughPeers {
			limit = lenient
		}
		if s.speed < limit.fail*s.usual {
			s.severity = testreport.Fail
		}
		if s.speed > 0 && s.speed < limit.warn*s.usual {
			slow = append(slow, s)
		}
	}
	return slow
}

// confirmed returns the CPUs that were slow both times, each with the better of its outcomes.
func confirmed(first, second []slowCPU) (both []slowCPU) {
	for _, a := range first {
		if i := slices.IndexFunc(second, func(b slowCPU) bool { return b.cpu.ID == a.cpu.ID }); i >= 0 {
			both = append(both, slices.MaxFunc([]slowCPU{a, second[i]}, byShare))
		}
	}
	return both
}

func byShare(a, b slowCPU) int { return cmp.Compare(a.share(), b.share()) }

// slowFindings gives one finding for each socket, about its worst CPU.
func slowFindings(slow []slowCPU) (findings []testreport.Finding) {
	for _, socket := range samples.GroupBy(slow, func(s slowCPU) string { return s.cpu.Socket }) {
		worst := slices.MinFunc(socket, func(a, b slowCPU) int {
			return cmp.Or(cmp.Compare(a.severity, b.severity), byShare(a, b)) // "fail" sorts before "warn"
		})
		message := fmt.Sprintf("it ran at %.0f%% of the speed of %s of its kind (%.0f against %.0f %s), and was measured twice",
			100*worst.share(), words.Count(worst.peerCores, "other core"), worst.speed, worst.usual, speedUnit)
		if len(socket) > 1 {
			var cpus []machine.CPU
			for _, s := range socket {
				cpus = append(cpus, s.cpu)
			}
			message += fmt.Sprintf("; CPUs %s are all slow", machine.List(cpus))
		}
		f := testreport.SlowPart.On(worst.cpu.Name(), "%s", message).About(worst.cpu.Part())
		f.Severity = worst.severity
		findings = append(findings, f)
	}
	return findings
}

const speedUnit = "Mops/s"

// figures gives the median speed of one thread, for each socket and kind of core.
func figures(m machine.Machine, speeds []float64) (figures []testreport.Figure) {
	type measured struct {
		machine.CPU
		speed float64
	}
	var all []measured
	for i, cpu := range m.CPUs {
		if speeds[i] > 0 {
			all = append(all, measured{cpu, speeds[i]})
		}
	}
	for _, group := range samples.GroupBy(all, func(c measured) string { return c.Socket + " " + c.Kind() }) {
		var values []float64
		for _, c := range group {
			values = append(values, c.speed)
		}
		first := group[0]
		subject := "cpus"
		if first.Socket != "" {
			subject = "socket" + first.Socket
		}
		if slices.ContainsFunc(m.CPUs, func(c machine.CPU) bool { return c.Socket == first.Socket && c.Kind() != first.Kind() }) {
			subject += "/" + first.Name() // the first of its kind
		}
		// The more cores are busy, the lower their clock.
		model := first.Kind() + ", " + words.Count(len(group), "thread")
		if m.Virtual {
			model += ", virtual"
		}
		figures = append(figures, testreport.Figure{
			Name: "cpu-speed", Subject: subject, Part: first.Part(), Model: model,
			Value: math.Round(quantile(values, 0.5)), Unit: speedUnit, WarnOnly: m.Shared(),
		})
	}
	return figures
}

// quantile takes the higher of two neighbours, so that half of a machine being slow does not
// make that usual. It is zero if there are no values.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)))]
}
