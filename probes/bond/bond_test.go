package bond

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/probetest"
)

type files = probetest.Files

// set gives an interface's files as "name=content".
func set(link string, attributes ...string) files {
	f := files{}
	for _, attribute := range attributes {
		name, content, _ := strings.Cut(attribute, "=")
		f["sys/class/net/"+link+"/"+name] = content + "\n"
	}
	return f
}

// healthy is a bond0 of eth0 and eth1, beside an interface that is down.
func healthy(mode string) files {
	f := files{"sys/class/net/bonding_masters": "bond0\n"}.With(
		set("eno1", "operstate=down", "carrier=0"),
		set("bond0", "flags=0x1403", "bonding/mode="+mode, "bonding/slaves=eth0 eth1", "bonding/mii_status=up",
			"bonding/miimon=100", "bonding/arp_interval=0", "bonding/min_links=0", "bonding/active_slave=eth0", "bonding/ad_aggregator=1"))
	for _, name := range []string{"eth0", "eth1"} {
		f = f.With(nic(name))
		if mode == modeLACP {
			f = f.With(negotiated(name, 1, 63, 61))
		}
	}
	return f
}

const modeLACP, modeBackup = "802.3ad 4", "active-backup 1"

func nic(name string) files {
	return set(name, "carrier=1", "carrier_up_count=1", "speed=25000", "statistics/rx_crc_errors=0",
		"bonding_slave/mii_status=up", "bonding_slave/link_failure_count=0", "bonding_slave/ad_aggregator_id=N/A")
}

func negotiated(name string, aggregator, actor, partner int) files {
	return set(name, fmt.Sprint("bonding_slave/ad_aggregator_id=", aggregator),
		fmt.Sprint("bonding_slave/ad_actor_oper_port_state=", actor), fmt.Sprint("bonding_slave/ad_partner_oper_port_state=", partner))
}

func unplugged(name string) files {
	return set(name, "carrier=0", "speed=-1", "bonding_slave/mii_status=down", "bonding_slave/link_failure_count=1")
}

func build(n *probetest.Node, expect map[string]int) probes.Probe {
	var c Config
	c.SetDefaults()
	c.Expect.Members = expect
	return New(n.Env(), c)
}

