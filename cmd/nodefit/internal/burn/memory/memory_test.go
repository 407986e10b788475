package memory

import (
	"context"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/burntest"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/machine"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/size"
	"nodefit.io/nodefit/internal/nodeapi"
)

// twoNodes is just enough memory to measure two nodes of one CPU each.
const twoNodes = 16 * size.MiB

// fakeTester uses real memory, but neither real CPUs nor real nodes. Each of those moves 100 GB/s.
func fakeTester(m machine.Machine) *tester {
	t := newTester(m)
	t.run = burntest.RunInTurn
	t.bind = func([]byte, int) error { return nil }
	t.trial = func(context.Context, []*worker) (float64, error) { return 100, nil }
	return t
}

func TestASoundMachineHasAFigureForEachNode(t *testing.T) {
	test := fakeTester(burntest.Machine(2, 1, 1)).test(t.Context(), twoNodes, 0)
	assert.Equal(t, nodeapi.OK, test.Status)
	require.Len(t, test.Figures, 2)
	assert.Equal(t, "node1", test.Figures[1].Subject)
	assert.Equal(t, "Example 9000, 1 thread on 1 core, 1 MiB of cache, 64 GiB of memory", test.Figures[1].Model)
	require.Len(t, test.Findings, 1)
	assert.Equal(t, "3 patterns in 16 MiB of 128 GiB, from 2 CPUs, on 2 of 2 NUMA nodes", test.Findings[0].Message)
}

func TestAWrongBitIsCaughtInEveryPattern(t *testing.T) {
	for n := range leastPatterns {
		tester := fakeTester(burntest.Machine(2, 1, 1))
		tester.written = func(w *worker) {
			if w.cpu.ID == 1 && w.verified == n {
				w.used[len(w.used)-8] ^= 0x10
			}
		}
		test := tester.test(t.Context(), twoNodes, 0)
		require.Equal(t, []string{"fail DataCorrupted node1"}, burntest.Summary(test.Findings))
		assert.Contains(t, test.Findings[0].Message, "differs in the bits 0x10 ")
		assert.Equal(t, "dimm", test.Findings[0].Part.Kind)
	}
}

func TestALostPageIsAFindingAndNotACrash(t *testing.T) {
	empty, err := os.CreateTemp(t.TempDir(), "")
	require.NoError(t, err)
	defer empty.Close()
	// Reading past the end of a file raises SIGBUS, as reading a poisoned page does.
	lost, err := unix.Mmap(int(empty.Fd()), 0, int(hugePage), unix.PROT_READ, unix.MAP_SHARED)
	require.NoError(t, err)
	defer func() { assert.NoError(t, unix.Munmap(lost)) }()

	tester := fakeTester(burntest.Machine(1, 1, 1))
	tester.written = func(w *worker) { w.used = lost }
	assert.Equal(t, []string{"fail ErrorUnderLoad node0"}, burntest.Summary(tester.test(t.Context(), twoNodes, 0).Findings))
}

func TestASlowNodeIsMeasuredTwice(t *testing.T) {
	for slowTrials, want := range map[int][]string{leastTrials: nil, 2 * leastTrials: {"fail SlowPart node1"}} {
		tester := fakeTester(burntest.Machine(2, 1, 1))
		tester.trial = func(_ context.Context, workers []*worker) (float64, error) {
			if workers[0].area.node.ID == 1 && slowTrials > 0 {
				slowTrials--
				return 50, nil
			}
			return 100, nil
		}
		assert.Equal(t, want, burntest.Summary(tester.test(t.Context(), twoNodes, 0).Findings))
	}
}

func TestWhatStandsInTheWayIsNeverAFault(t *testing.T) {
	const unmeasured, untested = "info SpeedNotMeasured memory", "info CouldNotTest memory"
	for name, c := range map[string]struct {
		change func(t *tester, interrupt func())
		want   []string
	}{
		"mbind is refused": {func(t *tester, _ func()) { t.bind = func([]byte, int) error { return unix.EPERM } }, []string{"info CouldNotTest node0"}},
		"no memory":        {func(t *tester, _ func()) { t.Limits.Memory = reserve }, []string{untested}},
		"little memory":    {func(t *tester, _ func()) { t.Limits.Memory = reserve + 12*size.MiB }, []string{unmeasured}},
		"a quota":          {func(t *tester, _ func()) { t.Limits.CPUs = 1.5 }, []string{unmeasured}},
		"an interrupt":     {func(t *tester, interrupt func()) { t.written = func(*worker) { interrupt() } }, []string{untested}},
		"busy CPUs": {func(t *tester, _ func()) {
			t.trial = func(context.Context, []*worker) (float64, error) { return 0, nil }
		}, []string{unmeasured}},
		"it all fits in the cache": {func(t *tester, _ func()) {
			t.CPUs[0].Caches[0].Size, t.CPUs[1].Caches[0].Size = size.GiB, size.GiB
		}, []string{unmeasured, "info CouldNotTest node0"}},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			tester := fakeTester(burntest.Machine(2, 1, 1))
			c.change(tester, interrupt)
			test := tester.test(ctx, twoNodes, 0)
			assert.Equal(t, c.want, burntest.Summary(test.Findings))
			assert.Empty(t, test.Figures)
		})
	}
}

