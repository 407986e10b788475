package infiniband

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/probetest"
)

// links are the states that a layout's letters stand for.
var links = map[rune][3]string{
	'A': {"4: ACTIVE", "5: LinkUp", "400 Gb/sec (4X NDR)"},
	'w': {"4: ACTIVE", "5: LinkUp", "200 Gb/sec (2X NDR)"},
	'h': {"4: ACTIVE", "5: LinkUp", "200 Gb/sec (4X HDR)"},
	'e': {"4: ACTIVE", "5: LinkUp", "100 Gb/sec (4X EDR)"},
	'1': {"4: ACTIVE", "5: LinkUp", "100 Gb/sec (1X NDR)"},
	's': {"4: ACTIVE", "5: LinkUp", "25 Gb/sec (1X EDR)"},
	'I': {"2: INIT", "5: LinkUp", "400 Gb/sec (4X NDR)"},
	'i': {"2: INIT", "5: LinkUp", "100 Gb/sec (4X EDR)"},
	'-': {"1: DOWN", "2: Polling", "10 Gb/sec (4X SDR)"},
	'?': {"", "", ""},
}

// A design is a model of card. Its devices are named after it, and numbered.
type design struct {
	name, board, linkLayer string
	bus                    int
}

var (
	compute = design{"ib", "MT_0000000001", infiniBand, 0x10}
	storage = design{"st", "MT_0000000002", infiniBand, 0x50}
	roce    = design{"ro", "MT_0000000003", ethernet, 0x90}
)

// cards lays out a card for each word, with a PCI function for each letter.
func (d design) cards(layout string) files {
	f, n := files{}, 0
	for i, card := range strings.Fields(layout) {
		for function, letter := range card {
			dir, address := fmt.Sprint(sysfs, d.name, n, "/"), fmt.Sprintf("0000:%02x:00.%d", d.bus+i, function)
			f[dir+"device"] = "-> /sys/bus/pci/devices/" + address
			f["sys/bus/pci/devices/"+address+"/"] = ""
			f[dir+"hca_type"], f[dir+"board_id"], f[dir+"ports/1/link_layer"] = "MT4129\n", d.board+"\n", d.linkLayer+"\n"
			for i, file := range []string{"state", "phys_state", "rate"} {
				f[dir+"ports/1/"+file] = links[letter][i] + "\n"
			}
			n++
		}
	}
	return f
}

// without leaves out the files whose names end in one of the ways.
func without(f files, endings ...string) files {
	left := files{}
	for name, content := range f {
		if !slices.ContainsFunc(endings, func(end string) bool { return strings.HasSuffix(name, end) }) {
			left[name] = content
		}
	}
	return left
}

// firstInterface gives the first RoCE port an Ethernet interface.
func firstInterface(flags string) files {
	return files{"sys/bus/pci/devices/0000:90:00.0/net/eth0/": "", "sys/class/net/eth0/flags": flags + "\n"}
}

var inBond = files{"sys/class/net/eth0/master": "-> ../bond0", "sys/class/net/bond0/bonding/": ""}

const (
	eight     = "A A A A A A A A"
	firstDown = "- A A A A A A A"
)

