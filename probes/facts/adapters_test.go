package facts

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes/probetest"
)

const (
	netDir        = "/sys/class/net"
	virtualNetDir = "/sys/devices/virtual/net"
)

func adapter(name string, mbps int) files {
	dir := netDir + "/" + name
	return files{dir + "/device/": "", dir + "/speed": fmt.Sprint(mbps), dir + "/carrier": "1", dir + "/carrier_up_count": "1"}
}

// down is an adapter without a link, that has had one so many times since boot.
func down(name string, times int) files {
	dir := netDir + "/" + name
	return adapter(name, -1).With(files{dir + "/carrier": "0", dir + "/carrier_up_count": fmt.Sprint(times)})
}

func bond(mode, members string) files {
	return files{netDir + "/bonding_masters": "bond0", netDir + "/bond0/bonding/mode": mode, netDir + "/bond0/bonding/slaves": members}
}

func firmware(name, version string) files {
	return files{"answers/firmware/" + name + ".json": fmt.Sprintf(`{"value": %q}`, version)}
}

func TestNetwork(t *testing.T) {
	pair := adapter("a", 25000).With(adapter("b", 25000), adapter("mgmt", 1000))
	for name, tc := range map[string]struct {
		files files
		want  features
	}{
		"the fastest link":                {pair, features{"network.gbps": "25"}},
		"LACP adds its members up":        {pair.With(bond("802.3ad 4", "a b")), features{"network.gbps": "50"}},
		"a standby adds nothing":          {pair.With(bond("active-backup 1", "a b")), features{"network.gbps": "25"}},
		"a member that is down counts":    {pair.With(bond("802.3ad 4", "a b"), down("b", 1)), features{"network.gbps": "50"}},
		"a port that was never cabled":    {pair.With(down("spare", 0)), features{"network.gbps": "25"}},
		"a link that went down unseen":    {adapter("mgmt", 1000).With(down("fast", 1)), features{}},
		"a speed that cannot be read":     {pair.With(files{netDir + "/a/speed": "-> speed"}), features{}},
		"virtio has no speed or firmware": {adapter("eth0", -1).With(firmware("eth0", "")), features{}},
		"veths and VFs do not count": {
			adapter("a", 1000).With(adapter("vf", 100000), files{netDir + "/vf/device/physfn/": "", netDir + "/veth1/speed": "10000"}),
			features{"network.gbps": "1"},
		},
		"a capable adapter": {
			pair.With(firmware("a", "28.39.1002 (MT_0000000838)"), firmware("b", "28.39.1002 (MT_0000000839)"), firmware("mgmt", "FFV22.31.6 bc 5720-v1.39"),
				files{netDir + "/a/device/sriov_totalvfs": "16", netDir + "/b/device/ptp/ptp0/": ""}),
			features{"network.gbps": "25", "network.sriov": "true", "network.ptp": "true", "network.firmware": "28.39.1002"},
		},
		"firmware that differs": {
			pair.With(firmware("a", "4.40 0x8001c967 1.3534.0"), firmware("b", "4.20 0x80017785 1.3346.0")),
			features{"network.gbps": "25", "network.firmware": "mixed"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			node := probetest.New(t, tc.files)
			assert.Equal(t, tc.want, withPrefixes(node.Check(New(node.Env(), Config{})).Features, ""))
		})
	}
}

func TestNetworkFaultsChangeNoLabel(t *testing.T) {
	node := probetest.New(t, adapter("fast", 100000).With(adapter("mgmt", 1000), firmware("fast", "1.1"), firmware("mgmt", "2.2"), files{netDir + "/fast/device/ptp/": ""}))
	check := func() features { return node.Check(New(node.Env(), Config{})).Features }
	want := features{"network.gbps": "100", "network.firmware": "1.1", "network.ptp": "true"}
	require.Equal(t, want, check())

	node.Write(down("fast", 1))
	assert.Equal(t, want, check(), "the cable is pulled")
	node.Reboot()
	node.Write(down("fast", 0))
	assert.Equal(t, want, check(), "and is still out after a reboot")
	node.Remove(netDir + "/fast")
	assert.Equal(t, want, check(), "the driver is unloaded")
	assert.Equal(t, want, check())

	node.Reboot()
	assert.Equal(t, features{"network.gbps": "1", "network.firmware": "2.2"}, check(), "the card has been taken out")
}

func TestAMissingAdapterChangesNoLabelOnAHostWithoutABootID(t *testing.T) {
	noBootID := files{"proc/sys/kernel/random/boot_id": ""}
	node := probetest.New(t, adapter("fast", 100000).With(adapter("mgmt", 1000), noBootID))
	gbps := func() string { return node.Check(New(node.Env(), Config{})).Features["network.gbps"] }
	require.Equal(t, "100", gbps())
	node.Remove(netDir + "/fast")
	assert.Equal(t, "100", gbps())
}

func TestAnAcknowledgementForgetsALinkThatIsDown(t *testing.T) {
	node := probetest.New(t, adapter("fast", 100000).With(adapter("mgmt", 1000)))
	gbps := func() string { return node.Check(New(node.Env(), Config{})).Features["network.gbps"] }
	require.Equal(t, "100", gbps())
	node.Reboot()
	node.Write(down("fast", 0))
	require.Equal(t, "100", gbps())
	node.Ack()
	assert.Equal(t, "1", gbps())
}

func TestVirtualInterfacesAreNeverOpened(t *testing.T) {
	// Opening this one would fail, and be reported.
	node := probetest.New(t, adapter("eth0", 10000).With(files{netDir + "/veth1": "-> veth1", virtualNetDir + "/veth1/": ""}))
	outcome := node.Check(New(node.Env(), Config{}))
	assert.Equal(t, features{"network.gbps": "10"}, outcome.Features)
	assert.Empty(t, outcome.Findings)
}
