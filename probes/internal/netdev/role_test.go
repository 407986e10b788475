package netdev

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRoles(t *testing.T) {
	const address = "0000:3b:00.0"
	up := files{"lo/": "", "eth0/flags": "0x1003", "eth0/carrier": "1"}
	noRoutes := files{"proc/net/route": "Iface\tDestination\neth00\t00000000\n"}
	for name, tc := range map[string]struct {
		interfaces, more files
		asked            string
		want             Role
	}{
		"with a route":       {up, files{"proc/net/route": "Iface\tDestination\neth0\t00000000\n"}, "eth0", Vital},
		"with an address":    {up, noRoutes.With(files{"answers/netdev/eth0/addressed.json": `{"value": true}`}), "eth0", Vital},
		"under a VLAN":       {up.With(files{"eth0/upper_eth0.7": "-> ../eth0.7"}), noRoutes, "eth0", Vital},
		"in a bridge":        {up.With(files{"eth0/master": "-> ../br0", "br0/bridge/": ""}), noRoutes, "eth0", Vital},
		"under a cloud NIC":  {up.With(files{"eth0/master": "-> ../eth1", "eth1/device/": ""}), noRoutes, "eth0", Spare},
		"up and bare":        {up, noRoutes, "eth0", Unused},
		"set down":           {up.With(files{"eth0/flags": "0x1002"}), nil, "eth0", Unused},
		"without the routes": {up, nil, "eth0", Vital},
		"by its address":     {up, noRoutes.With(files{"sys/bus/pci/devices/" + address + "/net/eth0/": ""}), address, Unused},
		"a pod's function":   {up, files{"sys/bus/pci/devices/" + address + "/physfn": "-> ../0000:3b:00.1"}, address, Unused},
		"without a PCI bus":  {up, nil, address, Vital},
		"a device that left": {up, files{"sys/bus/pci/devices/0000:00:00.0/": ""}, address, Spare},
	} {
		roles := Roles{Host: hostWith(t, tc.interfaces, tc.more)}
		port := roles.Of(tc.asked, "")
		if tc.asked == address {
			port = roles.Of("", address)
		}
		assert.Equal(t, tc.want, port.Role, name)
	}
}

func TestAPodsPortIsNotTakenForTheHostsOfTheSameName(t *testing.T) {
	const hosts, pods = "0000:3b:00.0", "0000:3b:02.1"
	roles := Roles{Host: hostWith(t,
		files{"lo/": "", "eth0/flags": "0x1003", "eth0/device": "-> ../../../bus/pci/devices/" + hosts},
		files{"sys/bus/pci/devices/" + hosts + "/net/eth0/": "", "sys/bus/pci/devices/" + pods + "/net/": ""})}
	assert.Equal(t, Port{Name: "eth0", Role: Vital}, roles.Of("eth0", hosts))
	assert.Equal(t, Port{Name: pods, Role: Unused}, roles.Of("eth0", pods))
	assert.Equal(t, Port{Name: "eth0", Role: Vital}, roles.Of("ens1", hosts), "it was renamed since")
}
