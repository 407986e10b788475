package nic

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/mdlayher/netlink"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes/probetest"
)

type files = probetest.Files

// in returns files of one interface.
func in(name string, own files) files {
	all := files{}
	for file, content := range own {
		all["sys/class/net/"+name+"/"+file] = content
	}
	return all
}

func address(n int) string { return fmt.Sprintf("0000:3b:00.%d", n) }

// server has three ports of one model, all up at 25 Gbit/s, and routes through those named.
func server(routed ...string) files {
	all := files{"sys/class/net/lo/": ""}.With(routes(routed...))
	for n := range 3 {
		name := fmt.Sprint("eth", n)
		all = all.With(files{"sys/bus/pci/devices/" + address(n) + "/net/" + name + "/": ""}, in(name, files{
			"device/vendor": "0x8086", "device/device": "0x159b", "flags": "0x1003", "type": "1", "ifindex": fmt.Sprint(n + 2),
			"carrier": "1", "speed": "25000", "duplex": "full", "carrier_down_count": "1", "statistics/rx_crc_errors": "0",
		}))
	}
	return all
}

func routes(through ...string) files {
	table := "Iface\tDestination\n"
	for _, name := range through {
		table += name + "\t00000000\n"
	}
	return files{"proc/net/route": table}
}

var (
	bonded = files{"sys/class/net/bond0/bonding/slaves": "eth0 eth1"}.With(
		in("eth0", files{"master": "-> ../bond0"}), in("eth1", files{"master": "-> ../bond0"}))
	unplugged = files{"carrier": "0", "speed": "-1"}
)

func start(t *testing.T, host files, more ...files) *probetest.Agent {
	return probetest.Start(t, Definition, "", host.With(more...))
}

func TestOneLook(t *testing.T) {
	for name, tc := range map[string]struct {
		files files
		want  []string
	}{
		"healthy":                      {files: server("eth0")},
		"an unused port has no link":   {files: server("eth0").With(in("eth1", unplugged))},
		"an unused port is slow":       {files: server("eth0").With(in("eth1", files{"speed": "1000"}))},
		"one of two has no link":       {server("eth0", "eth1").With(in("eth1", unplugged)), []string{"LinkDown eth1"}},
		"the only one has no link":     {server("eth0").With(in("eth0", unplugged)), []string{"NoLink eth0"}},
		"InfiniBand still has one":     {server("eth0", "eth1").With(in("eth0", unplugged), in("eth1", files{"type": "32"})), []string{"LinkDown eth0"}},
		"no link yet":                  {files: server("eth0").With(in("eth0", unplugged), files{"proc/uptime": "20.00 1.00"})},
		"a pod's function is down":     {files: server("eth0", "eth1").With(in("eth1", unplugged.With(files{"phys_port_name": "pf0vf3"})))},
		"slower than its sibling":      {server("eth0", "eth1").With(in("eth1", files{"speed": "10000"})), []string{"LinkSlow eth1"}},
		"slower than another model":    {files: server("eth0", "eth1").With(in("eth1", files{"speed": "1000", "device/device": "0x1521"}))},
		"half duplex":                  {server("eth0").With(in("eth0", files{"duplex": "half"})), []string{"LinkSlow eth0"}},
		"flapping all day":             {server("eth0").With(in("eth0", files{"carrier_down_count": "9000"})), []string{"LinkFlapping eth0"}},
		"bounced while it was set up":  {files: server("eth0").With(in("eth0", files{"carrier_down_count": "6"}), files{"proc/uptime": "200.00 1.00"})},
		"a bond's members are not its": {files: server().With(bonded, in("eth0", unplugged), in("eth1", files{"carrier_down_count": "9000"}))},
		"nor are their uneven speeds":  {files: server().With(bonded, in("eth0", files{"speed": "10000"}))},
	} {
		got := start(t, tc.files).Check()
		assert.NoError(t, got.Err, name)
		assert.Equal(t, tc.want, got.Problems(), name)
	}
	assert.Equal(t, probetest.Absent, start(t, server()).Check().Status)
	assert.Equal(t, probetest.Unknown, start(t, server("eth0"), in("eth0", files{"speed": "fast"})).Check().Status)
}