func TestRailsAtFirstSight(t *testing.T) {
	for name, tc := range map[string]struct {
		files    files
		settings string
		want     string
	}{
		"one of eight has no link":              {files: compute.cards(firstDown), want: "RailDown ib0/1"},
		"one of eight, in a partial tree":       {files: without(compute.cards(firstDown), "device", "board_id"), want: "RailDown ib0/1"},
		"one of eight, beside storage cards":    {files: compute.cards(firstDown).With(storage.cards("A- A-")), want: "RailDown ib0/1"},
		"one of eight, beside slower cards":     {files: compute.cards(firstDown + " e e e e"), want: "RailDown ib0/1"},
		"one of eight cards with a spare port":  {files: compute.cards("-- A- A- A- A- A- A- A-"), want: "RailDown ib0/1"},
		"one of sixteen RoCE ports":             {files: roce.cards("h- hh hh hh hh hh hh hh"), want: "RailDown ro1/1"},
		"one of four has no subnet manager":     {files: compute.cards("I A A A"), want: "RailDown ib0/1"},
		"two of eight have no subnet manager":   {files: compute.cards("I I A A A A A A - -"), want: "RailDown ib0/1, RailDown ib1/1"},
		"a RoCE interface that is set up":       {files: roce.cards(firstDown).With(firstInterface("0x1003")), want: "RailDown ro0/1"},
		"one of four has no link":               {files: compute.cards("- A A A"), want: "RailInactive ib0/1"},
		"two of eight have no link":             {files: compute.cards("- - A A A A A A"), want: "RailInactive ib0/1, RailInactive ib1/1"},
		"either of two may be the dead one":     {files: compute.cards(firstDown + " -"), want: "RailInactive ib0/1, RailInactive ib8/1"},
		"a ninth card has no subnet manager":    {files: compute.cards(eight + " I"), want: "RailInactive ib8/1"},
		"half have no subnet manager":           {files: compute.cards("A A I I"), want: "RailInactive ib2/1, RailInactive ib3/1"},
		"half the width":                        {files: compute.cards("w A A A A A A A"), want: "RailSlow ib0/1"},
		"half the speed":                        {files: compute.cards("h A A A"), want: "RailSlow ib0/1"},
		"a slow rail beside slower cards":       {files: compute.cards("w A A A A A A A e e e e"), want: "RailSlow ib0/1"},
		"one of ten is slow":                    {files: compute.cards("w A " + eight), want: "RailSlow ib0/1"},
		"one of two uses a single lane":         {files: compute.cards("1 A"), want: "RailSlow ib0/1"},
		"a slow RoCE rail":                      {files: roce.cards("h A A A"), want: "RailSlow ro0/1"},
		"an expected count does not cover rate": {files: compute.cards("w A A A"), settings: "expect: {activePorts: 4}", want: "RailSlow ib0/1"},
		"an expected count is the one finding":  {files: compute.cards(firstDown), settings: "expect: {activePorts: 8}", want: "TooFewActivePorts ports"},

		"seven are expected":                    {files: compute.cards(firstDown), settings: "expect: {activePorts: 7}"},
		"no port is cabled":                     {files: compute.cards("- - - - - - - -")},
		"no port has a subnet manager":          {files: compute.cards("I I I I I I I I")},
		"half of the cards are unused":          {files: compute.cards("A - A - A - A -")},
		"half are unused, and one has storage":  {files: compute.cards("A - A - A - A A")},
		"second ports are unused":               {files: compute.cards("A- A- A- A- A- A- A- A-")},
		"one card uses its other port":          {files: compute.cards("-A A- A- A- A- A- A- A-")},
		"three ports of two cards":              {files: compute.cards("AA A-")},
		"a spare card of the same model":        {files: compute.cards(eight + " -")},
		"storage cards of the same model":       {files: compute.cards(eight + " w w")},
		"one storage card of the same model":    {files: compute.cards(eight + " w")},
		"one faster card":                       {files: compute.cards("h h h h h h h h A")},
		"a card of another model is down":       {files: compute.cards("A A A A A A A").With(storage.cards("-"))},
		"a card of another model is slower":     {files: compute.cards("A A A").With(storage.cards("h"))},
		"storage ports in a partial tree":       {files: without(compute.cards(eight).With(storage.cards("A A A -")), "device")},
		"NVSwitch ports with no manager":        {files: without(compute.cards(eight+" iiii"), "device")},
		"NVSwitch ports and no rails":           {files: storage.cards("eeei")},
		"the model is not known":                {files: without(compute.cards(firstDown), "hca_type", "board_id")},
		"an unreadable port may be the eighth":  {files: compute.cards(firstDown + " ?")},
		"the ordinary network":                  {files: roce.cards("- s s s s s s s")},
		"a RoCE interface that is switched off": {files: roce.cards(firstDown).With(firstInterface("0x1002"))},
		"a RoCE interface that is in a pod":     {files: roce.cards(firstDown).With(files{"sys/bus/pci/devices/0000:90:00.0/net/": ""})},
		"a bond's member":                       {files: roce.cards(firstDown).With(firstInterface("0x1003"), inBond)},
		"a slow port that the nic probe judges": {files: roce.cards("h A A A").With(firstInterface("0x1003"), files{"proc/net/route": "eth0\t0\n"})},
	} {
		t.Run(name, func(t *testing.T) {
			got := probetest.Start(t, Definition, tc.settings, tc.files).Check()
			assert.Equal(t, tc.want, strings.Join(got.Problems(), ", "))
		})
	}
}

// settle checks twice, as a lost rail needs before it fails.
func settle(agent *probetest.Agent) probetest.Outcome {
	agent.Check()
	agent.Advance(30 * time.Second)
	return agent.Check()
}

