package facts

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/probetest"
)

type (
	files    = probetest.Files
	features = map[string]string
)

const (
	v2Flags = "fpu cx8 cmov mmx fxsr sse2 syscall lm pni ssse3 cx16 sse4_1 sse4_2 popcnt lahf_lm"
	v3Flags = v2Flags + " fma movbe xsave avx f16c abm bmi1 avx2 bmi2"
	v4Flags = v3Flags + " avx512f avx512dq avx512cd avx512bw avx512vl"
	arm     = "processor\t: 0\nFeatures\t: fp asimd sve sve2\nCPU implementer\t: 0x41\n"
)

func x86(vendor, flags string) files {
	return files{cpuinfoPath: fmt.Sprintf("processor\t: 0\nvendor_id\t: %s\nflags\t\t: %s\nvmx flags\t: ept\n\nprocessor\t: 1\nvendor_id\t: Unread\n", vendor, flags)}
}

func dmi(maker, model string) files {
	const dmiDir = "/sys/class/dmi/id"
	return files{dmiDir + "/sys_vendor": maker + "\n", dmiDir + "/product_name": model + "\n", dmiDir + "/bios_version": "1.0\n"}
}

// topology lays out CPUs from "socket siblings|core siblings", one for each CPU; "" is one that is offline.
func topology(present, online string, cpus ...string) files {
	f := files{cpuDir + "/present": present, cpuDir + "/online": online, cpuDir + "/smt/control": "on"}
	for i, cpu := range cpus {
		if socket, core, ok := strings.Cut(cpu, "|"); ok {
			f[topologyPath(i, "core_siblings_list")], f[topologyPath(i, "thread_siblings_list")] = socket, core
		}
	}
	return f
}

// withPrefixes keeps the features whose keys start with one of the prefixes.
func withPrefixes(all features, prefixes ...string) features {
	kept := features{}
	for key, value := range all {
		for _, prefix := range prefixes {
			if strings.HasPrefix(key, prefix) {
				kept[key] = value
			}
		}
	}
	return kept
}

func TestFacts(t *testing.T) {
	for name, tc := range map[string]struct {
		files files
		area  string
		want  features
	}{
		"an empty capture": {want: features{}},
		"Sapphire Rapids": {x86("GenuineIntel", v4Flags+" amx_tile"), "",
			features{"cpu.vendor": "intel", "cpu.x86-level": "4", "cpu.avx2": "true", "cpu.avx512": "true", "cpu.amx": "true"}},
		"a guest with one flag masked": {x86("AuthenticAMD", strings.Replace(v4Flags, "movbe", "hypervisor", 1)), "",
			features{"cpu.vendor": "amd", "cpu.x86-level": "2", "cpu.avx2": "true", "cpu.avx512": "true", "platform.virtual": "true"}},
		"Graviton": {files{cpuinfoPath: arm}.With(dmi("Amazon EC2", "c7g.large")), "",
			features{"cpu.vendor": "arm", "cpu.sve": "true", "platform.vendor": "amazon", "platform.model": "c7g.large", "platform.bios": "1.0", "platform.virtual": "true"}},
		"Graviton metal": {files{cpuinfoPath: arm}.With(dmi("Amazon EC2", "c7g.metal")), "platform.v", features{"platform.vendor": "amazon"}},
		"a board with a device tree": {files{cpuinfoPath: arm, deviceTreeDir + "/compatible": "raspberrypi,5-model-b\x00brcm,bcm2712\x00", deviceTreeDir + "/model": "Raspberry Pi 5\x00"},
			"platform.", features{"platform.vendor": "raspberrypi", "platform.model": "raspberry pi 5"}},
		"a legal form is no part of a name": {dmi("Super Micro Computer, Inc.", "To Be Filled By O.E.M."), "", features{"platform.vendor": "supermicro", "platform.bios": "1.0"}},

		"two sockets with SMT":  {topology("0-3", "0-3", "0,2|0,2", "1,3|1,3", "0,2|0,2", "1,3|1,3"), "", features{"cpu.sockets": "2", "cpu.cores": "2", "cpu.smt": "true"}},
		"large and small cores": {topology("0-3", "0-3", "0-3|0-1", "0-3|0-1", "0-3|2", "0-3|3"), "", features{"cpu.sockets": "1", "cpu.cores": "3", "cpu.smt": "true"}},
		"booted with nosmt":     {topology("0-3", "0-1", "0-1|0", "0-1|1"), "", features{"cpu.sockets": "1", "cpu.cores": "2"}},

		"tuned for latency": {files{
			firstCPU + "/cpufreq/scaling_governor": "performance", cpuDir + "/intel_pstate/no_turbo": "0",
			firstCPU + "/cpuidle/state2/name": "C1E-SKX", firstCPU + "/cpuidle/state2/disable": "0",
			firstCPU + "/cpuidle/state10/name": "C6-SKX", firstCPU + "/cpuidle/state10/disable": "1",
		}, "", features{"cpu.governor": "performance", "cpu.turbo": "true", "cpu.deepest-cstate": "C1E"}},
		"boost off": {files{firstCPU + "/": "", cpuDir + "/cpufreq/boost": "0"}, "", features{}},

		"RHEL": {files{"proc/sys/kernel/osrelease": "5.14.0-427.el9.x86_64\n", "usr/lib/os-release": "ID=\"rhel\"\nID_LIKE=fedora\nVERSION_ID='9.4'\n", "sys/fs/cgroup/cgroup.controllers": ""},
			"", features{"kernel.version": "5014", "os.id": "rhel", "os.version": "9.4", "os.cgroup": "2"}},
		"a rolling release on hybrid cgroups": {files{"proc/sys/kernel/osrelease": "7.0-rc1", "etc/os-release": "ID=arch\n", "sys/fs/cgroup/memory/": "", "sys/fs/cgroup/unified/cgroup.controllers": ""},
			"", features{"kernel.version": "7000", "os.id": "arch", "os.cgroup": "1"}},
	} {
		t.Run(name, func(t *testing.T) {
			node := probetest.New(t, tc.files)
			outcome := node.Check(New(node.Env(), Config{}))
			assert.Equal(t, tc.want, withPrefixes(outcome.Features, tc.area))
			assert.Empty(t, outcome.Findings)
		})
	}
}

