package memory

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes/probetest"
	"nodefit.io/nodefit/test/hosts"
)

const (
	smbiosTable = "sys/firmware/dmi/tables/DMI"
	intelLabel  = "CPU_SrcID#0_MC#0_Chan#1_DIMM#0"
)

// slotsOf makes a table from a locator, a bank and a serial number for each slot.
func slotsOf(slots ...[3]string) files {
	table := ""
	for i, slot := range slots {
		table += hosts.DIMM(uint16(i), slot[0], slot[1], slot[2])
	}
	return files{smbiosTable: table}
}

// labelled gives the first label an uncorrected error.
func labelled(labels ...string) files {
	all := files{}
	for i, label := range labels {
		dir := fmt.Sprintf("mc0/dimm%d/dimm", i)
		all[dir+"_label"], all[dir+"_ce_count"], all[dir+"_ue_count"] = label, "0", fmt.Sprint(max(0, 1-i))
	}
	return edacController(all)
}

func TestASlotIsNamedOnlyWhereTheHostTellsIt(t *testing.T) {
	const unknown, model = "dimm, slot not known", ", model Samsung M321R2GA3BB6-CQK"
	dell := slotsOf([3]string{"A1", "Not Specified", "S1"}, [3]string{"A2", "Not Specified", "S2"}, [3]string{"A3", "Not Specified", ""})
	spelled := slotsOf([3]string{"P1-DIMMA1", "P0_Node0_Channel0_Dimm0", "S1"}, [3]string{"P1-DIMMB1", "P0_Node0_Channel1_Dimm0", "S2"})
	amd := slotsOf([3]string{"DIMM 0", "P0 CHANNEL A", "S1"}, [3]string{"DIMM 0", "P0 CHANNEL B", "S2"})
	for name, tc := range map[string]struct {
		smbios, edac   files
		settings, want string
	}{
		"the firmware's own label":          {dell, labelled("Not Specified A2"), "", "dimm, A2" + model + ", serial S2"},
		"a registered label":                {dell, labelled("DIMM_A2"), "", "dimm, A2" + model + ", serial S2"},
		"the driver's label":                {dell, labelled(intelLabel), "", unknown},
		"the driver's label, in the config": {dell, labelled(intelLabel), `slots: {"` + intelLabel + `": a2}`, "dimm, A2" + model + ", serial S2"},
		"a position that SMBIOS spells out": {spelled, labelled(intelLabel, "CPU_SrcID#0_MC#0_Chan#0_DIMM#0"), "", "dimm, P1-DIMMB1" + model + ", serial S2"},
		"positions that count differently":  {spelled, labelled(intelLabel, "CPU_SrcID#0_MC#1_Chan#0_DIMM#0"), "", unknown},
		"a locator that needs its bank":     {amd, labelled("P0 CHANNEL B DIMM 0"), "", "dimm, P0 CHANNEL B DIMM 0" + model + ", serial S2"},
		"a locator without its bank":        {amd, labelled("DIMM 0"), "", unknown},
		"an empty slot":                     {dell, labelled("A3"), "", unknown},
		"no SMBIOS":                         {nil, labelled("DIMM_A1"), "", unknown},
		"serial numbers that tell nothing":  {slotsOf([3]string{"A1", "B", "1234"}, [3]string{"A2", "B", "1234"}), labelled("A1"), "", "dimm, A1" + model},
		"a placeholder":                     {slotsOf([3]string{"A1", "B", "00000000"}), labelled("A1"), "", "dimm, A1" + model},
	} {
		t.Run(name, func(t *testing.T) {
			outcome := probetest.Start(t, Definition, tc.settings, tc.smbios.With(tc.edac)).Check()
			require.Len(t, outcome.Problems(), 1)
			assert.Equal(t, tc.want, outcome.Findings[0].Part.String())
		})
	}
}

func TestASecondErrorKeepsTheDIMMOutUntilItIsReplaced(t *testing.T) {
	board := func(serial string) files { return slotsOf([3]string{"P1-DIMMB1", "P0_Node0_Channel1_Dimm0", serial}) }
	counts := func(n string) files {
		return edacController(files{"mc0/dimm0/dimm_label": intelLabel, "mc0/dimm0/dimm_ce_count": "0", "mc0/dimm0/dimm_ue_count": n})
	}
	agent := probetest.Start(t, Definition, "", board("BAD").With(counts("0")))
	// The log, the counter and the page's owner all tell of one error.
	suffer := func() probetest.Finding {
		agent.Log("EDAC MC0: 1 UE memory read error on "+intelLabel+" (channel:1 slot:0 page:0x1 offset:0x0 grain:32)",
			"Memory failure: 0x1: recovery action for dirty LRU page: Recovered")
		agent.Write(counts("1"))
		return agent.Check().Findings[0]
	}
	reboot := func(serial string) []string {
		agent.Write(board(serial).With(counts("0")))
		agent.Reboot()
		return agent.Check().Problems()
	}
	agent.Check()
	first := suffer()
	assert.Equal(t, "reboot", first.Action)
	assert.Contains(t, first.Message, "in slot P1-DIMMB1")
	agent.Advance(time.Hour)
	assert.Equal(t, "reboot", agent.Check().Findings[0].Action)

	assert.Empty(t, reboot("BAD"))
	second := suffer()
	assert.Equal(t, "replace", second.Action)
	assert.Contains(t, second.Remedy, "Replace the DIMM")
	assert.NotEmpty(t, reboot("BAD"))
	assert.NotEmpty(t, reboot("BAD"))
	assert.Empty(t, reboot("NEW"))
	assert.Equal(t, "reboot", suffer().Action)
}

func TestErrorsThatNameNoDIMMDoNotCondemnOne(t *testing.T) {
	agent := probetest.Start(t, Definition, "", twoDIMMs(0, 0))
	agent.Check()
	for range 2 {
		agent.Log("Memory failure: 0x1: recovery action for dirty LRU page: Recovered")
		assert.Equal(t, "reboot", agent.Check().Findings[0].Action)
		agent.Advance(time.Hour)
	}
}
