package plugin

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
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