func TestAPlaceholderIsNoName(t *testing.T) {
	for _, placeholder := range []string{"empty", "NULL", "--", "-", "....", "Default string"} {
		node := probetest.New(t, dmi(placeholder, placeholder))
		assert.Equal(t, features{"platform.bios": "1.0"}, node.Check(New(node.Env(), Config{})).Features, placeholder)
	}
}

func TestStaticFactsAreReadUntilThatWorksAndThenOnHotPlug(t *testing.T) {
	node := probetest.New(t, files{cpuinfoPath + "/": ""})
	p := New(node.Env(), Config{})
	assert.Contains(t, node.Check(p).Notes(), "SourceUnreadable processor")
	node.Remove(cpuinfoPath)
	node.Write(x86("GenuineIntel", v3Flags).With(topology("0", "0", "0|0")))
	assert.Equal(t, "1", node.Check(p).Features["cpu.cores"])

	node.Write(topology("0-1", "0-1", "0-1|0", "0-1|1"))
	assert.Equal(t, "1", node.Check(p).Features["cpu.cores"])
	p.(*probe).hotplugged.Store(true)
	assert.Equal(t, "2", node.Check(p).Features["cpu.cores"])
}

func TestALostCPUChangesNoLabelButASettingDoes(t *testing.T) {
	node := probetest.New(t, topology("0-3", "0-3", "0-3|0,2", "0-3|1,3", "0-3|0,2", "0-3|1,3"))
	want := node.Check(New(node.Env(), Config{})).Features
	node.Write(topology("0-3", "0,2", "0,2|0,2", "", "0,2|0,2"))
	assert.Equal(t, want, node.Check(New(node.Env(), Config{})).Features)

	node.Write(topology("0-3", "0-1", "0-1|0", "0-1|1").With(files{cpuDir + "/smt/control": "off"}))
	assert.Equal(t, features{"cpu.sockets": "1", "cpu.cores": "2"}, node.Check(New(node.Env(), Config{})).Features)
}

type cluster struct {
	probes.Cluster
	node probes.Node
	err  error
}

func (c *cluster) Node(context.Context) (probes.Node, error) { return c.node, c.err }

func TestTheKubeletsFeaturesAreMirrored(t *testing.T) {
	api := &cluster{node: probes.Node{DeclaredFeatures: []string{"InPlaceResize", "UserNamespaces/HostNetwork"}}}
	node := probetest.New(t, nil)
	node.Cluster = api
	p := New(node.Env(), Config{})
	want := features{"kubelet.InPlaceResize": "true", "kubelet.UserNamespaces.HostNetwork": "true"}
	require.Equal(t, want, node.Check(p).Features)
	*api = cluster{err: errors.New("connection refused")}
	assert.Equal(t, want, node.Check(p).Features)
	*api = cluster{} // an older kubelet
	assert.Empty(t, node.Check(p).Features)
}

// FuzzFacts puts the same text in every file that is parsed.
func FuzzFacts(f *testing.F) {
	for _, seed := range []string{arm, x86("a", v4Flags)[cpuinfoPath], "ID=a\nVERSION_ID=\"1\"", "6.12.1", "0", "0-3", "C_", "eth0", "-1"} {
		f.Add(seed)
	}
	host := topology("", "", "|", "|").With(dmi("", ""), adapter("eth0", 0), bond("", ""), files{
		cpuinfoPath: "", "etc/os-release": "", "proc/sys/kernel/osrelease": "", firstCPU + "/cpuidle/state0/name": "", firstCPU + "/cpuidle/state0/disable": "",
	})
	f.Fuzz(func(t *testing.T, text string) {
		filled := files{}
		for name := range host {
			filled[name] = strings.TrimLeft(text, "-> ")
		}
		node := probetest.New(t, filled)
		assert.Equal(t, probetest.OK, node.Check(New(node.Env(), Config{})).Status)
	})
}
