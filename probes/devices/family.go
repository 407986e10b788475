package devices

import (
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/lazy"
	"nodefit.io/nodefit/probes/internal/pci"
)

// A family is the devices of one kind, under whatever names they are offered. MIG, time-slicing
// and a move to DRA all change the names, so only a whole family can be said to have gone.
type family string

const (
	nvidiaGPUs  family = "NVIDIA GPUs"
	amdGPUs     family = "AMD GPUs"
	intelGPUs   family = "Intel GPUs"
	rdmaDevices family = "RDMA devices"
)

// gpuVendors is by PCI vendor.
var gpuVendors = map[uint16]family{pci.VendorNVIDIA: nvidiaGPUs, pci.VendorAMD: amdGPUs, pci.VendorIntel: intelGPUs}

var (
	// Operators choose these names themselves. The "roce" in "processor" does not count.
	rdmaName = lazy.Regexp(`(?i)rdma|(^|[^p])roce|infiniband|mlnx|mellanox|/efa$|[/_-]ib([0-9_-]|$)`)
	// The third kind of NVIDIA's name is that of a GPU or vGPU for a virtual machine.
	nvidiaName = lazy.Regexp(`^nvidia\.com/(p?gpu|mig-|[A-Z])`)
	// AMD's partitions are named as in amd.com/cpx_nps4.
	amdName = lazy.Regexp(`^amd\.com/(gpu|[a-z]px_nps)`)
)

// familyOfResource returns "" for a resource that is neither a GPU nor an RDMA device.
func familyOfResource(name string) family {
	switch {
	case nvidiaName().MatchString(name):
		return nvidiaGPUs
	case amdName().MatchString(name):
		return amdGPUs
	case name == "gpu.intel.com/i915", name == "gpu.intel.com/xe":
		return intelGPUs
	case rdmaName().MatchString(name):
		return rdmaDevices
	}
	return ""
}

// familyOfDriver does the same for a DRA driver. It leaves out those for network adapters, which
// stop listing an adapter while a pod has it.
func familyOfDriver(name string) family {
	switch name {
	case "gpu.nvidia.com":
		return nvidiaGPUs
	case "gpu.amd.com":
		return amdGPUs
	case "gpu.intel.com":
		return intelGPUs
	}
	return ""
}

func (f family) part() probes.Part {
	if f == rdmaDevices {
		return probes.Part{Kind: probes.PartNIC}
	}
	return probes.Part{Kind: probes.PartGPU}
}

// subject is the family in one word, such as "nvidia".
func (f family) subject() string {
	word, _, _ := strings.Cut(string(f), " ")
	return strings.ToLower(word)
}
