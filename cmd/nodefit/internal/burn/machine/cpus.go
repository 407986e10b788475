package machine

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/utils/cpuset"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/size"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

const cpuDir = "/sys/devices/system/cpu"

// A CPU is one hardware thread.
type CPU struct {
	ID int
	// Core is the lowest ID among the threads of its core.
	Core int
	// Socket is a number, or empty if it is not known.
	Socket string
	Model  string
	// Type tells the kinds of core in a hybrid x86 processor apart. On arm64 Model does.
	Type string
	// Clock holds what makes two sound cores of one type run at different speeds.
	Clock  Clock
	Caches []Cache
}

// A Clock is how fast a CPU is built and set to run. What is not known is zero.
type Clock struct {
	Governor        string
	BaseKHz, MaxKHz uint64
	// Capacity is the scheduler's measure of the CPU's speed, up to 1024.
	Capacity uint64
}

// A Cache is a cache of level 2 or above.
type Cache struct {
	// Name is the same for all the CPUs that share it.
	Name string
	Size size.Bytes
}

// Name is the kernel's name for the CPU.
func (c CPU) Name() string { return fmt.Sprint("cpu", c.ID) }

// Kind is the same for two CPUs of the same design.
func (c CPU) Kind() string { return strings.TrimSpace(cmp.Or(c.Model, "unknown CPU") + " " + c.Type) }

// Part is the processor that the CPU is in.
func (c CPU) Part() nodeapi.Part {
	part := nodeapi.Part{Kind: probes.PartCPU, Model: c.Model}
	if c.Socket != "" {
		part.Location = "socket " + c.Socket
	}
	return part
}

// List writes CPUs as the kernel does, as in "0-3,8".
func List(cpus []CPU) string {
	ids := make([]int, len(cpus))
	for i, c := range cpus {
		ids[i] = c.ID
	}
	return cpuset.New(ids...).String()
}

// CountCores counts the cores that some CPUs are on.
func CountCores(cpus []CPU) int {
	cores := map[int]bool{}
	for _, c := range cpus {
		cores[c.Core] = true
	}
	return len(cores)
}

// CacheSize adds up the caches that some CPUs can use. It is zero if they are not known.
func CacheSize(cpus []CPU) (total size.Bytes) {
	counted := map[string]bool{}
	for _, c := range cpus {
		for _, cache := range c.Caches {
			if !counted[cache.Name] {
				counted[cache.Name] = true
				total += cache.Size
			}
		}
	}
	return total
}

func readCPUs(h *host.Host, ids cpuset.CPUSet, info cpuInfo) (cpus []CPU) {
	types := map[string]cpuset.CPUSet{
		"P-core":           readList(h, "/sys/devices/cpu_core/cpus"),
		"E-core":           readList(h, "/sys/devices/cpu_atom/cpus"),
		"low-power E-core": readList(h, "/sys/devices/cpu_lowpower/cpus"),
	}
	sockets := map[string]bool{}
	for _, id := range ids.List() {
		dir := fmt.Sprintf("%s/cpu%d/", cpuDir, id)
		c := CPU{ID: id, Core: id, Model: info.models[id], Clock: readClock(h, dir), Caches: readCaches(h, dir+"cache/")}
		if siblings := readList(h, dir+"topology/thread_siblings_list"); siblings.Contains(id) {
			c.Core = siblings.List()[0]
		}
		if socket, err := h.Uint(dir + "topology/physical_package_id"); err == nil {
			c.Socket = fmt.Sprint(socket)
		}
		for name, members := range types {
			if members.Contains(id) {
				c.Type = name
			}
		}
		sockets[c.Socket] = true
		cpus = append(cpus, c)
	}
	// Some hypervisors give each CPU a socket of its own, which names no part.
	const mostRealSockets = 8
	if len(sockets) > mostRealSockets {
		for i := range cpus {
			cpus[i].Socket = ""
		}
	}
	return cpus
}

func readClock(h *host.Host, dir string) (c Clock) {
	c.Governor, _ = h.Text(dir + "cpufreq/scaling_governor")
	c.BaseKHz, _ = h.Uint(dir + "cpufreq/base_frequency")
	c.MaxKHz, _ = h.Uint(dir + "cpufreq/scaling_max_freq")
	c.Capacity, _ = h.Uint(dir + "cpu_capacity")
	return c
}

func readCaches(h *host.Host, dir string) (caches []Cache) {
	indexes, _ := h.Numbered(dir, "index")
	for _, index := range indexes {
		if level, _ := h.Uint(dir + index + "/level"); level >= 2 {
			sharers, _ := h.Text(dir + index + "/shared_cpu_list")
			text, _ := h.Text(dir + index + "/size")
			kib, _ := strconv.ParseUint(strings.TrimSuffix(text, "K"), 10, 32)
			caches = append(caches, Cache{Name: index + " of " + sharers, Size: size.Bytes(kib) * size.KiB})
		}
	}
	return caches
}