func TestVerdicts(t *testing.T) {
	two := map[string]int{"bond0": 2}
	lacp, backup := healthy(modeLACP), healthy(modeBackup)
	unmonitored := set("bond0", "bonding/miimon=0")
	for name, tc := range map[string]struct {
		files    files
		expect   map[string]int
		status   nodeapi.Status
		problems []string
	}{
		"no bonding driver":         {status: probetest.Absent},
		"a bond with no members":    {files: backup.With(set("bond0", "bonding/slaves=")), status: probetest.Absent},
		"a bond that is set down":   {files: backup.With(set("bond0", "flags=0x1402"), unplugged("eth0"), unplugged("eth1")), status: probetest.Absent},
		"healthy LACP":              {files: lacp, expect: two, status: probetest.OK},
		"healthy LACP, no miimon":   {files: lacp.With(unmonitored), status: probetest.OK},
		"healthy round robin":       {files: healthy("balance-rr 0"), status: probetest.OK},
		"one member by design":      {files: backup.With(set("bond0", "bonding/slaves=eth0")), status: probetest.OK},
		"old failures":              {files: backup.With(set("eth1", "bonding_slave/link_failure_count=900", "statistics/rx_crc_errors=70000")), status: probetest.OK},
		"a member with no speed":    {files: backup.With(set("eth1", "speed=4294967295")), status: probetest.OK},
		"one cable pulled":          {files: lacp.With(unplugged("eth1")), status: probetest.Warn, problems: []string{"BondMemberDown bond0/eth1"}},
		"failing the ARP monitor":   {files: backup.With(set("eth1", "bonding_slave/mii_status=down")), status: probetest.Warn, problems: []string{"BondMemberDown bond0/eth1"}},
		"one partner silent":        {files: lacp.With(negotiated("eth1", 2, 71, 0)), status: probetest.Warn, problems: []string{"LACPNoPartner bond0/eth1"}},
		"one partner just expired":  {files: lacp.With(negotiated("eth1", 1, 143, 55)), status: probetest.Warn, problems: []string{"LACPNoPartner bond0/eth1"}},
		"split partners":            {files: lacp.With(negotiated("eth1", 2, 63, 63)), status: probetest.Warn, problems: []string{"LACPNotAggregated bond0/eth1"}},
		"the switch is not sending": {files: lacp.With(negotiated("eth1", 1, 63, 31)), status: probetest.Warn, problems: []string{"LACPNotAggregated bond0/eth1"}},
		"mixed speeds":              {files: backup.With(set("eth1", "speed=1000")), status: probetest.Warn, problems: []string{"BondSpeedMismatch bond0"}},
		"too few members":           {files: backup.With(set("bond0", "bonding/slaves=eth0")), expect: two, status: probetest.Warn, problems: []string{"BondTooFewMembers bond0"}},
		"no miimon, standby cut":    {files: backup.With(unmonitored, set("eth1", "carrier=0")), status: probetest.Warn, problems: []string{"BondLinkLossUnnoticed bond0/eth1"}},
		"no miimon, active cut": {
			files:  backup.With(unmonitored, set("eth0", "carrier=0")),
			status: probetest.Fail, problems: []string{"BondDown bond0", "BondLinkLossUnnoticed bond0/eth0"},
		},
		"both cables pulled": {
			files:  backup.With(unplugged("eth0"), unplugged("eth1")),
			status: probetest.Fail, problems: []string{"BondDown bond0", "BondMemberDown bond0/eth0", "BondMemberDown bond0/eth1"},
		},
		"both partners silent, every link up": {
			files:  lacp.With(negotiated("eth0", 1, 79, 0), negotiated("eth1", 2, 71, 0)),
			status: probetest.Fail, problems: []string{"BondDown bond0", "LACPNoPartner bond0/eth0", "LACPNoPartner bond0/eth1"},
		},
		"under min_links": {
			files:  lacp.With(unplugged("eth1"), set("bond0", "bonding/min_links=2", "bonding/mii_status=down")),
			status: probetest.Fail, problems: []string{"BondDown bond0", "BondMemberDown bond0/eth1"},
		},
		"expected and missing": {expect: two, status: probetest.Fail, problems: []string{"BondMissing bond0"}},
		"expected and empty":   {files: backup.With(set("bond0", "bonding/slaves=")), expect: two, status: probetest.Fail, problems: []string{"BondMissing bond0"}},
		"no LACP state":        {files: backup.With(set("bond0", "bonding/mode="+modeLACP)), status: probetest.Unknown},
		"an unreadable member may be the one that works": {
			files:  backup.With(set("bond0", "bonding/slaves=eth0 eth9"), unplugged("eth0")),
			status: probetest.Warn, problems: []string{"BondMemberDown bond0/eth0"},
		},
		"an unreadable bond hides no other": {
			files:  backup.With(files{"sys/class/net/bonding_masters": "bond9 bond0\n"}, unplugged("eth1")),
			status: probetest.Warn, problems: []string{"BondMemberDown bond0/eth1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := probetest.New(t, tc.files)
			got := n.Check(build(n, tc.expect))
			assert.Equal(t, tc.status, got.Status, got.Err)
			assert.ElementsMatch(t, tc.problems, got.Problems())
		})
	}
}

