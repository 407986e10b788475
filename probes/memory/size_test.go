package memory

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/probetest"
)

// memoryOfSize is a host whose firmware gave the kernel present bytes, of which it manages some.
func memoryOfSize(present, managed float64) files {
	return files{
		meminfoPath: fmt.Sprintf("MemTotal: %d kB\nSwapTotal: 0 kB\nHardwareCorrupted: 0 kB\n", int(managed/4096)*4),
		zoneinfoPath: fmt.Sprintf("Node 0, zone   Normal\n  pages free     81\n        spanned  9\n        present  %d\n        managed  %d\n",
			int(present/4096), int(managed/4096)),
	}
}

func TestSizeIsTheOneSold(t *testing.T) {
	for want, s := range map[int]struct{ bytes, slack float64 }{
		1: {0.49 * gib, firmwareShare}, 24: {23.9996 * gib, firmwareShare}, 85: {84.999 * gib, firmwareShare},
		128: {126.1 * gib, firmwareShare}, 256: {255.66 * gib, firmwareShare}, 496: {495.6 * gib, firmwareShare},
		1536: {1534.2 * gib, firmwareShare}, 3008: {3007.4 * gib, firmwareShare},
		4: {3.7 * gib, kernelShare}, 64: {61.8 * gib, kernelShare}, 240: {235.7 * gib, kernelShare},
		384: {376.5 * gib, kernelShare}, 512: {503.5 * gib, kernelShare}, 2048: {2015.3 * gib, kernelShare},
	} {
		assert.Equal(t, want, size{bytes: s.bytes, slack: s.slack}.gib(), "%.2f GiB", s.bytes/gib)
	}
}

func TestLikeMachinesAgree(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, sold := range []int{16, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1152, 1536, 2048, 2304, 4096} {
		for range 200 {
			kept := random.Float64() * min(0.015*float64(sold), 0.98) // by the firmware
			assert.Equal(t, sold, size{bytes: (float64(sold) - kept) * gib, slack: firmwareShare}.gib())
		}
	}
}

func TestExpectedSize(t *testing.T) {
	for _, tc := range []struct {
		name  string
		files files
		want  []string
	}{
		{"as expected", memoryOfSize(511.6*gib, 503*gib), nil},
		{"with a large crash kernel", memoryOfSize(511.6*gib, 470*gib), nil},
		{"more", memoryOfSize(1023.6*gib, 1007*gib), nil},
		{"one DIMM of 32 gone", memoryOfSize(495.6*gib, 487*gib), []string{"MemoryBelowExpected memory"}},
		{"MemTotal alone", files{meminfoPath: "MemTotal: 527988292 kB"}, nil},
		{"MemTotal alone, short", files{meminfoPath: "MemTotal: 494958100 kB"}, []string{"MemoryBelowExpected memory"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			node := probetest.New(t, tc.files)
			assert.Equal(t, tc.want, node.Check(newProbe(node.Env(), 512)).Problems())
		})
	}
}

// modules is firmware that lists so many modules of one size.
func modules(count int, eachGiB uint32) files {
	fields := make([]byte, 0x28)
	fields[0], fields[1] = 17, byte(len(fields))
	binary.LittleEndian.PutUint16(fields[0x0c:], 0x7fff)
	binary.LittleEndian.PutUint32(fields[0x1c:], eachGiB<<10)
	return files{"sys/firmware/dmi/tables/DMI": strings.Repeat(string(fields)+"\x00\x00", count)}
}

func TestFirmwareMayKeepMemoryButNotAModule(t *testing.T) {
	present := func(sizeGiB float64) files { return memoryOfSize(sizeGiB*gib, 0.98*sizeGiB*gib) }
	for _, tc := range []struct {
		name       string
		files      files
		sold, want int
	}{
		{"an arm64 server", present(119.6).With(modules(8, 16)), 128, 128},
		{"the same by MemTotal", modules(8, 16).With(files{meminfoPath: "MemTotal: 122683392 kB"}), 128, 128},
		{"a virtual machine", present(14.9).With(modules(1, 16)), 16, 16},
		{"usual firmware", present(511.6).With(modules(32, 16)), 512, 512},
		{"a list that leaves modules out", present(511.6).With(modules(2, 16)), 512, 512},
		{"a module switched off and still listed", present(495.6).With(modules(32, 16)), 512, 496},
		{"a small one", present(119.8).With(modules(16, 8)), 128, 120},
		{"a module that is not listed", present(495.6).With(modules(31, 16)), 512, 496},
		{"half of a large module", present(991.6).With(modules(16, 64)), 1024, 992},
		{"half of the only module", present(7.9).With(modules(1, 16)), 16, 8},
	} {
		t.Run(tc.name, func(t *testing.T) {
			node := probetest.New(t, tc.files)
			out := node.Check(newProbe(node.Env(), tc.sold))
			assert.Equal(t, strconv.Itoa(tc.want), out.Features["memory.gib"])
			assert.Equal(t, tc.want < tc.sold, slices.Contains(out.Problems(), "MemoryBelowExpected memory"))
		})
	}
}