func TestSettingsExcusePorts(t *testing.T) {
	uneven := server("eth0", "eth1").With(in("eth1", files{"speed": "10000"}))
	for _, settings := range []string{"mixedSpeeds: true", "ignore: ['eth[1-9]']"} {
		assert.Equal(t, probetest.OK, probetest.Start(t, Definition, settings, uneven).Check().Status, settings)
	}
	assert.ErrorContains(t, (&Config{Ignore: []string{"eth["}}).Validate(), "not a pattern")
}

func TestAPortStaysInUseWhenItsRoutesGoWithItsLink(t *testing.T) {
	a := start(t, server("eth0", "eth1"))
	a.Check()
	a.Write(routes("eth0").With(in("eth1", unplugged)))
	a.Restart()
	assert.Equal(t, []string{"LinkDown eth1"}, a.Check().Problems())
	a.Write(in("eth1", files{"flags": "0x1002"}))
	assert.Empty(t, a.Check().Problems(), "it was set down")
}

func TestASpeedBelowThePast(t *testing.T) {
	a := start(t, server(), bonded)
	a.Check()
	a.Write(in("eth0", files{"speed": "10000"}).With(in("eth1", files{"speed": "10000"})))
	a.Reboot()
	a.Advance(time.Hour)
	assert.Equal(t, []string{"LinkSlow eth0", "LinkSlow eth1"}, a.Check().Problems())
	a.Ack()
	assert.Empty(t, a.Check().Problems())
}

func TestCountsWarnByTheirRate(t *testing.T) {
	for file, tc := range map[string]struct {
		format    string
		few, many int
		want      string
	}{
		"sys/class/net/eth0/carrier_down_count":       {"%d", 2, 5, "LinkFlapping eth0"},
		"sys/class/net/eth0/statistics/rx_crc_errors": {"%d", 20, 500, "NICCRCErrors eth0"},
		"answers/netdev/eth0/fec-uncorrectable.json":  {`{"value": %d}`, 20, 500, "NICFECErrors eth0"},
	} {
		count := func(n int) files { return files{file: fmt.Sprintf(tc.format, n)} }
		a := start(t, server("eth0"), count(1))
		a.Check()
		a.Advance(time.Minute)
		a.Write(count(tc.few))
		assert.Empty(t, a.Check().Problems(), file)
		a.Advance(time.Minute)
		a.Write(count(tc.many))
		assert.Equal(t, []string{tc.want}, a.Check().Problems(), file)
		a.Advance(31 * time.Minute)
		assert.Empty(t, a.Check().Problems(), file)
	}
}

