// Package machine describes the CPUs and the memory that this process may use, and runs work on
// chosen CPUs.
package machine

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/utils/cpuset"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/limits"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/size"
	"nodefit.io/nodefit/internal/bounded"
	"nodefit.io/nodefit/probes/host"
)

// A Machine is what a test has to work with.
type Machine struct {
	// CPUs are those that the process may run on. There is at least one.
	CPUs []CPU
	// OnlineCPUs also counts those that it may not.
	OnlineCPUs int
	// Nodes are the NUMA nodes. There is at least one.
	Nodes []Node
	// AvailableMemory is what the whole machine can give without swapping.
	AvailableMemory size.Bytes
	// Virtual machines share their hardware with work that they cannot see.
	Virtual bool
	Limits  limits.Limits
}

// Shared reports whether work that a test cannot see may slow it down: that of other virtual
// machines, or on the CPUs that the process may not use.
func (m Machine) Shared() bool { return m.Virtual || len(m.CPUs) < m.OnlineCPUs }

// Read describes the machine as it is now.
func Read(h *host.Host) (Machine, error) {
	allowedCPUs, err := affinity()
	if err != nil {
		return Machine{}, err
	}
	m := describe(h, allowedCPUs, allowedNodes())
	m.Limits, err = limits.Read(h.Root())
	return m, err
}

// describe leaves empty what the host does not tell. An empty allowedNodes allows them all.
func describe(h *host.Host, allowedCPUs, allowedNodes cpuset.CPUSet) Machine {
	info := readCPUInfo(h)
	memory := readMeminfo(h, "/proc/meminfo")
	m := Machine{
		CPUs:            readCPUs(h, allowedCPUs, info),
		OnlineCPUs:      max(allowedCPUs.Size(), readList(h, cpuDir+"/online").Size()),
		AvailableMemory: memory["MemAvailable"],
		Virtual:         info.hypervisor || hasVirtualFirmware(h),
	}
	m.Nodes = readNodes(h, m.CPUs, allowedNodes)
	if len(m.Nodes) == 0 { // a kernel without NUMA
		m.Nodes = []Node{{CPUs: m.CPUs, OnlineCPUs: m.OnlineCPUs, Allowed: true, Total: memory["MemTotal"], Free: freeOf(memory)}}
	}
	return m
}

// hasVirtualFirmware is for arm64, whose CPUs have no flag for a hypervisor.
func hasVirtualFirmware(h *host.Host) bool {
	vendor, _ := h.Text("/sys/class/dmi/id/sys_vendor")
	product, _ := h.Text("/sys/class/dmi/id/product_name")
	if vendor == "" {
		return h.Exists("/sys/bus/virtio/devices/virtio0")
	}
	const signs = `(?i)qemu|kvm|xen|vmware|virtual|openstack|parallels|amazon ec2|compute engine|cloud`
	return regexp.MustCompile(signs).MatchString(vendor+" "+product) && !strings.Contains(product, ".metal")
}

// allowedNodes returns the NUMA nodes from which the process's cpuset lets it take memory.
func allowedNodes() cpuset.CPUSet {
	status, _ := bounded.ReadFile("/proc/self/status", 1<<20)
	_, rest, _ := strings.Cut(string(status), "\nMems_allowed_list:")
	list, _, _ := strings.Cut(rest, "\n")
	return parseList(strings.TrimSpace(list))
}

func readList(h *host.Host, name string) cpuset.CPUSet {
	text, _ := h.Text(name)
	return parseList(text)
}

// parseList reads a list such as "0-3,8". One that makes no sense is empty.
func parseList(text string) cpuset.CPUSet {
	for number := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '-' }) {
		if len(number) > len(fmt.Sprint(maxCPUs)) {
			return cpuset.New() // Parse would allocate for every number of a range
		}
	}
	list, _ := cpuset.Parse(text)
	return list
}