func TestMemoryThatTheNodeOnceHadIsNotTheFirmwares(t *testing.T) {
	node := probetest.New(t, memoryOfSize(127.7*gib, 125*gib).With(modules(8, 16)))
	assert.Equal(t, probetest.OK, node.Check(newProbe(node.Env(), 128)).Status)
	node.Write(memoryOfSize(119.7*gib, 117*gib))
	node.Reboot()
	assert.ElementsMatch(t, []string{"MemoryBelowExpected memory", "MemoryLost memory"}, node.Check(newProbe(node.Env(), 128)).Problems())
}

func TestASizeThatFailsToBeReadIsNotJudged(t *testing.T) {
	for name, broken := range map[string]files{
		"SMBIOS":        {"sys/firmware/dmi/tables/DMI/": ""},
		"a node's CPUs": {zoneinfoPath: "Node 1, zone  Movable\n present 1556480\n", "sys/devices/system/node/node1/cpulist/": ""},
	} {
		node := probetest.New(t, memoryOfSize(119.6*gib, 117*gib).With(broken))
		assert.Equal(t, probetest.Unknown, node.Check(newProbe(node.Env(), 128)).Status, name)
	}
}

func TestLostMemoryWarnsUntilItReturnsOrIsAcknowledged(t *testing.T) {
	whole, short := memoryOfSize(255.7*gib, 251*gib), memoryOfSize(239.7*gib, 235*gib)
	node := probetest.New(t, whole)
	bootWith := func(f files) probetest.Outcome {
		node.Write(f)
		node.Reboot()
		return node.Check(newProbe(node.Env(), 0))
	}
	assert.Equal(t, "256", bootWith(whole).Features["memory.gib"])
	ballooned := bootWith(memoryOfSize(255.6*gib, 180*gib))
	assert.Equal(t, probetest.OK, ballooned.Status)
	assert.Equal(t, "256", ballooned.Features["memory.gib"])

	assert.Equal(t, "240 GiB of memory, where there was 256 GiB", bootWith(short).Findings[0].Message)
	assert.Equal(t, []string{"MemoryLost memory"}, bootWith(short).Problems())
	assert.Equal(t, probetest.OK, bootWith(whole).Status)
	assert.Equal(t, probetest.Warn, bootWith(short).Status)
	node.Ack()
	assert.Equal(t, probetest.OK, bootWith(short).Status)
}

func TestPagesNotYetInitialisedCount(t *testing.T) {
	node := probetest.New(t, memoryOfSize(23.9996*gib, 10.8*gib).With(files{meminfoPath: "MemTotal: 24681188 kB"}))
	assert.Equal(t, "24", node.Check(newProbe(node.Env(), 0)).Features["memory.gib"])
}

func TestGPUMemoryIsNotTheNodes(t *testing.T) {
	node := probetest.New(t, files{
		meminfoPath:                    "MemTotal: 595591168 kB\n",
		"answers/memory/pagesize.json": `{"value": 65536}`,
		zoneinfoPath: "Node 0, zone   Normal\n present 7864320\n managed 7749632\n" +
			"Node 1, zone  Movable\n present 1556480\n managed 1556480\n",
		"sys/devices/system/node/node1/cpulist": "\n",
	})
	assert.Equal(t, "480", node.Check(newProbe(node.Env(), 0)).Features["memory.gib"])
}

func TestRetiredPagesAreOnlyNoted(t *testing.T) {
	node := probetest.New(t, files{meminfoPath: "MemTotal: 16101812 kB\nHardwareCorrupted:     8 kB\n"})
	out := node.Check(newProbe(node.Env(), 0))
	assert.Equal(t, probetest.OK, out.Status)
	assert.Contains(t, out.Notes(), "MemoryPagesRetired memory")
}

func FuzzSize(f *testing.F) {
	seed := memoryOfSize(8*gib, 7.7*gib)
	f.Add(seed[meminfoPath], seed[zoneinfoPath])
	f.Add("MemTotal: 1125899906842623 kB", "present 281474976710655\nmanaged 1")
	f.Fuzz(func(t *testing.T, meminfo, zoneinfo string) {
		// The newline keeps the text from being taken for a symlink.
		node := probetest.New(t, files{meminfoPath: "\n" + meminfo, zoneinfoPath: "\n" + zoneinfo})
		res, _ := newProbe(node.Env(), 0).Check(t.Context(), probes.Request{})
		assert.Regexp(t, `^\d*$`, res.Features["memory.gib"])
	})
}
