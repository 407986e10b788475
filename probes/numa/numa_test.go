package numa

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/cpus"
	"nodefit.io/nodefit/probes/probetest"
)

type files = probetest.Files

func numaNode(number int, cpus string, gib float64) files {
	dir := fmt.Sprint(nodeDir, "/node", number)
	return files{
		dir + "/cpulist": cpus + "\n",
		dir + "/meminfo": fmt.Sprintf("Node %d MemTotal:       %.0f kB\nNode %[1]d MemFree:        0 kB\n", number, gib*(1<<20)),
	}
}

func processors(present, online string) files {
	return files{cpus.Dir + "/present": present + "\n", cpus.Dir + "/online": online + "\n", cpus.Dir + "/offline": "64-255\n"}
}

func smt(control, active string) files {
	return files{cpus.Dir + "/smt/control": control + "\n", cpus.Dir + "/smt/active": active + "\n"}
}

const kubeletConfig = "var/lib/kubelet/config.yaml"

func kubeletWith(settings ...string) files {
	return files{kubeletConfig: "kind: KubeletConfiguration\n" + strings.Join(settings, "\n")}
}

var (
	twoSockets = processors("0-63", "0-63").With(smt("on", "1"), numaNode(0, "0-15,32-47", 124.9), numaNode(1, "16-31,48-63", 126))
	singleNode = "topologyManagerPolicy: single-numa-node"
)

// superchip has 34 nodes, of which two have CPUs.
func superchip() files {
	f := twoSockets.With(numaNode(2, "", 186))
	for i := 3; i < 34; i++ {
		f = f.With(numaNode(i, "", 0))
	}
	return f
}

func build(n *probetest.Node, expect expectation) probes.Probe {
	c := Config{Expect: expect}
	c.SetDefaults()
	return New(n.Env(), c)
}

func TestNormalLayouts(t *testing.T) {
	for name, layout := range map[string]files{
		"two sockets and empty slots": twoSockets.With(kubeletWith(singleNode)),
		"a kernel without NUMA":       processors("0-3", "0-3").With(kubeletWith(singleNode)),
		"SMT off":                     twoSockets.With(processors("0-63", "0-31"), smt("off", "0")),
		"SMT off on a hybrid CPU":     processors("0-19", "0,2,4,6,8,10,12-19").With(smt("forceoff", "0")),
		"siblings taken off by hand":  twoSockets.With(processors("0-63", "0-31"), smt("on", "0")),
		"four threads of eight":       processors("0-15", "0-3,8-11").With(smt("4", "1")),
		"a sparse CXL node":           twoSockets.With(numaNode(17, "", 512)),
		"a memoryless node":           twoSockets.With(numaNode(1, "16-31,48-63", 0)),
		"a fifth less memory":         twoSockets.With(numaNode(1, "16-31,48-63", 100)),
		"less memory for fewer CPUs":  processors("0-5", "0-5").With(numaNode(0, "0-3", 15.5), numaNode(1, "4-5", 7.6)),
		"many nodes and no policy":    superchip().With(kubeletWith()),
		"many nodes, allowed":         superchip().With(kubeletWith(singleNode, `topologyManagerPolicyOptions: {max-allowable-numa-nodes: "34"}`)),
		"best effort, memoryless":     twoSockets.With(numaNode(1, "16-31,48-63", 0), kubeletWith("topologyManagerPolicy: best-effort")),
	} {
		t.Run(name, func(t *testing.T) {
			n := probetest.New(t, layout)
			got := n.Check(build(n, expectation{}))
			assert.Equal(t, probetest.OK, got.Status, got.Err)
			assert.Empty(t, got.Findings)
		})
	}
}

