package cpu

import (
	"context"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/burntest"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/machine"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/pattern"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
)

func TestTheKnownAnswersAreRight(t *testing.T) {
	var b bench
	assert.Equal(t, knownAnswers, b.round(knownSeed).answers)
	assert.Equal(t, knownAnswers, b.round(knownSeed).answers, "a round leaves nothing for the next")
}

func TestEveryUnitDependsOnTheSeed(t *testing.T) {
	for i, answer := range new(bench).round(1).answers {
		assert.NotEqual(t, knownAnswers[i], answer, units[i].name)
	}
}

func TestEveryUnitNoticesAWrongBit(t *testing.T) {
	for _, unit := range units {
		var right, wrong bench
		pattern.Random(1).Fill(right.input[:], 0)
		wrong.input = right.input
		wrong.input[7] ^= 1
		assert.NotEqual(t, unit.compute(&right), unit.compute(&wrong), unit.name)
	}
}

// A flaw changes the result of a sound CPU. now is the time since the test began.
type flaw func(cpu int, seed uint64, now time.Duration, r *result)

const testDuration = 8 * time.Second

// simulate runs the test in virtual time, on CPUs that take a tenth of a second for a round.
func simulate(t *testing.T, m machine.Machine, f flaw) (test testreport.Test) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		tester := newTester(m)
		tester.run = func(ctx context.Context, cpus []machine.CPU, atOnce int, job func(int)) error {
			time.Sleep(100 * time.Millisecond)
			return burntest.RunInTurn(ctx, cpus, atOnce, job)
		}
		tester.work = func(i int, seed uint64) result {
			r := result{answers: knownAnswers, speed: 400}
			r.answers[0] += seed
			f(i, seed, time.Since(began), &r)
			return r
		}
		test = tester.test(t.Context(), testDuration)
	})
	return test
}

const fusedUnit = 3

func wrongWhen(when func(cpu int, seed uint64, now time.Duration) bool) flaw {
	return func(cpu int, seed uint64, now time.Duration, r *result) {
		if when(cpu, seed, now) {
			r.answers[fusedUnit] ^= 1 << 9
		}
	}
}

func TestAWrongBitIsCaughtAndNamed(t *testing.T) {
	once := func(id int) flaw {
		return wrongWhen(func(cpu int, _ uint64, now time.Duration) bool { return cpu == id && now == 200*time.Millisecond })
	}
	below := func(n int) flaw { return wrongWhen(func(cpu int, _ uint64, _ time.Duration) bool { return cpu < n }) }
	belowButNotOnKnown := func(n int) flaw {
		return wrongWhen(func(cpu int, seed uint64, _ time.Duration) bool { return cpu < n && seed != knownSeed })
	}
	for name, c := range map[string]struct {
		machine       machine.Machine
		flaw          flaw
		want, message string
	}{
		"once, among many":            {burntest.Machine(2, 8, 2), once(17), "fail WrongResult cpu17", "fused multiply-add differs from the other cores"},
		"once, of two":                {burntest.Machine(1, 2, 1), once(1), "fail WrongResult cpu1", "from itself"},
		"once, alone":                 {burntest.Machine(1, 1, 1), once(0), "fail WrongResult cpu0", "its own core"},
		"always, of two":              {burntest.Machine(1, 2, 1), below(1), "fail WrongResult cpu0", "the known answer"},
		"always, alone":               {burntest.Machine(1, 1, 1), below(1), "fail WrongResult cpu0", "the known answer"},
		"both threads of a core":      {burntest.Machine(1, 3, 2), belowButNotOnKnown(2), "fail WrongResult cpu0", "CPUs 0-1 all made mistakes"},
		"a whole socket":              {burntest.Machine(2, 64, 2), below(128), "fail WrongResult cpu0", "CPUs 0-127 all made mistakes"},
		"of two, with no way to tell": {burntest.Machine(1, 2, 1), belowButNotOnKnown(1), "fail WrongResult cpus", "CPUs 0-1 disagree"},
		"every core in the same way":  {burntest.Machine(1, 4, 1), below(4), "info CouldNotTest cpus", "this build"},
	} {
		t.Run(name, func(t *testing.T) {
			test := simulate(t, c.machine, c.flaw)
			require.Equal(t, []string{c.want}, burntest.Summary(test.Findings))
			assert.Contains(t, test.Findings[0].Message, c.message)
		})
	}
}

func TestAWrongBitInTheRealWorkIsCaught(t *testing.T) {
	tester := newTester(burntest.Machine(2, 2, 1))
	work := tester.work
	tester.run, tester.work = burntest.RunInTurn, func(i int, seed uint64) result {
		r := work(i, seed)
		if r.speed = 400; i == 3 && seed != knownSeed {
			r.answers[fusedUnit] ^= 1
		}
		return r
	}
	test := tester.test(t.Context(), 0)
	require.Equal(t, []string{"fail WrongResult cpu3"}, burntest.Summary(test.Findings))
	assert.Equal(t, nodeapi.Part{Kind: "cpu", Location: "socket 1", Model: "Example 9000"}, test.Findings[0].Part)
}

func TestTheThreadsOfOneCoreDoNotOutvoteAnother(t *testing.T) {
	_, found := majority(burntest.Machine(1, 2, 2).CPUs[:3], []result{{answers: answers{1}}, {answers: answers{1}}, {}})
	assert.False(t, found)
}

