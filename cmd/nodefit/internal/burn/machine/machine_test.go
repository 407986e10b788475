package machine

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"k8s.io/utils/cpuset"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/size"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

type files = probetest.Files

func describeFiles(t *testing.T, f files, cpus ...int) Machine {
	return describe(probetest.New(t, f).Env().Host, cpuset.New(cpus...), cpuset.New(0))
}

func TestAHybridProcessor(t *testing.T) {
	const node = "sys/devices/system/node/"
	f := files{
		"sys/devices/cpu_core/cpus": "0-1\n", "sys/devices/cpu_atom/cpus": "2-3\n", cpuDir + "/online": "0-3\n",
		"proc/meminfo":  "MemAvailable:   2048 kB\n",
		node + "online": "0-1\n", node + "node0/cpulist": "0-3\n", node + "node1/cpulist": "\n",
		node + "node0/meminfo": "Node 0 MemTotal: 4096 kB\nNode 0 MemFree: 1024 kB\nNode 0 Inactive(file): 1024 kB\n",
	}
	for id, siblings := range []string{"0-1", "0-1", "2", "3"} {
		f["proc/cpuinfo"] += fmt.Sprintf("processor\t: %d\ncpu family\t: 6\nmodel\t\t: 151\nmodel name\t: Core \x1b i7\nflags\t\t: fpu\n\n", id)
		for name, text := range map[string]string{
			"topology/thread_siblings_list": siblings, "topology/physical_package_id": "0", "cpufreq/scaling_max_freq": "4900000",
			"cache/index0/level": "1", "cache/index0/size": "48K",
			"cache/index2/level": "2", "cache/index2/size": "1024K", "cache/index2/shared_cpu_list": siblings,
			"cache/index3/level": "3", "cache/index3/size": "8192K", "cache/index3/shared_cpu_list": "0-3",
		} {
			f[fmt.Sprintf("%s/cpu%d/%s", cpuDir, id, name)] = text + "\n"
		}
	}
	m := describeFiles(t, f, 0, 1, 2)

	assert.Equal(t, "Core i7 (family 6, model 151) P-core", m.CPUs[1].Kind())
	assert.Equal(t, "Core i7 (family 6, model 151) E-core", m.CPUs[2].Kind())
	assert.Equal(t, "socket 0", m.CPUs[2].Part().Location)
	assert.EqualValues(t, 4900000, m.CPUs[0].Clock.MaxKHz)
	assert.Equal(t, 2, CountCores(m.CPUs))
	assert.Equal(t, 10*size.MiB, CacheSize(m.CPUs))
	assert.False(t, m.Virtual)
	assert.True(t, m.Shared(), "cpu3 is not allowed")
	assert.Equal(t, 2*size.MiB, m.AvailableMemory)
	assert.Equal(t, []Node{{CPUs: m.CPUs, OnlineCPUs: 4, Allowed: true, Total: 4 * size.MiB, Free: 2 * size.MiB}, {ID: 1, CPUs: []CPU{}}}, m.Nodes)
}

func TestBigAndLittleCoresAreOfTwoKinds(t *testing.T) {
	m := describeFiles(t, files{
		"proc/cpuinfo": "processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd05\n\nprocessor\t: 1\nCPU implementer\t: 0x41\nCPU part\t: 0xd0b\n",
	}, 0, 1)
	assert.Equal(t, "arm64 (implementer 0x41, part 0xd05)", m.CPUs[0].Kind())
	assert.Equal(t, "arm64 (implementer 0x41, part 0xd0b)", m.CPUs[1].Kind())
	require.Len(t, m.Nodes, 1, "a kernel without NUMA")
	assert.Len(t, m.Nodes[0].CPUs, 2)
}

func TestVirtualMachinesAreKnown(t *testing.T) {
	dmi := func(vendor, product string) files {
		return files{"sys/class/dmi/id/sys_vendor": vendor, "sys/class/dmi/id/product_name": product}
	}
	assert.True(t, describeFiles(t, files{"proc/cpuinfo": "processor: 0\nflags: fpu hypervisor\n"}, 0).Virtual)
	assert.True(t, describeFiles(t, dmi("Amazon EC2", "c7g.large"), 0).Virtual)
	assert.False(t, describeFiles(t, dmi("Amazon EC2", "c7g.metal"), 0).Virtual)
	assert.False(t, describeFiles(t, dmi("Dell Inc.", "PowerEdge R760"), 0).Virtual)
}

func TestASocketForEachCPUNamesNoPart(t *testing.T) {
	f, ids := files{}, parseList("0-15").List()
	for _, id := range ids {
		f[fmt.Sprintf("%s/cpu%d/topology/physical_package_id", cpuDir, id)] = fmt.Sprint(id)
	}
	assert.Empty(t, describeFiles(t, f, ids...).CPUs[9].Socket)
}

func TestAListThatMakesNoSenseIsEmpty(t *testing.T) {
	for _, text := range []string{"0-99999999999", "3-1", "x"} {
		assert.True(t, parseList(text).IsEmpty(), text)
	}
}

func TestRunPinned(t *testing.T) {
	h, err := host.Live("/")
	require.NoError(t, err)
	m, err := Read(h)
	require.NoError(t, err)

	t.Run("each job has only its CPU", func(t *testing.T) {
		got := make([]cpuset.CPUSet, len(m.CPUs))
		require.NoError(t, RunPinned(t.Context(), m.CPUs, len(m.CPUs), func(i int) { got[i], _ = affinity() }))
		for i, cpu := range m.CPUs {
			assert.Equal(t, []int{cpu.ID}, got[i].List())
		}
		after, err := Read(h)
		require.NoError(t, err)
		assert.Equal(t, List(m.CPUs), List(after.CPUs))
	})
	t.Run("a CPU that is not there", func(t *testing.T) {
		assert.ErrorContains(t, RunPinned(t.Context(), []CPU{{ID: maxCPUs - 1}}, 1, func(int) { t.Error("it ran") }), "cannot run on cpu8191")
	})
	t.Run("a job that is moved", func(t *testing.T) {
		if len(m.CPUs) < 2 {
			t.Skip("it needs two CPUs")
		}
		all := unix.NewCPUSet(maxCPUs)
		for _, cpu := range m.CPUs {
			all.Set(cpu.ID)
		}
		assert.ErrorContains(t, RunPinned(t.Context(), m.CPUs[:1], 1, func(int) { _ = unix.SchedSetaffinityDynamic(0, all) }), "was moved off")
	})
	t.Run("nothing starts after an interrupt", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		assert.ErrorIs(t, RunPinned(ctx, m.CPUs, 1, func(int) { t.Error("it ran") }), context.Canceled)
	})
}

func TestWithoutNUMAActiveCacheIsNotFreeEither(t *testing.T) {
	m := describeFiles(t, files{"proc/meminfo": "MemFree: 1024 kB\nMemAvailable: 9000 kB\nInactive(file): 1024 kB\n"}, 0)
	assert.Equal(t, 2*size.MiB, m.Nodes[0].Free)
}
