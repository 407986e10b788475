package labels

import "strings"

// A Type says what a feature's values look like.
type Type string

const (
	Boolean Type = "boolean" // "true", or no label
	Integer Type = "integer" // a bare number, so that Gt and Lt work
	Text    Type = "text"    // lower case; "mixed" where devices differ
)

// A Term is one key of the vocabulary. Keys are a stable interface.
type Term struct {
	// Key may end in a placeholder such as "<driver>", and then stands for a family.
	Key     string
	Type    Type
	Meaning string
	// Source is where the host states the fact.
	Source string
}

// Vocabulary is every feature that a probe may declare.
var Vocabulary = []Term{
	{"cpu.vendor", Text, "Who designed the CPU: `intel`, `amd`, `arm`, `ampere`, `nvidia`…", "`/proc/cpuinfo`"},
	{"cpu.sockets", Integer, "CPU packages", "CPU topology in sysfs"},
	{"cpu.cores", Integer, "Physical cores in all sockets", "CPU topology in sysfs"},
	{"cpu.smt", Boolean, "Cores run more than one thread", "CPU topology in sysfs"},
	{"cpu.x86-level", Integer, "The x86-64 microarchitecture level, `1` to `4`", "`/proc/cpuinfo`"},
	{"cpu.avx2", Boolean, "AVX2 instructions", "`/proc/cpuinfo`"},
	{"cpu.avx512", Boolean, "AVX-512 Foundation instructions", "`/proc/cpuinfo`"},
	{"cpu.amx", Boolean, "AMX tile instructions", "`/proc/cpuinfo`"},
	{"cpu.sve", Boolean, "Arm's Scalable Vector Extension", "`/proc/cpuinfo`"},
	{"cpu.turbo", Boolean, "Cores may run above their base frequency", "cpufreq in sysfs"},
	{"cpu.governor", Text, "The first CPU's frequency governor, such as `performance`", "cpufreq in sysfs"},
	{"cpu.deepest-cstate", Text, "Its deepest idle state that is enabled, such as `c6`", "cpuidle in sysfs"},

	{"memory.gib", Integer, "Installed memory, rounded so that like machines agree", "SMBIOS, sysfs and `/proc/meminfo`"},
	{"memory.ecc", Boolean, "Memory corrects errors", "EDAC in sysfs"},
	{"memory.swap", Boolean, "Swap is on", "`/proc/meminfo`"},
	{"memory.hugepages-2mi", Integer, "Huge pages of 2 MiB in the pool", "`/sys/kernel/mm/hugepages`"},
	{"memory.hugepages-1gi", Integer, "Huge pages of 1 GiB in the pool", "`/sys/kernel/mm/hugepages`"},

	{"numa.nodes", Integer, "NUMA nodes that have CPUs", "`/sys/devices/system/node`"},
	{"numa.topology-policy", Text, "The kubelet's topology manager policy", "the kubelet's config file"},

	{"gpu.vendor", Text, "`nvidia`, `amd` or `intel`", "PCI"},
	{"gpu.model", Text, "The product's name", "the driver"},
	{"gpu.count", Integer, "Physical GPUs", "PCI"},
	{"gpu.memory-gib", Integer, "Memory of the smallest GPU, as sold: an 80 GB H100 says `80`", "the driver"},
	{"gpu.driver-major", Integer, "The driver's major version, such as `570`", "the driver"},
	{"gpu.cuda", Integer, "The newest CUDA that the driver runs: 12.8 is `1208`", "NVML"},
	{"gpu.compute-capability", Integer, "CUDA compute capability: 9.0 is `90`", "NVML"},
	{"gpu.mig", Boolean, "Multi-Instance GPU mode is on", "NVML"},
	{"gpu.nvlink", Boolean, "The GPUs have NVLink", "NVML"},

	{"network.gbps", Integer, "The fastest link or bond as built, in Gbit/s, rounded down", "`/sys/class/net`"},
	{"network.bond", Text, "The bonding mode, such as `802.3ad`", "`/sys/class/net`"},
	{"network.rdma", Boolean, "An InfiniBand, RoCE or other RDMA adapter", "`/sys/class/infiniband`"},
	{"network.rdma-rails", Integer, "RDMA [rails](probes/infiniband.md#rails): ports of the main model that are or have been active", "`/sys/class/infiniband`"},
	{"network.rdma-gbps", Integer, "The speeds of those rails added up, in Gbit/s, as they were when all were last active", "`/sys/class/infiniband`"},
	{"network.sriov", Boolean, "A network adapter offers SR-IOV functions", "`/sys/class/net`"},
	{"network.ptp", Boolean, "A network adapter has a PTP hardware clock", "`/sys/class/net`"},
	{"network.cni", Text, "The CNI plugin, such as `cilium`", "the CNI config folder"},
	{"network.firmware", Text, "Firmware version of the fastest network adapters", "ethtool"},

	{"storage.nvme-count", Integer, "Local NVMe drives; cloud volumes and fabrics do not count", "`/sys/class/nvme`"},
	{"storage.nvme-gib", Integer, "Their total capacity", "`/sys/class/nvme`"},
	{"storage.nvme-firmware", Text, "Their firmware version", "`/sys/class/nvme`"},
	{"storage.csi.<driver>", Boolean, "This CSI driver is registered", "the kubelet's plugins and the CSINode"},

	{"kernel.version", Integer, "Major and minor version: 6.12 is `6012`", "`/proc/sys/kernel/osrelease`"},
	{"os.id", Text, "The distribution, such as `ubuntu`", "`/etc/os-release`"},
	{"os.version", Text, "Its version, such as `24.04`", "`/etc/os-release`"},
	{"os.cgroup", Integer, "The cgroup version, `1` or `2`", "`/sys/fs/cgroup`"},

	{"platform.vendor", Text, "Who made the machine: `dell`, `hpe`, `amazon`…", "DMI or the device tree"},
	{"platform.model", Text, "Its product name or instance type", "DMI or the device tree"},
	{"platform.bios", Text, "Its firmware version", "DMI"},
	{"platform.virtual", Boolean, "The node is a virtual machine", "`/proc/cpuinfo` and DMI"},

	{"kubelet.<feature>", Boolean, "The kubelet declares this feature; in its own case, with `.` for `/`", "`node.status.declaredFeatures`"},
}

// Lookup returns the term that a feature's key is, or belongs to.
func Lookup(key string) (Term, bool) {
	for _, term := range Vocabulary {
		stem, _, family := strings.Cut(term.Key, "<")
		if key == term.Key || family && key != stem && strings.HasPrefix(key, stem) {
			return term, true
		}
	}
	return Term{}, false
}
