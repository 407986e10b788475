package machine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/cpuset"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/size"
	"nodefit.io/nodefit/probes/host"
)

// A Node is a NUMA node. It may have no CPUs, or no memory.
type Node struct {
	ID int
	// CPUs are those that the process may run on. OnlineCPUs also counts the others.
	CPUs       []CPU
	OnlineCPUs int
	// Allowed says that the process may take the node's memory.
	Allowed bool
	// Free includes idle page cache.
	Total, Free size.Bytes
}

// Name is the kernel's name for the node.
func (n Node) Name() string { return fmt.Sprint("node", n.ID) }

func readNodes(h *host.Host, cpus []CPU, allowed cpuset.CPUSet) (nodes []Node) {
	const dir = "/sys/devices/system/node/"
	for _, id := range readList(h, dir+"online").List() {
		n := Node{ID: id, Allowed: allowed.IsEmpty() || allowed.Contains(id)}
		own := readList(h, dir+n.Name()+"/cpulist")
		n.CPUs = slices.DeleteFunc(slices.Clone(cpus), func(c CPU) bool { return !own.Contains(c.ID) })
		n.OnlineCPUs = own.Size()
		memory := readMeminfo(h, dir+n.Name()+"/meminfo")
		n.Total, n.Free = memory["MemTotal"], freeOf(memory)
		nodes = append(nodes, n)
	}
	return nodes
}

// freeOf leaves out the active page cache, which the kubelet counts as used when it decides to evict pods.
func freeOf(meminfo map[string]size.Bytes) size.Bytes {
	return meminfo["MemFree"] + meminfo["Inactive(file)"]
}

// readMeminfo reads lines that end like "MemFree: 1024 kB".
func readMeminfo(h *host.Host, name string) map[string]size.Bytes {
	sizes := map[string]size.Bytes{}
	text, _ := h.Text(name)
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if n := len(fields); n >= 3 && fields[n-1] == "kB" {
			if kib, err := strconv.ParseUint(fields[n-2], 10, 48); err == nil {
				sizes[strings.TrimSuffix(fields[n-3], ":")] = size.Bytes(kib) * size.KiB
			}
		}
	}
	return sizes
}