func TestSlowCPUs(t *testing.T) {
	at := func(share float64, from, to int) flaw {
		return func(cpu int, _ uint64, _ time.Duration, r *result) {
			if cpu >= from && cpu <= to {
				r.speed *= share
			}
		}
	}
	server := func(change func(*machine.Machine)) machine.Machine {
		m := burntest.Machine(2, 8, 2)
		change(&m)
		return m
	}
	secondHalf := func(change func(*machine.CPU)) machine.Machine {
		return server(func(m *machine.Machine) {
			for i := 16; i < 32; i++ {
				change(&m.CPUs[i])
			}
		})
	}
	plain, virtual := burntest.Machine(2, 8, 2), server(func(m *machine.Machine) { m.Virtual = true })
	for name, c := range map[string]struct {
		machine machine.Machine
		flaw    flaw
		want    []string
	}{
		"a little slower":     {plain, at(0.85, 17, 17), nil},
		"slower":              {plain, at(0.75, 17, 17), []string{"warn SlowPart cpu17"}},
		"much slower":         {plain, at(0.5, 17, 17), []string{"fail SlowPart cpu17"}},
		"a whole socket":      {plain, at(0.5, 16, 31), []string{"fail SlowPart cpu16"}},
		"one that is faster":  {plain, at(2, 16, 17), nil},
		"much slower in a VM": {virtual, at(0.5, 17, 17), []string{"warn SlowPart cpu17"}},
		"crawling in a VM":    {virtual, at(0.2, 17, 17), []string{"fail SlowPart cpu17"}},
		"one core of two":     {burntest.Machine(1, 2, 2), at(0.5, 2, 3), []string{"warn SlowPart cpu2"}},
		"a thread of one":     {burntest.Machine(1, 1, 2), at(0.2, 1, 1), nil},
		"E-cores":             {secondHalf(func(c *machine.CPU) { c.Type = "E-core" }), at(0.4, 16, 31), nil},
		"little cores":        {secondHalf(func(c *machine.CPU) { c.Model = "little" }), at(0.4, 16, 31), nil},
		"a lower top clock":   {secondHalf(func(c *machine.CPU) { c.Clock.MaxKHz = 2e6 }), at(0.4, 16, 31), nil},
		"another governor":    {secondHalf(func(c *machine.CPU) { c.Clock.Governor = "powersave" }), at(0.4, 16, 31), nil},
		"under a quota":       {server(func(m *machine.Machine) { m.Limits.CPUs = 4 }), at(0.1, 17, 17), []string{"info SpeedNotMeasured cpus"}},
		"a neighbour that leaves": {plain, func(cpu int, _ uint64, now time.Duration, r *result) {
			if cpu == 17 && now <= testDuration {
				r.speed /= 10
			}
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, burntest.Summary(simulate(t, c.machine, c.flaw).Findings))
		})
	}
}

func TestNoiseNeitherMakesNorHidesASlowCPU(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		m := burntest.Machine(1+random.IntN(2), 4+random.IntN(8), 1+random.IntN(2))
		slow := random.IntN(2 * len(m.CPUs)) // half of the time there is none
		test := simulate(t, m, func(cpu int, _ uint64, _ time.Duration, r *result) {
			if r.speed *= 1 - random.Float64()/10; random.IntN(2) == 0 {
				r.speed *= random.Float64()
			}
			if cpu == slow {
				r.speed /= 2
			}
		})
		var want []string
		if slow < len(m.CPUs) {
			want = []string{"fail SlowPart " + m.CPUs[slow].Name()}
		}
		require.Equal(t, want, burntest.Summary(test.Findings))
	}
}

func TestThereIsAFigureForEachSocketAndKind(t *testing.T) {
	m := burntest.Machine(2, 64, 2)
	for i := 192; i < 256; i++ {
		m.CPUs[i].Type = "E-core"
	}
	var got []string
	for _, f := range simulate(t, m, func(int, uint64, time.Duration, *result) {}).Figures {
		got = append(got, f.Subject+": "+f.Model)
		assert.Equal(t, 400.0, f.Value)
		assert.False(t, f.WarnOnly)
	}
	assert.Equal(t, []string{
		"socket0: Example 9000, 128 threads", "socket1/cpu128: Example 9000, 64 threads", "socket1/cpu192: Example 9000 E-core, 64 threads",
	}, got)
}

func TestAnInterruptIsNoPassAndKeepsWhatWasFound(t *testing.T) {
	for want, wrongBit := range map[nodeapi.Status]uint64{nodeapi.Unknown: 0, nodeapi.Fail: 1} {
		ctx, interrupt := context.WithCancel(t.Context())
		tester := newTester(burntest.Machine(1, 4, 1))
		tester.run, tester.work = burntest.RunInTurn, func(i int, seed uint64) result {
			r := result{answers: knownAnswers}
			if i == 2 {
				r.answers[0] ^= wrongBit
			}
			if seed != knownSeed {
				interrupt()
			}
			return r
		}
		test := tester.test(ctx, time.Hour)
		assert.Equal(t, want, test.Status)
		assert.Empty(t, test.Figures)
	}
}

// Each collection stops every thread. With hundreds of them making garbage, the CPUs would mostly wait.
func TestARoundMakesLittleGarbage(t *testing.T) {
	var b bench
	b.round(1)
	assert.Less(t, testing.AllocsPerRun(3, func() { b.round(1) }), 3.0*stepsPerRound) // leaves room for the race detector, which empties pools
}