func TestAnLACPBondWhoseMembersAreInNoAggregator(t *testing.T) {
	stateless := healthy(modeLACP)
	for _, name := range []string{"eth0", "eth1"} {
		stateless = stateless.With(set(name, "bonding_slave/ad_aggregator_id=N/A",
			"bonding_slave/ad_actor_oper_port_state=N/A", "bonding_slave/ad_partner_oper_port_state=N/A"))
	}
	for _, bondSays := range []string{"bonding/ad_aggregator=0", "bonding/mii_status=down"} {
		t.Run(bondSays, func(t *testing.T) {
			agent := probetest.Start(t, Definition, "", stateless.With(files{"proc/uptime": "10.00 0\n"}, set("bond0", bondSays)))
			assert.Equal(t, probetest.Unknown, agent.Check().Status, "it may still be negotiating")

			agent.Advance(2 * time.Minute)
			got := agent.Check()
			assert.Equal(t, probetest.Fail, got.Status)
			assert.Contains(t, got.Problems(), "LACPNoAggregator bond0")
			agent.UseRuleset(1)
			assert.Equal(t, probetest.Warn, agent.Check().Status)

			agent.Write(healthy(modeLACP))
			assert.Equal(t, probetest.OK, agent.Check().Status)

			agent.Write(set("bond0", bondSays).With(unplugged("eth0"), unplugged("eth1")))
			assert.Equal(t, []string{"BondDown bond0", "BondMemberDown bond0/eth0", "BondMemberDown bond0/eth1"}, agent.Check().Problems(),
				"members that can be judged explain it")
		})
	}
}

func TestALostMemberWarnsUntilItReturnsOrIsAcknowledged(t *testing.T) {
	n := probetest.New(t, healthy(modeBackup))
	n.Check(build(n, nil))

	n.Write(set("bond0", "bonding/slaves=eth0"))
	n.Reboot()
	p := build(n, nil)
	assert.Equal(t, []string{"BondMemberMissing bond0/eth1"}, n.Check(p).Problems())

	n.Write(nic("enp1s0f1np1").With(set("bond0", "bonding/slaves=eth0 enp1s0f1np1")))
	assert.Equal(t, probetest.OK, n.Check(p).Status, "it came back under another name")

	n.Write(set("bond0", "bonding/slaves=eth0"))
	assert.Equal(t, []string{"BondMemberMissing bond0/enp1s0f1np1"}, n.Check(p).Problems())
	n.Ack()
	assert.Equal(t, probetest.OK, n.Check(p).Status)
}

func TestABondThatLosesAllItsMembersFailsUnlessItWasRetired(t *testing.T) {
	n := probetest.New(t, healthy(modeLACP))
	p := build(n, nil)
	n.Check(p)
	n.Write(set("bond0", "bonding/slaves="))
	assert.Equal(t, []string{"BondDown bond0", "BondMemberMissing bond0/eth0", "BondMemberMissing bond0/eth1"}, n.Check(p).Problems())

	n.Reboot()
	p = build(n, nil)
	assert.Equal(t, probetest.Warn, n.Check(p).Status, "its members may be about to join")
	n.Advance(2 * time.Minute)
	assert.Equal(t, probetest.Fail, n.Check(p).Status)

	n.Write(set("bond0", "flags=0x1402"))
	assert.Equal(t, probetest.Warn, n.Check(p).Status, "it has been set down")
	n.Write(set("bond0", "flags=0x1403"))
	n.Ack()
	assert.Equal(t, probetest.Absent, n.Check(p).Status)
}

func TestRisingCountersWarnUntilQuiet(t *testing.T) {
	for _, tc := range []struct {
		file      string
		threshold int
		problem   string
	}{
		{"bonding_slave/link_failure_count", 3, "BondMemberFlapping bond0/eth1"},
		{"statistics/rx_crc_errors", 100, "BondCRCErrors bond0/eth1"},
	} {
		n := probetest.New(t, healthy(modeLACP))
		p := build(n, nil)
		after := func(count int) probetest.Outcome {
			n.Advance(time.Minute)
			n.Write(set("eth1", fmt.Sprint(tc.file, "=", count)))
			return n.Check(p)
		}
		assert.Empty(t, after(500).Problems())
		assert.Empty(t, after(500+tc.threshold-1).Problems())
		assert.Equal(t, []string{tc.problem}, after(500+tc.threshold).Problems())
		n.Advance(30 * time.Minute)
		assert.Empty(t, after(500+tc.threshold).Problems())
	}
}

