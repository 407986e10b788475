package gpu

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/gpu/nvreport"
	"nodefit.io/nodefit/probes/internal/pci"
	"nodefit.io/nodefit/probes/probetest"
)

const (
	gpu0  = "0000:18:00.0"
	gpu1  = "0000:2a:00.0"
	uuid0 = "GPU-5c1f0e52-7d3a-4b6e-9a10-000000000000"
	pciAt = "sys/bus/pci/devices/"
)

func device(address string, vendor, class int, driver string) probetest.Files {
	files := probetest.Files{
		pciAt + address + "/vendor": fmt.Sprintf("0x%04x\n", vendor),
		pciAt + address + "/class":  fmt.Sprintf("0x%04x00\n", class),
	}
	if driver != "" {
		files[pciAt+address+"/driver"] = "-> ../../../bus/pci/drivers/" + driver
	}
	return files
}

// installed is NVIDIA's driver for two GPUs.
var installed = probetest.Files{
	"sys/module/nvidia/version": "570.211.01\n",
	"dev/nvidiactl":             "", "dev/nvidia0": "", "dev/nvidia1": "",
	"usr/lib64/libnvidia-ml.so.1":          "-> libnvidia-ml.so.570.211.01",
	"usr/lib64/libnvidia-ml.so.570.211.01": "",
}

var (
	twoGPUs  = device(gpu0, pci.VendorNVIDIA, pci.Class3D, "nvidia").With(device(gpu1, pci.VendorNVIDIA, pci.Class3D, "nvidia"))
	nvSwitch = device("0000:05:00.0", pci.VendorNVIDIA, classBridge, "nvidia-nvswitch")
)

// nvmlAnswer is NVML's answer for two healthy H100s, after change has been made to it.
func nvmlAnswer(t *testing.T, change func(*answer)) probetest.Files {
	a := answer{Report: nvreport.Report{CUDA: 12080}}
	for i, address := range []string{gpu0, gpu1} {
		a.GPUs = append(a.GPUs, nvreport.GPU{
			Address: address, UUID: fmt.Sprint(uuid0[:len(uuid0)-1], i), Name: "NVIDIA H100 80GB HBM3",
			MemoryBytes: 81559 << 20, ComputeCapability: 90, MIG: new(false), Recovery: new(nvreport.NoAction),
			ECC: &nvreport.ECC{}, Rows: &nvreport.Rows{}, Links: []bool{true, true, true, true},
		})
	}
	if change != nil {
		change(&a)
	}
	data, err := json.Marshal(map[string]answer{"value": a})
	require.NoError(t, err)
	return probetest.Files{"answers/gpu/nvml.json": string(data)}
}

func healthyNode(t *testing.T) *probetest.Node {
	return probetest.New(t, twoGPUs.With(installed, nvmlAnswer(t, nil)))
}

func newProbe(n *probetest.Node, changes ...func(*Config)) probes.Probe {
	var config Config
	config.SetDefaults()
	for _, change := range changes {
		change(&config)
	}
	return New(n.Env(), config)
}

func expecting(count int) func(*Config) { return func(c *Config) { c.Expect.Count = count } }