func TestFindSlow(t *testing.T) {
	for name, c := range map[string]struct {
		speeds []float64
		change func(m *machine.Machine)
		want   []string
	}{
		"alike":            {[]float64{100, 85}, nil, nil},
		"slower":           {[]float64{100, 70}, nil, []string{"warn SlowPart node1"}},
		"much slower":      {[]float64{50, 100, 100, 99}, nil, []string{"fail SlowPart node0"}},
		"one is faster":    {[]float64{200, 100, 100, 100}, nil, nil},
		"slower in a VM":   {[]float64{100, 70}, func(m *machine.Machine) { m.Virtual = true }, nil},
		"crawling in a VM": {[]float64{100, 10}, func(m *machine.Machine) { m.Virtual = true }, []string{"warn SlowPart node1"}},
		"in a cpuset":      {[]float64{100, 50}, func(m *machine.Machine) { m.OnlineCPUs *= 2 }, []string{"warn SlowPart node1"}},
		"with fewer DIMMs": {[]float64{100, 50}, func(m *machine.Machine) { m.Nodes[1].Total /= 2 }, []string{"warn SlowPart node1"}},
		"with fewer CPUs":  {[]float64{100, 25}, func(m *machine.Machine) { m.Nodes[1].CPUs = m.Nodes[1].CPUs[:2] }, nil},
		"with a part kept by the firmware": {
			[]float64{100, 50}, func(m *machine.Machine) { m.Nodes[0].Total -= 2 * size.GiB }, []string{"fail SlowPart node1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := burntest.Machine(len(c.speeds), 4, 2)
			if c.change != nil {
				c.change(&m)
			}
			var readings []reading
			for i, speed := range c.speeds {
				readings = append(readings, reading{node: m.Nodes[i], best: speed, trials: leastTrials})
			}
			assert.Equal(t, c.want, burntest.Summary(findSlow(readings, m)))
		})
	}
}

func TestOnlyAnUndisturbedTrialCounts(t *testing.T) {
	const ms = time.Millisecond
	steady := lap{began: 0, ended: 10 * ms, busy: 10 * ms, moved: 1e8}
	assert.InDelta(t, 20, bandwidth([]lap{steady, steady}), 1e-9)
	assert.InDelta(t, 20, bandwidth([]lap{steady, {ended: 6 * ms, busy: 6 * ms, moved: 1e8}}), 1e-9, "one was done sooner")
	assert.Zero(t, bandwidth([]lap{steady, {ended: 10 * ms, busy: 6 * ms, moved: 1e8}}), "one was kept off its CPU")
	assert.Zero(t, bandwidth([]lap{steady, {began: 4 * ms, ended: 10 * ms, busy: 6 * ms, moved: 1e8}}), "one started late")
}

func TestTrialsGoThroughTheWholeBufferAndCountBothWays(t *testing.T) {
	const length = (blocksPerTrial + 1) * copyBlock
	w := worker{used: make([]byte, 2*length), copySize: length}
	w.used[length-1] = 7
	assert.Equal(t, 2*blocksPerTrial*copyBlock, w.copyBlocks())
	assert.Zero(t, w.used[2*length-1])
	w.copyBlocks()
	assert.EqualValues(t, 7, w.used[2*length-1])
}

func TestBindToNode(t *testing.T) {
	buffer, err := allocate(hugePage)
	require.NoError(t, err)
	defer func() { assert.NoError(t, unix.Munmap(buffer)) }()
	if err := bindToNode(buffer, 0); err != nil {
		require.NotErrorIs(t, err, unix.EINVAL)
		t.Skip(err)
	}
	maps, err := os.ReadFile("/proc/self/numa_maps")
	require.NoError(t, err)
	assert.Contains(t, string(maps), " bind:0")
	assert.ErrorIs(t, bindToNode(buffer, 1000), unix.EINVAL)
}

func TestNodesWithoutMemoryOrWithoutCPUs(t *testing.T) {
	m := burntest.Machine(3, 2, 1)
	m.Nodes[1].Total, m.Nodes[2].CPUs = 0, nil
	areas := assignCPUs(m)
	require.Len(t, areas, 1)
	assert.Equal(t, "0-3", machine.List(areas[0].cpus))

	m.Nodes[0].Allowed = false
	areas = assignCPUs(m)
	require.Len(t, areas, 1)
	assert.Equal(t, 2, areas[0].node.ID)
}

func TestAPlanKeepsWithinEveryLimit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	anySize := func() size.Bytes { return size.Bytes(random.Int64N(1 << (22 + random.IntN(19)))) }
	planned := 0
	for range 2000 {
		m := burntest.Machine(1+random.IntN(4), 1+random.IntN(32), 2)
		m.AvailableMemory, m.Limits.Memory = anySize(), anySize()
		for i := range m.Nodes {
			m.Nodes[i].Free, m.Nodes[i].Allowed = anySize(), random.IntN(4) > 0
		}
		wanted := anySize() * size.Bytes(random.IntN(2))
		areas, err := plan(m, wanted)
		if err != nil {
			continue
		}
		planned++
		var total size.Bytes
		for _, a := range areas {
			whole := a.share * size.Bytes(len(a.cpus))
			require.True(t, a.node.Allowed)
			require.LessOrEqual(t, whole, a.node.Free/5*4)
			require.True(t, len(a.cpus) == 0 || a.share >= hugePage)
			total += whole
		}
		require.LessOrEqual(t, total, (min(m.AvailableMemory, m.Limits.Memory)-reserve)/5*4)
		require.True(t, wanted == 0 || total <= wanted)
	}
	assert.Greater(t, planned, 500)
}

func TestUnderAQuotaAShareDoesNotShrinkIntoTheCache(t *testing.T) {
	for quota, cpusEach := range map[float64]int{0.5: 1, 2: 1, 9: 4, 128: 64} {
		m := burntest.Machine(2, 32, 2)
		m.Limits.CPUs = quota
		areas, err := plan(m, size.GiB)
		require.NoError(t, err)
		for _, a := range areas {
			assert.Len(t, a.cpus, cpusEach)
			assert.Equal(t, size.GiB/2/size.Bytes(cpusEach), a.share)
		}
	}
}
