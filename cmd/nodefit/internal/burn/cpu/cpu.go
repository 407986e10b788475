// Package cpu gives every CPU the same work, and compares their answers and their speeds.
//
// The work comes in rounds, each with new inputs. The test's time is cut into spells, and each
// CPU's fastest moment in each spell is one sample of its speed.
package cpu

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/machine"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/internal/words"
)

// Name is the test's name.
const Name = "cpu"

const (
	spells = 8
	// knownEvery is how often a round is the one whose answers are known.
	knownEvery = 16
	// repeats is how often a round is done again when there is no majority for one answer.
	repeats = 4
)

// Run tests the machine's CPUs. It takes a quarter longer if one seems slow.
func Run(ctx context.Context, m machine.Machine, duration time.Duration) testreport.Test {
	return newTester(m).test(ctx, duration)
}

type tester struct {
	machine.Machine
	run machine.Runner
	// work does a round on CPUs[i].
	work func(i int, seed uint64) result

	rounds int
	wrong  wrongAnswers
}

func newTester(m machine.Machine) *tester {
	benches := make([]bench, len(m.CPUs))
	return &tester{Machine: m, run: machine.RunPinned, work: func(i int, seed uint64) result { return benches[i].round(seed) }}
}

func (t *tester) test(ctx context.Context, duration time.Duration) testreport.Test {
	test := testreport.Test{Name: Name, Status: nodeapi.OK}
	throttled := t.Limits.Throttles(len(t.CPUs))
	speeds, err := t.measure(ctx, duration)
	var slow []slowCPU
	if err == nil && !throttled {
		slow = findSlow(t.CPUs, speeds, t.Virtual)
	}
	if len(slow) > 0 {
		var again []float64
		if again, err = t.measure(ctx, duration/4); err == nil {
			slow = confirmed(slow, findSlow(t.CPUs, again, t.Virtual))
			for i := range speeds {
				speeds[i] = max(speeds[i], again[i])
			}
		}
	}

	test.Add(t.wrong.findings()...)
	if err != nil {
		test.Add(testreport.CouldNotTest.On("cpus", "%v", err))
		return test
	}
	if throttled {
		test.Add(testreport.SpeedNotMeasured.On("cpus", "the cgroup's quota of %.3g CPUs is less than the %d to test", t.Limits.CPUs, len(t.CPUs)))
	} else {
		test.Add(slowFindings(slow)...)
		test.Figures = figures(t.Machine, speeds)
	}
	test.Add(testreport.Covered.On("cpus", "%s on %d of %s", words.Count(t.rounds, "round"), len(t.CPUs), words.Count(t.OnlineCPUs, "CPU")))
	return test
}

// measure keeps the CPUs at work, and returns the speed of each.
func (t *tester) measure(ctx context.Context, duration time.Duration) ([]float64, error) {
	samples := make([][spells]float64, len(t.CPUs))
	began := time.Now()
	// However short the time, there is one round with known answers and one with new inputs.
	for done := 0; done < 2 || time.Since(began) < duration; done++ {
		spell := min(spells-1, time.Since(began)/max(1, duration/spells))
		results, err := t.checkRound(ctx)
		if err != nil {
			return nil, err
		}
		for i, r := range results {
			samples[i][spell] = max(samples[i][spell], r.speed)
		}
	}
	speeds := make([]float64, len(samples))
	for i := range samples {
		taken := slices.DeleteFunc(samples[i][:], func(speed float64) bool { return speed == 0 })
		speeds[i] = quantile(taken, 0.75)
	}
	return speeds, nil
}

// checkRound runs the next round, and notes the CPUs that got it wrong.
func (t *tester) checkRound(ctx context.Context) ([]result, error) {
	seed := rand.Uint64() | 1 // never knownSeed
	if t.rounds%knownEvery == 0 {
		seed = knownSeed
	}
	t.rounds++
	results, err := t.runRound(ctx, seed)
	switch {
	case err != nil:
		return nil, err
	case seed == knownSeed:
		return results, t.checkKnown(results)
	case machine.CountCores(t.CPUs) == 1:
		return results, t.checkAlone(ctx, seed, results)
	}
	if right, found := majority(t.CPUs, results); found {
		t.wrong.add(differing(t.CPUs, results, right), "the other cores")
		return results, nil
	}
	return results, t.breakTie(ctx, seed, results)
}

func (t *tester) runRound(ctx context.Context, seed uint64) ([]result, error) {
	results := make([]result, len(t.CPUs))
	err := t.run(ctx, t.CPUs, t.Limits.AtOnce(len(t.CPUs)), func(i int) { results[i] = t.work(i, seed) })
	return results, err
}

func (t *tester) checkKnown(results []result) error {
	wrong := differing(t.CPUs, results, knownAnswers)
	if len(wrong) == len(t.CPUs) && machine.CountCores(t.CPUs) > 1 && unanimous(results) {
		return errAllWrong
	}
	t.wrong.add(wrong, "the known answer")
	return nil
}

// checkAlone is for a single core, which has only itself to agree with.
func (t *tester) checkAlone(ctx context.Context, seed uint64, first []result) error {
	second, err := t.runRound(ctx, seed)
	if err != nil {
		return err
	}
	t.wrong.add(differing(t.CPUs, first, second[0].answers), "its own core on the same inputs")
	t.wrong.add(differing(t.CPUs, second, second[0].answers), "its own core on the same inputs")
	return nil
}

// breakTie finds who is wrong when no answer has a majority: a CPU that changes its answer, or
// else one that fails the known round. If none does, all that is known is that one of them is.
func (t *tester) breakTie(ctx context.Context, seed uint64, first []result) error {
	for range repeats {
		again, err := t.runRound(ctx, seed)
		if err != nil {
			t.wrong.addTie(t.CPUs)
			return err
		}
		if wrong := changed(t.CPUs, first, again); len(wrong) > 0 {
			t.wrong.add(wrong, "the other cores, and from itself on the same inputs")
			return nil
		}
	}
	known, err := t.runRound(ctx, knownSeed)
	if wrong := differing(t.CPUs, known, knownAnswers); err == nil && len(wrong) > 0 {
		t.wrong.add(wrong, "the known answer")
		return nil
	}
	t.wrong.addTie(t.CPUs)
	return err
}