func TestFaults(t *testing.T) {
	for name, tc := range map[string]struct {
		files   files
		expect  expectation
		status  nodeapi.Status
		problem string
		message string
	}{
		"a core offline": {
			files:  twoSockets.With(processors("0-63", "0-4,6-36,38-63")),
			status: probetest.Warn, problem: "CPUOffline cpus", message: "CPUs 5,37 are present but offline",
		},
		"half offline without SMT": {
			files:  twoSockets.With(processors("0-63", "0-31"), smt("notsupported", "0")),
			status: probetest.Warn, problem: "CPUOffline cpus", message: "CPUs 32-63",
		},
		"a core offline with SMT off": {
			files:  twoSockets.With(processors("0-63", "0-30"), smt("off", "0")),
			status: probetest.Warn, problem: "CPUOffline cpus", message: "33 CPUs are offline and 31 online",
		},
		"one DIMM of four lost, on the node that reserves less": {
			files:  twoSockets.With(numaNode(1, "16-31,48-63", 94.5)),
			status: probetest.Warn, problem: "MemoryImbalance node1", message: "node1 has 94.5 GiB of memory, and node0 has 124.9 GiB",
		},
		"an unreadable node hides no other": {
			files:  twoSockets.With(numaNode(1, "16-31,48-63", 62), files{nodeDir + "/node2/": ""}),
			expect: expectation{Nodes: 3},
			status: probetest.Warn, problem: "MemoryImbalance node1",
		},
		"fewer nodes than expected": {
			files: superchip(), expect: expectation{Nodes: 4, CPUs: 64},
			status: probetest.Fail, problem: "UnexpectedLayout nodes", message: "2 NUMA nodes have CPUs, and 4 are expected",
		},
		"more CPUs than expected": {
			files: twoSockets, expect: expectation{Nodes: 2, CPUs: 32},
			status: probetest.Fail, problem: "UnexpectedLayout cpus", message: "64 CPUs are online, and 32 are expected",
		},
		"too many nodes for the kubelet": {
			files:  superchip().With(kubeletWith("topologyManagerPolicy: best-effort")),
			status: probetest.Warn, problem: "TopologyPolicyUnmet nodes", message: "on 34 NUMA nodes",
		},
		"no local memory to align with": {
			files:  twoSockets.With(numaNode(1, "16-31,48-63", 0), kubeletWith(singleNode)),
			status: probetest.Warn, problem: "TopologyPolicyUnmet node1",
		},
		"the same CPUs in two nodes": {
			files:  twoSockets.With(numaNode(1, "0-15,32-47", 126), kubeletWith(singleNode)),
			status: probetest.Warn, problem: "TopologyPolicyUnmet cpus",
		},
		"memory reserved on a node that is not there": {
			files:  twoSockets.With(kubeletWith("memoryManagerPolicy: Static", "reservedMemory: [{numaNode: 0}, {numaNode: 2}]")),
			status: probetest.Warn, problem: "TopologyPolicyUnmet node2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := probetest.New(t, tc.files)
			got := n.Check(build(n, tc.expect))
			assert.Equal(t, tc.status, got.Status)
			require.Equal(t, []string{tc.problem}, got.Problems())
			assert.Contains(t, got.Findings[0].Message, tc.message)
		})
	}
}

func TestWhatCannotBeReadIsNotHealthy(t *testing.T) {
	for _, file := range []string{cpus.Dir + "/online", nodeDir + "/node1/cpulist", nodeDir + "/node1/meminfo"} {
		n := probetest.New(t, twoSockets.With(files{file: "?"}))
		got := n.Check(build(n, expectation{Nodes: 2, CPUs: 64}))
		assert.Equal(t, probetest.Unknown, got.Status, file)
		assert.ErrorContains(t, got.Err, file)
	}
}

func TestACaptureWithoutCPUsIsAbsentUnlessSomeAreExpected(t *testing.T) {
	n := probetest.New(t, nil)
	assert.Equal(t, probetest.Absent, n.Check(build(n, expectation{})).Status)
	assert.Equal(t, probetest.Unknown, n.Check(build(n, expectation{Nodes: 2})).Status)
}

func TestFeaturesOutlastFaults(t *testing.T) {
	healthy := twoSockets.With(numaNode(2, "", 512), kubeletWith(singleNode))
	n := probetest.New(t, healthy)
	p := build(n, expectation{})
	for _, fault := range []files{
		nil,
		processors("0-63", "0-15,32-47").With(numaNode(1, "", 126)),
		{nodeDir + "/node1/cpulist": "?"},
		{kubeletConfig: ""},
		{kubeletConfig: "{"},
	} {
		n.Write(healthy.With(fault))
		assert.Equal(t, map[string]string{"numa.nodes": "2", "numa.topology-policy": "single-numa-node"}, n.Check(p).Features, fault)
	}
	n.Write(kubeletWith())
	assert.Equal(t, "none", n.Check(p).Features["numa.topology-policy"])
}

func TestReadings(t *testing.T) {
	n := probetest.New(t, twoSockets.With(processors("0-63", "0-62")))
	got := n.Check(build(n, expectation{}))
	for series, want := range map[string]float64{
		"numa_online_cpus":         63,
		"numa_offline_cpus":        1,
		"numa_node_cpus 0":         32,
		"numa_node_memory_bytes 1": 126 << 30,
	} {
		words := strings.Fields(series)
		value, ok := got.Reading(words[0], words[1:]...)
		assert.True(t, ok, series)
		assert.Equal(t, want, value, series)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	assert.EqualError(t, (&Config{Expect: expectation{Nodes: -1}}).Validate(), "expect.nodes: must not be negative")
	assert.EqualError(t, (&Config{Expect: expectation{CPUs: -1}}).Validate(), "expect.cpus: must not be negative")
	assert.EqualError(t, (&Config{ImbalancePercent: 100}).Validate(), "imbalancePercent: must be from 5 to 99")
}

func FuzzParseMemTotal(f *testing.F) {
	for _, seed := range []string{"\nNode 0 MemTotal:  514388 kB\nNode 0 MemFree: 1 kB\n", "Node 1 MemTotal: kB", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if kib, ok := parseMemTotal(text); ok {
			require.Contains(t, text, strconv.FormatUint(kib, 10))
		}
	})
}

func BenchmarkCheck34Nodes(b *testing.B) {
	n := probetest.New(b, superchip().With(kubeletWith(singleNode)))
	p := build(n, expectation{})
	b.ReportAllocs()
	for b.Loop() {
		_, err := p.Check(b.Context(), probes.Request{})
		require.NoError(b, err)
	}
}