// records are drivers' words by what each, logged three times, must raise.
var records = map[string][]string{
	"NICReset eth0": {
		"ena 0000:3b:00.0 eth0: Keep alive watchdog timeout.",
		"ena 0000:3b:00.0 eth0: The number of lost tx completions is above the threshold (130 > 128). Reset the device",
		"gve 0000:3b:00.0: Device requested reset.",
		"e1000e 0000:3b:00.0 eth0: Reset adapter unexpectedly",
		"bnxt_en 0000:3b:00.0 eth0: Fatal firmware reset event, data1: 0x201, data2: 0x4, min wait 200 ms, max wait 4200 ms",
		"bnx2x: [bnx2x_attn_int_deasserted3:4323(eth0)]MC assert!",
		"bnx2x: [bnx2x_panic_dump:923(eth0)]begin crash dump -----------------",
		"bnxt_en 0000:3b:00.0 eth0: Error (timeout: 500015) msg {0x23 0x4f1} len:0",
		"i40e 0000:3b:00.0: TX driver issue detected, PF reset issued",
		"ice 0000:3b:00.0: Malicious Driver Detection event TX_TCLAN detected on PF",
		"iavf 0000:3b:00.0: Never saw reset",
		"mlx5_core 0000:3b:00.0 eth0: ERR CQE on SQ: 0x1a2",
		"[qede_recovery_handler:2573(eth0)]Starting a recovery process",
	},
	"NICFailed eth0": {
		"ena 0000:3b:00.0: Reset attempt failed. Can not reset the device",
		"ixgbe 0000:3b:00.0: Adapter removed",
		"igb 0000:3b:00.0 eth0: PCIe link lost, device now detached",
		"ice 0000:3b:00.0: Rebuild failed, unload and reload driver",
		"i40e 0000:3b:00.0: PF reset failed, -15",
		"bnxt_en 0000:3b:00.0 eth0: Firmware reset aborted",
	},
	"NICDidNotStart 0000:5e:00.0": {
		"ixgbe: probe of 0000:5e:00.0 failed with error -95",
		"mlx5_core 0000:5e:00.0: probe with driver mlx5_core failed with error -110",
		"i40e 0000:5e:00.0: Firmware recovery mode detected. Limiting functionality.",
	},
	"LinkFlapping eth0": {
		"ixgbe 0000:3b:00.0 eth0: NIC Link is Down",
		"igb 0000:3b:00.0 eth0: igb: eth0 NIC Link is Down",
		"i40e 0000:3b:00.0: eth0: NIC Link is Down",
		"mlx5_core 0000:3b:00.0 eth0: Link down",
		"e1000e: eth0 NIC Link is Down",
		"mlx4_en: eth0: Link Down",
		"gve 0000:3b:00.0 eth0: Device link is down.",
		"[qede_link_update:2546(eth0)]Link is down",
	},
}

func TestDriversWords(t *testing.T) {
	for want, texts := range records {
		for _, text := range texts {
			a := start(t, server("eth0"))
			a.Log(text, text, text)
			assert.Equal(t, []string{want}, a.Check().Problems(), text)

			a = start(t, server("eth0"))
			for range 3 {
				a.Log(probetest.Forgeries(text)...)
			}
			assert.Empty(t, a.Check().Problems(), "forged: %s", text)

			if want != "NICDidNotStart 0000:5e:00.0" {
				a = start(t, server("eth1"))
				a.Log(text, text, text)
				assert.Empty(t, a.Check().Problems(), "unused: %s", text)
			}
		}
	}
}

func TestResetsThatKeepComingFailUnlessThereIsASpare(t *testing.T) {
	for want, host := range map[probetest.Status]files{probetest.Fail: server("eth0"), probetest.Warn: server().With(bonded)} {
		a := start(t, host)
		for range 3 {
			a.Advance(10 * time.Minute)
			a.Log(records["NICReset eth0"][0], "ena 0000:3b:00.0: Device reset completed successfully")
		}
		assert.Equal(t, want, a.Check().Status)
	}
}

func TestAResetAfterATransmitTimeoutIsTheKernelProbes(t *testing.T) {
	a := start(t, server("eth0"))
	a.Log("NETDEV WATCHDOG: eth0 (igb): transmit queue 0 timed out", "igb 0000:3b:00.0 eth0: Reset adapter")
	assert.Empty(t, a.Check().Problems())
}

func TestResetsThatAreNotTheNICsFaultNeverFail(t *testing.T) {
	const down, up, reset = "igb 0000:3b:00.0 eth0: NIC Link is Down", "igb 0000:3b:00.0 eth0: NIC Link is Up", "igb 0000:3b:00.0 eth0: Reset adapter"
	for name, tc := range map[string]struct {
		log  []string
		want probetest.Status
	}{
		"for want of a link":  {[]string{down, reset, up}, probetest.OK},
		"with a link":         {[]string{down, up, reset}, probetest.Fail},
		"of a pod's function": {[]string{"ice 0000:3b:00.0: 1 Tx Malicious Driver Detection events detected on PF 0 VF 3 MAC 02:00:00:00:00:01"}, probetest.OK},
		"of one queue":        {[]string{"mlx5_core 0000:3b:00.0 eth0: ERR CQE on SQ: 0x1a2"}, probetest.Warn},
		"of a NIC that left":  {[]string{"iavf 0000:3b:02.1: Hardware reset detected"}, probetest.Warn},
	} {
		a := start(t, server("eth0"))
		for range 3 {
			a.Advance(15 * time.Minute)
			a.Log(tc.log...)
		}
		assert.Equal(t, tc.want, a.Check().Status, name)
	}
}

