package memory

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

type files = probetest.Files

func newProbe(env probes.Env, expectGiB int) probes.Probe {
	var config Config
	config.SetDefaults()
	config.Expect.GiB = expectGiB
	return New(env, config)
}

// edacController lays out files under the EDAC folder.
func edacController(entries files) files {
	all := files{}
	for name, content := range entries {
		all[edacDir+"/"+name] = content + "\n"
	}
	return all
}

// twoDIMMs is a controller that shows its counts in both the dimm and the csrow view.
func twoDIMMs(corrected, uncorrected int) files {
	ce, ue := fmt.Sprint(corrected), fmt.Sprint(uncorrected)
	return edacController(files{
		"mc0/ce_count": ce, "mc0/ue_count": ue, "mc0/ce_noinfo_count": "0", "mc0/ue_noinfo_count": "0",
		"mc0/dimm0/dimm_label": "DIMM_A1", "mc0/dimm0/dimm_ce_count": ce, "mc0/dimm0/dimm_ue_count": ue,
		"mc0/dimm1/dimm_label": "DIMM_B1", "mc0/dimm1/dimm_ce_count": "0", "mc0/dimm1/dimm_ue_count": "0",
		"mc0/csrow0/ce_count": ce, "mc0/csrow0/ue_count": ue, "mc0/csrow0/ch0_ce_count": ce, "mc0/csrow0/ch0_dimm_label": "DIMM_A1",
	})
}

func TestEDACLayouts(t *testing.T) {
	for _, tc := range []struct {
		name  string
		files files
		want  []string
	}{
		{"clean", twoDIMMs(0, 0), nil},
		{"two views of nine errors are not eighteen", twoDIMMs(9, 0), nil},
		{"many corrected", twoDIMMs(400, 0), []string{"CorrectedMemoryErrors DIMM_A1"}},
		{"one uncorrected", twoDIMMs(0, 1), []string{"UncorrectedMemoryError DIMM_A1"}},
		{"one file and no label", edacController(files{"mc0/dimm0/dimm_ce_count": "400"}), []string{"CorrectedMemoryErrors mc0/dimm0"}},
		{"ranks that share a label", edacController(files{
			"mc1/ce_count": "16", "mc1/rank0/dimm_label": "A2", "mc1/rank0/dimm_ce_count": "8",
			"mc1/rank1/dimm_label": "A2", "mc1/rank1/dimm_ce_count": "8",
		}), []string{"CorrectedMemoryErrors A2"}},
		{"ranks without counts", edacController(files{
			"mc0/ce_count": "90", "mc0/rank0/dimm_label": "A2",
			"mc0/csrow0/ce_count": "90", "mc0/csrow0/ch1_ce_count": "90", "mc0/csrow0/ch1_dimm_label": "A2",
		}), []string{"CorrectedMemoryErrors A2"}},
		{"uncorrected on a row", edacController(files{"mc3/ue_count": "1", "mc3/csrow2/ue_count": "1", "mc3/csrow2/ch0_ce_count": "0"}),
			[]string{"UncorrectedMemoryError mc3/csrow2"}},
		{"total rises with every DIMM at zero", twoDIMMs(0, 0).With(edacController(files{"mc0/ue_count": "2"})), []string{"UncorrectedMemoryError mc0"}},
		{"untraced errors are in the total already", twoDIMMs(0, 0).With(edacController(files{"mc0/ce_count": "7", "mc0/ce_noinfo_count": "7"})), nil},
		{"fifty in a year", twoDIMMs(50, 0).With(files{"proc/uptime": "31536000 0"}), nil},
		{"fifty since a reset an hour ago", twoDIMMs(50, 0).With(files{"proc/uptime": "31536000 0"}, edacController(files{"mc0/seconds_since_reset": "3600"})),
			[]string{"CorrectedMemoryErrors DIMM_A1"}},
		{"ranks whose sum would wrap", edacController(files{
			"mc0/rank0/dimm_label": "DIMM_A1", "mc0/rank0/dimm_ue_count": "9223372036854775808",
			"mc0/rank1/dimm_label": "DIMM_A1", "mc0/rank1/dimm_ue_count": "9223372036854775808",
		}), []string{"UncorrectedMemoryError DIMM_A1"}},
		{"an unreadable controller hides no other", twoDIMMs(0, 1).With(edacController(files{"mc1/ce_count": "junk"})), []string{"UncorrectedMemoryError DIMM_A1"}},
		{"nor does an unreadable count hide the rest", twoDIMMs(0, 1).With(edacController(files{"mc0/dimm1/dimm_ce_count": ""})), []string{"UncorrectedMemoryError DIMM_A1"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			node := probetest.New(t, tc.files)
			out := node.Check(newProbe(node.Env(), 0))
			require.Equal(t, strings.Contains(tc.name, "unreadable"), out.Err != nil, out.Err)
			assert.Equal(t, tc.want, out.Problems())
		})
	}
}

func TestErrorsInBothLogAndCountersCountOnce(t *testing.T) {
	node := probetest.New(t, twoDIMMs(0, 0))
	probe := newProbe(node.Env(), 0)
	node.Check(probe)
	line := "EDAC MC0: 6 CE memory read error on DIMM_A1 (channel:0 slot:0 page:0x2f offset:0x0 grain:32 syndrome:0x0)"
	node.Log(line)
	node.Write(twoDIMMs(6, 0))
	out := node.Check(probe)
	assert.Empty(t, out.Problems())
	count, _ := out.Reading("memory_corrected_errors_total", "mc0", "DIMM_A1")
	assert.Equal(t, 6.0, count)

	node.Log(line)
	node.Write(twoDIMMs(12, 0))
	assert.Equal(t, []string{"CorrectedMemoryErrors DIMM_A1"}, node.Check(probe).Problems())
	node.Advance(25 * time.Hour)
	assert.Equal(t, probetest.OK, node.Check(probe).Status)
}