func TestRailsThatChange(t *testing.T) {
	for name, tc := range map[string]struct {
		before, after string
		status        probetest.Status
		findings      int
	}{
		"one of eight is lost":           {eight, firstDown, probetest.Fail, 1},
		"one of four is lost":            {"A A A A", "- A A A", probetest.Fail, 1},
		"half are lost":                  {eight, "- - - - A A A A", probetest.Fail, 4},
		"a slow rail is lost":            {"w A A A A A A A", firstDown, probetest.Fail, 1},
		"one is lost beside spare cards": {eight + " - -", firstDown + " - -", probetest.Fail, 1},
		"one is lost beside storage":     {eight + " w w", firstDown + " w w", probetest.Fail, 1},
		"all are lost":                   {eight, "- - - - - - - -", probetest.Warn, 8},
		"all are lost, but not storage":  {eight + " A A", "- - - - - - - - A A", probetest.Warn, 8},
		"a storage port is lost":         {eight + " w w", eight + " w -", probetest.Warn, 1},
		"the lost one may be storage":    {eight + " A A", eight + " A -", probetest.Warn, 1},
		"one of a pair is lost":          {"A A", "A -", probetest.Warn, 1},
		"one port of two cards is lost":  {"AA AA", "AA A-", probetest.Warn, 1},
		"one of a pair slows down":       {"A A", "A w", probetest.Warn, 1},
		"all slow down":                  {"A A A A", "h h h h", probetest.OK, 0},
	} {
		t.Run(name, func(t *testing.T) {
			agent := probetest.Start(t, Definition, "", compute.cards(tc.before))
			agent.Check()
			agent.Write(compute.cards(tc.after))
			got := settle(agent)
			assert.Equal(t, tc.status, got.Status)
			assert.Len(t, got.Problems(), tc.findings)

			agent.Write(compute.cards(tc.before))
			assert.NotEqual(t, probetest.Fail, agent.Check().Status)
		})
	}
}

func TestALostAdapterFailsOnlyIfItHasLeftTheBus(t *testing.T) {
	agent := probetest.Start(t, Definition, "", compute.cards(eight))
	agent.Check()
	agent.Remove(sysfs + "ib0")
	assert.Equal(t, probetest.Warn, settle(agent).Status)

	agent.Remove("sys/bus/pci/devices/0000:10:00.0")
	got := settle(agent)
	assert.Equal(t, probetest.Fail, got.Status)
	assert.Equal(t, []string{"AdapterMissing 0000:10:00.0"}, got.Problems())
	assert.Equal(t, "8", got.Features[railsFeature])

	agent.Ack()
	got = settle(agent)
	assert.Equal(t, probetest.OK, got.Status)
	assert.Equal(t, "7", got.Features[railsFeature])
}

func TestRailsAtNewAddressesDoNotFail(t *testing.T) {
	agent := probetest.Start(t, Definition, "", compute.cards(eight))
	agent.Check()
	agent.Remove("sys")
	moved := compute
	moved.bus++
	agent.Write(moved.cards(eight))
	agent.Reboot()
	agent.Advance(time.Hour)
	got := settle(agent)
	assert.Equal(t, probetest.Warn, got.Status)
	assert.Equal(t, "8", got.Features[railsFeature])
}

func TestAnAcknowledgedDifferenceStaysAwayUntilItHasMended(t *testing.T) {
	for name, tc := range map[string]struct{ before, odd string }{
		"never active": {firstDown, firstDown},
		"lost":         {eight, firstDown},
		"slow":         {eight, "w A A A A A A A"},
	} {
		t.Run(name, func(t *testing.T) {
			agent := probetest.Start(t, Definition, "", compute.cards(tc.before))
			agent.Check()
			agent.Write(compute.cards(tc.odd))
			require.NotEmpty(t, settle(agent).Problems())
			agent.Ack()
			assert.Empty(t, settle(agent).Problems())

			agent.Reboot()
			for _, layout := range []string{"- - - - - - - -", tc.odd[:1] + " - - - - - - -", tc.odd} {
				agent.Write(compute.cards(layout))
				agent.Check()
			}
			agent.Advance(time.Hour)
			agent.Ack()
			assert.Empty(t, settle(agent).Problems())

			agent.Write(compute.cards(eight))
			agent.Check()
			agent.Write(compute.cards(tc.odd))
			assert.NotEmpty(t, settle(agent).Problems())
		})
	}
}

func TestRailsHaveTimeToTrain(t *testing.T) {
	t.Run("at the first boot", func(t *testing.T) {
		agent := probetest.Start(t, Definition, "", compute.cards("- - - - - - - -").With(files{"proc/uptime": "60.00 0\n"}))
		agent.Check()
		agent.Write(compute.cards(firstDown))
		got := settle(agent)
		assert.Empty(t, got.Problems())
		assert.Empty(t, got.Features[railsFeature])
		agent.Advance(90 * time.Second)
		assert.Equal(t, probetest.Fail, agent.Check().Status)
	})
	for name, outage := range map[string]func(*probetest.Agent){
		"after the fabric was down": func(a *probetest.Agent) { a.Write(compute.cards("- - - - - - - -")) },
		"after a driver reload":     func(a *probetest.Agent) { a.Remove(sysfs) },
	} {
		t.Run(name, func(t *testing.T) {
			agent := probetest.Start(t, Definition, "", compute.cards(eight))
			agent.Check()
			outage(agent)
			agent.Check()
			agent.Write(compute.cards(firstDown))
			assert.Equal(t, probetest.Warn, settle(agent).Status)
			agent.Advance(3 * time.Minute)
			assert.Equal(t, probetest.Fail, settle(agent).Status)
		})
	}
	t.Run("but a reboot does not clear a dead one", func(t *testing.T) {
		agent := probetest.Start(t, Definition, "", compute.cards(firstDown))
		agent.Check()
		agent.Reboot()
		assert.Equal(t, probetest.Fail, agent.Check().Status)
	})
}