func TestLinksMayTrainAfterBoot(t *testing.T) {
	untrained := func(name string) files {
		return unplugged(name).With(set(name, "carrier_up_count=0", "bonding_slave/link_failure_count=0"))
	}
	n := probetest.New(t, healthy(modeBackup).With(untrained("eth0"), untrained("eth1"), files{"proc/uptime": "10.00 0\n"}))
	p := build(n, nil)
	got := n.Check(p)
	assert.Equal(t, probetest.Unknown, got.Status)
	assert.Empty(t, got.Problems())

	n.Write(unplugged("eth0").With(set("eth0", "carrier_up_count=5", "bonding_slave/link_failure_count=5")))
	assert.Equal(t, []string{"BondMemberDown bond0/eth0"}, n.Check(p).Problems(), "a link that was up is not training")

	n.Write(set("eth0", "carrier=1", "bonding_slave/mii_status=up"))
	n.Advance(2 * time.Minute)
	assert.Equal(t, []string{"BondMemberDown bond0/eth1"}, n.Check(p).Problems(), "the grace ends, and its flaps are forgotten")
}

func TestTheFeatureOutlastsFaults(t *testing.T) {
	n := probetest.New(t, healthy(modeLACP))
	p := build(n, nil)
	n.Check(p)
	for _, fault := range []files{
		unplugged("eth0").With(unplugged("eth1")),
		set("bond0", "flags=0x1402"),
		set("bond0", "bonding/slaves="),
		{"sys/class/net/bonding_masters": ""},
	} {
		n.Write(fault)
		assert.Equal(t, "802.3ad", n.Check(p).Features[feature], fault)
	}
	n.Ack()
	assert.Empty(t, n.Check(p).Features[feature])
}

func TestReadings(t *testing.T) {
	n := probetest.New(t, healthy(modeLACP).With(unplugged("eth1"), set("eth0", "statistics/rx_crc_errors=7")))
	got := n.Check(build(n, nil))
	for series, want := range map[string]float64{
		"bond_members bond0 802.3ad":                    2,
		"bond_working_members bond0":                    1,
		"bond_member_working bond0 eth1":                0,
		"bond_member_speed_bytes_per_second bond0 eth0": 3.125e9,
		"bond_member_link_failures_total bond0 eth1":    1,
		"bond_member_crc_errors_total bond0 eth0":       7,
	} {
		words := strings.Fields(series)
		value, ok := got.Reading(words[0], words[1:]...)
		assert.True(t, ok, series)
		assert.Equal(t, want, value, series)
	}
}

func TestMissingFilesNeverMakeAHealthyBondFaulty(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	all := healthy(modeLACP)
	names := slices.Sorted(maps.Keys(all))
	for range 50 {
		some := files{}
		for _, name := range names {
			if random.IntN(5) > 0 {
				some[name] = all[name]
			}
		}
		n := probetest.New(t, some)
		require.Empty(t, n.Check(build(n, nil)).Problems(), some)
	}
}

func TestABurstOfEventsIsFollowedByOneLateWake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		wakes := make(chan time.Duration, 8)
		event, stop := wakeTwice(func() { wakes <- time.Since(start) })
		defer stop()
		for range 2 {
			time.Sleep(time.Second)
			event()
		}
		assert.Equal(t, []time.Duration{time.Second, 2 * time.Second, 7 * time.Second}, []time.Duration{<-wakes, <-wakes, <-wakes})
		time.Sleep(time.Hour)
		assert.Empty(t, wakes)
	})
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, c := range map[string]Config{
		"bootGrace: must not be negative":                       {BootGrace: -time.Second},
		"expect.members.bond0: must be at least 1":              {Expect: expectation{Members: map[string]int{"bond0": 0}}},
		`expect.members: "bond0/eth0" is not an interface name`: {Expect: expectation{Members: map[string]int{"bond0/eth0": 1}}},
	} {
		assert.EqualError(t, c.Validate(), want)
	}
}

func BenchmarkCheck(b *testing.B) {
	for _, pods := range []int{0, 500} {
		b.Run(fmt.Sprint(pods, "veths"), func(b *testing.B) {
			n := probetest.New(b, healthy(modeLACP))
			for i := range pods {
				n.Write(set(fmt.Sprint("veth", i), "carrier=1"))
			}
			p := build(n, nil)
			b.ReportAllocs()
			for b.Loop() {
				_, err := p.Check(b.Context(), probes.Request{})
				require.NoError(b, err)
			}
		})
	}
}
