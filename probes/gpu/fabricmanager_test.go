package gpu

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

func TestAFabricManagerThatStops(t *testing.T) {
	running := func(is bool) probetest.Files {
		return probetest.Files{"answers/gpu/fabricmanager.json": fmt.Sprintf(`{"value": %t}`, is)}
	}
	for capability, want := range map[int]string{80: "FabricNotReady fabricmanager", 90: "FabricDegraded fabricmanager"} {
		n := probetest.New(t, twoGPUs.With(installed, running(false), nvmlAnswer(t, func(a *answer) {
			a.GPUs[0].ComputeCapability, a.GPUs[1].ComputeCapability = capability, capability
		})))
		assert.Empty(t, n.Check(newProbe(n)).Problems(), "no NVSwitch")
		n.Write(nvSwitch)
		assert.Equal(t, []string{"FabricDegraded fabricmanager"}, n.Check(newProbe(n)).Problems(), "never seen")
		n.Write(running(true))
		assert.Empty(t, n.Check(newProbe(n)).Problems())
		n.Write(running(false))
		assert.Equal(t, []string{want}, n.Check(newProbe(n)).Problems())
		n.Reboot()
		assert.Empty(t, n.Check(newProbe(n)).Problems(), "it may be about to start")
		n.Advance(10 * time.Minute)
		assert.Equal(t, []string{want}, n.Check(newProbe(n)).Problems())
	}
}

func TestFabricManagerIsFoundByItsProcess(t *testing.T) {
	n := probetest.New(t, probetest.Files{"proc/1/stat": "1 (nodefit) S 0"})
	h, err := host.Live(n.Dir)
	require.NoError(t, err)
	var f managerFinder
	require.Error(t, f.find(h).err, "a container's own /proc")

	n.Write(probetest.Files{"proc/2/stat": "2 (kthreadd) S 0"})
	assert.Equal(t, manager{}, f.find(h))
	n.Write(probetest.Files{"proc/811/stat": "811 (nv-fabricmanage) S 1"})
	assert.Equal(t, manager{running: true}, f.find(h))
	n.Write(probetest.Files{"proc/811/stat": "811 (nv-fabricmanage) Z 1"})
	assert.Equal(t, manager{}, f.find(h), "a zombie")
	n.Write(probetest.Files{"proc/944/stat": "944 (nv-fabricmanage) S 1"})
	assert.Equal(t, manager{running: true}, f.find(h))
}