func TestTheFirstRulesetFailsNoRail(t *testing.T) {
	for _, before := range []string{eight, firstDown} {
		agent := probetest.Start(t, Definition, "", compute.cards(before))
		agent.UseRuleset(probes.FirstRuleset)
		agent.Check()
		agent.Write(compute.cards(firstDown))
		assert.Equal(t, probetest.Warn, settle(agent).Status)
	}
}

func TestTheNumberOfRails(t *testing.T) {
	for name, tc := range map[string]struct {
		files files
		want  string
	}{
		"beside storage cards":    {compute.cards(eight).With(storage.cards("AA AA")), "8"},
		"with a slow one":         {compute.cards("w A A A"), "4"},
		"with one never active":   {compute.cards(firstDown), "7"},
		"on dual-port cards":      {roce.cards("hh hh"), "4"},
		"none is cabled":          {compute.cards("- - - -").With(storage.cards("h")), ""},
		"only NVSwitch ports":     {storage.cards("eeee"), ""},
		"only ordinary Ethernet":  {roce.cards("ss"), ""},
		"beside as many of those": {compute.cards("h h").With(roce.cards("e e")), "2"},
	} {
		assert.Equal(t, tc.want, probetest.Start(t, Definition, "", tc.files).Check().Features[railsFeature], name)
	}
}

func TestTheNumberOfRailsOutlastsAnOutage(t *testing.T) {
	agent := probetest.Start(t, Definition, "", compute.cards(eight))
	agent.Check()
	for _, layout := range []string{firstDown, "? A A A A A A A", "- - - - - - - -"} {
		agent.Write(compute.cards(layout))
		assert.Equal(t, "8", agent.Check().Features[railsFeature], layout)
	}
	agent.Remove(sysfs)
	assert.Equal(t, "8", agent.Check().Features[railsFeature])
}

func TestAMissingVerbsDevice(t *testing.T) {
	verbs := files{"sys/bus/pci/devices/0000:10:00.0/infiniband_verbs/uverbs0/": ""}
	for name, tc := range map[string]struct {
		files files
		want  []string
	}{
		"beside a sibling with one": {compute.cards("A A").With(verbs), []string{"VerbsDeviceMissing 0000:11:00.0"}},
		"no adapter has one":        {compute.cards("A A"), nil},
		"the adapter is unused":     {compute.cards("A -").With(verbs), nil},
		"it is another model":       {compute.cards("A").With(verbs, storage.cards("A")), nil},
	} {
		assert.Equal(t, tc.want, probetest.Start(t, Definition, "", tc.files).Check().Problems(), name)
	}
}

// A healthy node has a full set of rails, and any mix of spare, storage and management ports.
func TestNoHealthyLayoutRaisesAnythingAndEachFailsForALostRail(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 60 {
		card := pick("A", "A-", "-A", "AA")
		rails := strings.Repeat(card+" ", 4<<random.IntN(2))
		extras := pick("", "-", "- -", "w", "h h", "w -", "- - - -")
		others := storage.cards(pick("", "A- A-", "hh h-", "iiii", "eeee", "--")).With(roce.cards(pick("", "e-", "ee e-", "s s s -")))
		layout := compute.cards(rails + extras).With(others)
		if random.IntN(2) == 0 && card == "A" {
			layout = without(layout, "device")
		}
		agent := probetest.Start(t, Definition, "", layout)
		require.Empty(t, settle(agent).Problems(), "%s%s", rails, extras)

		agent.Write(without(compute.cards(strings.Replace(rails, "A", "-", 1)), "device"))
		got := settle(agent)
		require.Equal(t, probetest.Fail, got.Status, "%s%s", rails, extras)
		require.Len(t, got.Problems(), 1, "%s%s", rails, extras)
	}
}

func TestAFailedRailOnlyWarnsOnceAllAreDown(t *testing.T) {
	agent := probetest.Start(t, Definition, "", compute.cards(eight))
	agent.Check()
	agent.Write(compute.cards(firstDown))
	require.Equal(t, probetest.Fail, settle(agent).Status)
	agent.Write(compute.cards("- - - - - - - -"))
	settle(agent)
	settle(agent)
	assert.Equal(t, probetest.Warn, settle(agent).Status)
}
