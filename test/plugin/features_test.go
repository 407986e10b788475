package plugin

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

func TestFeaturesFindsTheNodeThatDiffersFromItsPeers(t *testing.T) {
	t.Parallel()
	type features = map[string]string
	machine := func(name, pool string, differences features) fixture {
		f := healthy(name)
		f.Labels["test"], f.Labels["karpenter.sh/nodepool"], f.Status.NodeInfo.KernelVersion = "features", pool, "6.8.0-52"
		declared := features{
			"platform.vendor": "dell", "platform.model": "xe9680", "platform.bios": "2.4.4", "cpu.vendor": "intel", "cpu.cores": "112",
			"cpu.turbo": "true", "memory.gib": "2048", "gpu.count": "8", "gpu.model": "H100", "gpu.driver-major": "570", "network.gbps": "200",
		}
		maps.Copy(declared, differences)
		maps.DeleteFunc(declared, func(_, value string) bool { return value == "" })
		f.probe("memory").Features = declared
		return f
	}
	add(t,
		machine("train-1", "train", nil),
		machine("train-2", "train", features{"platform.bios": "2.1.0", "cpu.turbo": ""}),
		machine("train-3", "train", features{"memory.gib": "1984"}),
		machine("train-4", "train", nil).with(func(f fixture) { f.Status.NodeInfo.KernelVersion = "6.8.0-49" }),
		machine("train-other-model", "train", features{"platform.model": "r760", "platform.bios": "1.0", "gpu.count": "", "gpu.model": ""}),
		machine("serve-1", "serve", features{"gpu.driver-major": "550"}),
		machine("serve-2", "serve", features{"gpu.driver-major": "560"}),
		withoutAgent("undeclared").with(func(f fixture) { f.Labels["test"] = "features" }),
	)
	golden(t, "features", viewer.succeeds(t, "features", "-l", "test=features"))
	assert.Contains(t, viewer.succeeds(t, "features", "-l", "test=features", "--pool-label", "kubernetes.io/hostname"), "No node differs")
}

// shortfalls returns the rows of the report's shortfalls, as "nodes: feature count<usual".
func shortfalls(t *testing.T, selector string) (rows []string) {
	t.Helper()
	var list []struct {
		Feature      string
		Count, Usual int
		Nodes        []string
	}
	require.NoError(t, json.Unmarshal([]byte(jsonField(t, viewer.succeeds(t, "features", "-l", selector, "-o", "json"), "shortfalls")), &list))
	for _, s := range list {
		rows = append(rows, fmt.Sprintf("%s: %s %d<%d", strings.Join(s.Nodes, ","), s.Feature, s.Count, s.Usual))
	}
	return rows
}

func TestFeaturesFindsTheNodeWithFewerPartsThanItsKind(t *testing.T) {
	t.Parallel()
	// No node has a pool, and all have one model. Rails of "old" are an older agent's, and "none" has no adapter.
	type machine struct{ gpus, gpuModel, rails, instanceType string }
	full, half := machine{"8", "h100", "8", ""}, machine{"4", "h100", "4", ""}
	seven := machine{"7", "h100", "8", ""}
	for name, tc := range map[string]struct {
		machines []machine
		want     []string
	}{
		"one-gpu":        {[]machine{seven, full, full}, []string{"0: gpu.count 7<8"}},
		"only-two-nodes": {[]machine{seven, full}, []string{"0: gpu.count 7<8"}},
		"most-nodes":     {[]machine{seven, seven, full}, []string{"0,1: gpu.count 7<8"}},
		"unnamed-gpus":   {[]machine{{"7", "", "8", ""}, full}, []string{"0: gpu.count 7<8"}},
		"two-sizes":      {[]machine{seven, {"3", "h100", "4", ""}, full, half, half}, []string{"0: gpu.count 7<8", "1: gpu.count 3<4"}},
		"half-the-gpus":  {[]machine{half, full, full, full}, []string{"0: gpu.count 4<8"}},
		"one-rail":       {[]machine{{"8", "h100", "7", ""}, full, half, half}, []string{"0: network.rdma-rails 7<8"}},
		"no-rails":       {[]machine{{"8", "h100", "none", ""}, full, full, full}, []string{"0: network.rdma-rails 0<8"}},
		"other-gpus":     {[]machine{{"3", "l40s", "1", ""}, half, half, half}, nil},
		"other-type":     {[]machine{{"4", "h100", "4", "small"}, full, full, full}, nil},
		"no-gpus":        {[]machine{{"", "", "none", ""}, full, full, full}, nil},
		"an-extra-card":  {[]machine{{"8", "h100", "9", ""}, full, full}, nil},
		"an-older-agent": {[]machine{{"8", "h100", "old", ""}, full, full, full}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			prefix := "fewer-" + name + "-"
			for i, m := range tc.machines {
				f := healthy(fmt.Sprint(prefix, i))
				f.Labels["test"], f.Labels[corev1.LabelInstanceTypeStable] = "fewer-"+name, m.instanceType
				gpu := nodeapi.Probe{Name: "gpu", Status: nodeapi.OK, Features: map[string]string{"gpu.count": m.gpus, "gpu.model": m.gpuModel}}
				rdma := nodeapi.Probe{Name: "infiniband", Status: nodeapi.OK}
				if m.rails == "none" {
					rdma.Status = nodeapi.Absent
				} else if m.rails != "old" {
					rdma.Features = map[string]string{"network.rdma-rails": m.rails}
				}
				f.summary.Probes = append(f.summary.Probes, gpu, rdma)
				add(t, f)
			}
			got := strings.Join(shortfalls(t, "test=fewer-"+name), "\n")
			assert.Equal(t, strings.Join(tc.want, "\n"), strings.ReplaceAll(got, prefix, ""))
		})
	}
}

func TestFeaturesFindsPartsThatWereNeverThereAndPartsThatAreLost(t *testing.T) {
	t.Parallel()
	start := func(name string, gpus, rails int) *lab.Agent {
		spec := hosts.AMD()
		spec.GPUs, spec.RDMAAdapters = gpus, rails
		const config = "damping: {failAfter: 0s}\nprobes: {gpu: {interval: 1s}, infiniband: {interval: 1s}}"
		return startAgent(t, lab.Node(name, map[string]string{"test": "parts"}), spec, config)
	}
	start("parts-all", 8, 8)
	start("parts-never", 7, 7)
	agent := start("parts-lost", 8, 8)

	require.NoError(t, agent.Host.Write("sys/class/infiniband/mlx5_3/ports/1/state", "1: DOWN\n"))
	require.NoError(t, agent.Host.Remove("sys/bus/pci/devices/0000:01:00.0"))
	node := awaitNode(t, "parts-lost", func(n *corev1.Node) bool {
		state := n.Annotations[nodeapi.StateAnnotation]
		return strings.Contains(state, "PortDown") && strings.Contains(state, "GPUMissing") && strings.Contains(state, "escalated")
	})
	assert.Equal(t, "8", node.Labels["declared.feature.node.kubernetes.io/network.rdma-rails"])
	golden(t, "features-fewer", viewer.succeeds(t, "features", "-l", "test=parts"))
}
