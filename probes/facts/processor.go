package facts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

const cpuinfoPath = "/proc/cpuinfo"

// cpuVendors names x86 vendor ids and Arm implementer codes. Others are published as they are.
var cpuVendors = map[string]string{
	"GenuineIntel": "intel",
	"AuthenticAMD": "amd",
	"HygonGenuine": "hygon",
	"CentaurHauls": "zhaoxin",
	"Shanghai":     "zhaoxin",
	"0x41":         "arm",
	"0x42":         "broadcom",
	"0x43":         "cavium",
	"0x46":         "fujitsu",
	"0x48":         "hisilicon",
	"0x4e":         "nvidia",
	"0x50":         "ampere", // eMAG still has Applied Micro's code
	"0x51":         "qualcomm",
	"0x61":         "apple",
	"0x6d":         "microsoft",
	"0x70":         "phytium",
	"0xc0":         "ampere",
}

// x86Levels lists what each level of the x86-64 psABI adds, by the kernel's names for the flags.
var x86Levels = [][]string{
	{"lm", "cmov", "cx8", "fpu", "fxsr", "mmx", "syscall", "sse2"},
	{"cx16", "lahf_lm", "popcnt", "pni", "sse4_1", "sse4_2", "ssse3"},
	{"avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe", "xsave"},
	{"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"},
}

// A processor is the first entry of /proc/cpuinfo. One entry is enough, because the kernel lists
// only the instructions that every CPU has. The whole file has 1.5 kB for each CPU.
type processor struct {
	vendor string
	x86    bool
	flags  []string
}

func readProcessor(h *host.Host) (p processor, err error) {
	err = h.Scan(cpuinfoPath, func(line string) bool {
		key, value, _ := strings.Cut(line, ":")
		switch key = strings.TrimSpace(key); key {
		case "vendor_id", "CPU implementer":
			p.vendor = strings.TrimSpace(value)
		case "flags", "Features":
			p.flags, p.x86 = strings.Fields(value), key == "flags"
		}
		return line != ""
	})
	if err == nil && (p.vendor == "" || len(p.flags) == 0) {
		err = fmt.Errorf("%s describes neither an x86 nor an Arm processor", cpuinfoPath)
	}
	return p, err
}

func (p processor) has(flags ...string) bool {
	return !slices.ContainsFunc(flags, func(flag string) bool { return !slices.Contains(p.flags, flag) })
}

func (p processor) x86Level() (level int) {
	for level < len(x86Levels) && p.has(x86Levels[level]...) {
		level++
	}
	return level
}

func declareProcessor(res *probes.Result, h *host.Host) error {
	p, err := readProcessor(h)
	if err != nil {
		return err
	}
	res.Declare("cpu.vendor", cmp.Or(cpuVendors[p.vendor], p.vendor))
	res.DeclareInt("cpu.x86-level", p.x86Level())
	res.DeclareBool("cpu.avx2", p.has("avx2"))
	res.DeclareBool("cpu.avx512", p.has("avx512f"))
	res.DeclareBool("cpu.amx", p.has("amx_tile"))
	res.DeclareBool("cpu.sve", p.has("sve"))
	return nil
}
