package gpu

import (
	"cmp"
	"slices"

	"nodefit.io/nodefit/internal/cudatask"
	"nodefit.io/nodefit/internal/samples"
	"nodefit.io/nodefit/internal/testreport"
)

// A gap is one GPU, or one pair, that is slower than the others of its model.
type gap struct {
	gpu string
	// work says in a message what was slow.
	work string
	// slow has the speeds that show the gap, and others those that they should equal.
	slow, others []speed
}

// rate is the kindest view of the slow speeds.
func (g gap) rate() float64  { return slices.Max(ratesOf(g.slow)) }
func (g gap) usual() float64 { return samples.Median(ratesOf(g.others)) }

func (g gap) isWide() bool {
	return len(g.slow) > 0 && len(g.others) > 0 && g.rate() < kinds[g.slow[0].task.Kind].limit.warnBelow*g.usual()
}

// isCertain needs the slow GPUs or pairs to be fewer than half. Otherwise the others may be the odd
// ones, or the cause may be one that they share, such as a NUMA node that a virtual machine hides.
func (g gap) isCertain(all []gap) bool {
	alike := 0
	for _, other := range all {
		if classOf(other.slow[0]) == classOf(g.slow[0]) {
			alike++
		}
	}
	return g.slow[0].predictable() && 2*alike <= len(samples.GroupBy(g.others, pairOf))
}

// classOf is the same for speeds that should be about equal.
func classOf(s speed) [2]string { return [2]string{string(s.task.Kind), s.model} }

// pairOf is the same for both directions between two GPUs.
func pairOf(s speed) [2]string {
	return [2]string{min(s.task.GPU, s.task.Peer), max(s.task.GPU, s.task.Peer)}
}

// judgeSpeeds reports the gaps that a second measurement has confirmed.
func judgeSpeeds(m machine, speeds []speed) (findings []testreport.Finding) {
	gaps := findGaps(speeds)
	for _, g := range gaps {
		if slices.ContainsFunc(g.slow, func(s speed) bool { return !s.confirmed }) {
			continue
		}
		kind, fraction := kinds[g.slow[0].task.Kind], g.rate()/g.usual()
		f := m.on(kind.limit.reason, g.gpu, "%s ran at %s at best in two tries, which is %.0f%% of the %s that the others reach",
			g.work, kind.unit.format(g.rate()), 100*fraction, kind.unit.format(g.usual()))
		if fraction >= kind.limit.failBelow || !g.isCertain(gaps) {
			f.Severity = testreport.Warn
		}
		findings = append(findings, f)
	}
	return findings
}

func findGaps(speeds []speed) (gaps []gap) {
	for _, alike := range samples.GroupBy(speeds, classOf) {
		if alike[0].task.Kind == cudatask.ToPeer {
			ofGPUs, rest := findSlowPeers(alike)
			gaps = slices.Concat(gaps, ofGPUs, findSlowPairs(rest))
			continue
		}
		for i, s := range alike {
			if g := (gap{s.task.GPU, describe(s.task), []speed{s}, slices.Concat(alike[:i], alike[i+1:])}); g.isWide() {
				gaps = append(gaps, g)
			}
		}
	}
	return gaps
}

// findSlowPeers finds the GPUs that send slowly to all of their peers, or receive slowly from
// them all. It also returns the speeds in which those GPUs have no part.
func findSlowPeers(alike []speed) (gaps []gap, rest []speed) {
	rest = alike
	for _, address := range gpusIn(alike) {
		others := only(alike, func(s speed) bool { return !involves(s.task, address) })
		for _, g := range []gap{
			{address, "copies to all other GPUs", only(alike, func(s speed) bool { return s.task.GPU == address }), others},
			{address, "copies from all other GPUs", only(alike, func(s speed) bool { return s.task.Peer == address }), others},
		} {
			// With just one peer, either end may be the cause.
			if len(g.slow) > 1 && g.isWide() {
				gaps = append(gaps, g)
				rest = only(rest, func(s speed) bool { return !involves(s.task, address) })
				break
			}
		}
	}
	return gaps, rest
}

// findSlowPairs finds none if every GPU is in a slow pair. Such a machine was built that way,
// with more links between some GPUs than between others.
func findSlowPairs(alike []speed) (gaps []gap) {
	var allSlow []speed
	for _, directions := range samples.GroupBy(alike, pairOf) {
		worst := slices.MinFunc(directions, func(a, b speed) int { return cmp.Compare(a.rate, b.rate) })
		g := gap{worst.task.GPU, describe(worst.task), []speed{worst}, only(alike, func(s speed) bool { return pairOf(s) != pairOf(worst) })}
		if g.isWide() {
			gaps, allSlow = append(gaps, g), append(allSlow, worst)
		}
	}
	if len(gpusIn(allSlow)) == len(gpusIn(alike)) {
		return nil
	}
	return gaps
}

// slowTasks lists the tasks to do again. A copy between GPUs is done again in both directions,
// since either may then be the slower.
func slowTasks(speeds []speed) (tasks []cudatask.Task) {
	var slow []speed
	for _, g := range findGaps(speeds) {
		slow = append(slow, g.slow...)
	}
	for _, s := range speeds {
		if slices.ContainsFunc(slow, func(other speed) bool { return other.task.Kind == s.task.Kind && pairOf(other) == pairOf(s) }) {
			tasks = append(tasks, s.task)
		}
	}
	return tasks
}

// gpusIn lists the GPUs at either end of some copies.
func gpusIn(speeds []speed) (addresses []string) {
	for _, s := range speeds {
		addresses = append(addresses, s.task.GPU, s.task.Peer)
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

func only(speeds []speed, keep func(speed) bool) []speed {
	return slices.DeleteFunc(slices.Clone(speeds), func(s speed) bool { return !keep(s) })
}