func TestADriverThatIsLoadedAgainMendsItsNIC(t *testing.T) {
	for failed, back := range map[string]string{
		"ena 0000:3b:00.0: Reset attempt failed. Can not reset the device": "ena 0000:3b:00.0: Elastic Network Adapter (ENA) found at mem febf4000",
		"gve 0000:3b:00.0: Reset failed! !!! DISABLING ALL QUEUES !!!":     "gve 0000:3b:00.0 eth0: Device link is up.",
	} {
		a := start(t, server("eth0"))
		a.Log(failed)
		assert.Equal(t, probetest.Fail, a.Check().Status, failed)
		a.Advance(time.Minute)
		a.Log(back)
		assert.Equal(t, probetest.OK, a.Check().Status, back)
	}
}

func TestFailuresAreMended(t *testing.T) {
	for want, host := range map[string]files{"NICFailed eth0": server("eth0"), "SpareNICFailed eth0": server().With(bonded)} {
		a := start(t, host, in("eth0", unplugged))
		a.Log("i40e 0000:3b:00.0: PF reset failed, -15", "ixgbe: probe of 0000:5e:00.0 failed with error -5")
		assert.ElementsMatch(t, []string{want, "NICDidNotStart 0000:5e:00.0"}, a.Check().Problems())

		a.Advance(time.Minute)
		a.Write(in("eth0", files{"carrier": "1"}).With(files{"sys/bus/pci/devices/0000:5e:00.0/net/eth7/": ""}))
		a.Log("i40e 0000:3b:00.0 eth0: NIC Link is Up, 25 Gbps Full Duplex, Flow Control: None")
		assert.Empty(t, a.Check().Problems())
	}
}

func TestNothingThatAnUnusedPortDoesIsAFinding(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	a := start(t, server("eth1"))
	for step := range 100 {
		a.Write(in("eth0", files{
			"carrier": fmt.Sprint(random.IntN(2)), "speed": fmt.Sprint(random.IntN(100) * 1000), "flags": fmt.Sprint(0x1002 + random.IntN(2)),
			"carrier_down_count": fmt.Sprint(step * 9), "statistics/rx_crc_errors": fmt.Sprint(step * 900),
		}))
		texts := records[[]string{"NICReset eth0", "NICFailed eth0", "LinkFlapping eth0"}[random.IntN(3)]]
		a.Log(texts[random.IntN(len(texts))])
		a.Advance(time.Duration(random.IntN(120)) * time.Second)
		assert.Equal(t, probetest.OK, a.Check().Status)
	}
}

func TestParseFEC(t *testing.T) {
	reply := func(counts ...uint64) []byte {
		attributes := netlink.NewAttributeEncoder()
		attributes.Nested(fecStats, func(stats *netlink.AttributeEncoder) error {
			stats.Uint64(fecUncorrectable-1, 123456) // the corrected ones
			list, err := binary.Append(nil, binary.NativeEndian, counts)
			stats.Bytes(fecUncorrectable, list)
			return err
		})
		data, err := attributes.Encode()
		require.NoError(t, err)
		return data
	}
	total, err := parseFEC(reply(9, 4, 5))
	assert.NoError(t, err)
	assert.EqualValues(t, 9, total)
	_, err = parseFEC(reply())
	assert.Error(t, err, "a driver that keeps no count sends an empty list")
}
