package config

import (
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/bmc"
	"nodefit.io/nodefit/probes/bond"
	"nodefit.io/nodefit/probes/clock"
	"nodefit.io/nodefit/probes/cni"
	"nodefit.io/nodefit/probes/cpu"
	"nodefit.io/nodefit/probes/csi"
	"nodefit.io/nodefit/probes/devices"
	"nodefit.io/nodefit/probes/disk"
	"nodefit.io/nodefit/probes/facts"
	"nodefit.io/nodefit/probes/filesystem"
	"nodefit.io/nodefit/probes/gpu"
	"nodefit.io/nodefit/probes/infiniband"
	"nodefit.io/nodefit/probes/kernel"
	"nodefit.io/nodefit/probes/kubeletcert"
	"nodefit.io/nodefit/probes/limits"
	"nodefit.io/nodefit/probes/memory"
	"nodefit.io/nodefit/probes/nic"
	"nodefit.io/nodefit/probes/numa"
	"nodefit.io/nodefit/probes/nvme"
	"nodefit.io/nodefit/probes/pcie"
	"nodefit.io/nodefit/probes/pods"
	"nodefit.io/nodefit/probes/services"
)

// Builtins returns every built-in probe, in the order in which reports list them.
func Builtins() []probes.Definition {
	return []probes.Definition{
		gpu.Definition,
		devices.Definition,
		infiniband.Definition,
		cni.Definition,
		bond.Definition,
		nic.Definition,
		csi.Definition,
		memory.Definition,
		nvme.Definition,
		disk.Definition,
		numa.Definition,
		cpu.Definition,
		pcie.Definition,
		bmc.Definition,
		kubeletcert.Definition,
		kernel.Definition,
		filesystem.Definition,
		limits.Definition,
		services.Definition,
		pods.Definition,
		clock.Definition,
		facts.Definition,
	}
}