func TestUncorrectedErrorOutlastsAResetButNotAnAckOrReboot(t *testing.T) {
	node := probetest.New(t, twoDIMMs(0, 2))
	probe := newProbe(node.Env(), 0)
	assert.Equal(t, probetest.Fail, node.Check(probe).Status)
	node.Write(twoDIMMs(0, 0))
	assert.Equal(t, probetest.Fail, node.Check(probe).Status)
	node.Ack()
	assert.Equal(t, probetest.OK, node.Check(probe).Status)
	node.Write(twoDIMMs(0, 1))
	assert.Equal(t, probetest.Fail, node.Check(probe).Status, "a new error, though below the old count")
	node.Write(twoDIMMs(0, 0))
	node.Reboot()
	assert.Equal(t, probetest.OK, node.Check(newProbe(node.Env(), 0)).Status)
}

func TestAFailedReadIsNotAReset(t *testing.T) {
	for _, file := range []string{"mc0/ue_count", "mc0/dimm0/dimm_ue_count", "mc0/dimm0/dimm_ce_count"} {
		node := probetest.New(t, twoDIMMs(0, 1))
		probe := newProbe(node.Env(), 0)
		node.Check(probe)
		node.Ack()
		node.Write(edacController(files{file: "junk"}))
		out := node.Check(probe)
		assert.Equal(t, probetest.Unknown, out.Status, file)
		assert.Empty(t, out.Problems(), file)
		node.Write(twoDIMMs(0, 1))
		assert.Empty(t, node.Check(probe).Problems(), file)
	}
}

func TestLiveHostReadsDIMMsOnlyWhenTotalsMove(t *testing.T) {
	node := probetest.New(t, twoDIMMs(0, 0))
	live, err := host.Live(node.Dir)
	require.NoError(t, err)
	var reader edacReader
	firstPart := func() part {
		controllers, err := reader.read(live)
		require.NoError(t, err)
		return controllers[0].parts[0]
	}
	firstPart()
	node.Write(edacController(files{"mc0/dimm0/dimm_ce_count": "junk"}))
	assert.Equal(t, part{name: "DIMM_A1"}, firstPart())
	node.Write(twoDIMMs(3, 0))
	assert.Equal(t, part{"DIMM_A1", errorCounts{corrected: 3}, false}, firstPart())
}

func TestMissingSources(t *testing.T) {
	node := probetest.New(t, memoryOfSize(8*gib, 7.7*gib))
	probe := newProbe(node.Env(), 0)
	out := node.Check(probe)
	assert.Equal(t, probetest.OK, out.Status)
	assert.Equal(t, []string{"NoECCCounters EDAC"}, out.Notes())

	_, err := probe.Check(t.Context(), probes.Request{LogErr: fs.ErrPermission})
	assert.ErrorIs(t, err, fs.ErrPermission, "nothing could show an error")
	node.Write(twoDIMMs(0, 0))
	_, err = probe.Check(t.Context(), probes.Request{LogErr: fs.ErrPermission})
	assert.NoError(t, err)

	empty := probetest.New(t, nil)
	empty.Remove("dev/kmsg")
	assert.Equal(t, probetest.Absent, empty.Check(newProbe(empty.Env(), 0)).Status)
	assert.Equal(t, probetest.Unknown, empty.Check(newProbe(empty.Env(), 64)).Status)
}

func TestFeatures(t *testing.T) {
	const pool = hugePagesDir + "/hugepages-2048kB/"
	const memoryArrayPath = "/sys/firmware/dmi/entries/16-0/raw"
	array := func(correction string) files { return files{memoryArrayPath: "\x10\x17\x00\x10\x03\x03" + correction} }
	for _, tc := range []struct {
		name  string
		files files
		want  probes.Features
	}{
		{"nothing readable", nil, nil},
		{"EDAC", twoDIMMs(0, 0), probes.Features{"memory.ecc": "true"}},
		{"EDAC without ECC", twoDIMMs(0, 0).With(edacController(files{"mc0/dimm0/dimm_edac_mode": "None"})), probes.Features{"memory.ecc": ""}},
		{"server without a driver", array("\x06").With(files{errorSourcesPath: ""}), probes.Features{"memory.ecc": "true"}},
		{"server without ECC", array("\x03").With(files{errorSourcesPath: ""}), probes.Features{"memory.ecc": ""}},
		{"a hypervisor's claim", array("\x06"), nil},
		{"swap", files{meminfoPath: "MemTotal: 16101812 kB\nSwapTotal: 2097148 kB\n"}, probes.Features{"memory.gib": "16", "memory.swap": "true"}},
		{"huge pages", files{pool + "nr_hugepages": "520", pool + "surplus_hugepages": "8"},
			probes.Features{"memory.hugepages-2mi": "512", "memory.hugepages-1gi": ""}},
		{"unreadable pool", files{pool + "nr_hugepages": "junk"}, probes.Features{"memory.hugepages-1gi": ""}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			node := probetest.New(t, tc.files)
			assert.Equal(t, tc.want, node.Check(newProbe(node.Env(), 0)).Result.Features)
		})
	}
}
