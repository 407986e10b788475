//go:build vm

package vm

import "testing"

// ports are eth0 with a route, eth1 with only an IPv6 address, and eth2, which is up and unused.
var ports = part{
	flags: nic(0, 0) + nic(1, 0) + nic(2, 0) + sink(0),
	setup: `modprobe virtio_net
		for nic in eth0 eth1 eth2; do ip link set $nic up; done
		ip addr add 10.9.0.2/24 dev eth0; full-ip addr add fd00::2/64 dev eth1 nodad`,
}

func TestNIC(t *testing.T) {
	g := boot(t, ports, part{flags: "-netdev hubport,id=intel,hubid=0 -device e1000e,netdev=intel,romfile="})
	g.configure(t, "probes: {nic: {bootGrace: 0s}}")
	g.expect(t, "nic", "ok")

	t.Run("an unused port, one in use, then all", func(t *testing.T) {
		g.setCable(t, 2, "off")
		g.await(t, "grep -qx 0 /sys/class/net/eth2/carrier")
		g.expect(t, "nic", "ok")
		g.setCable(t, 1, "off")
		g.expect(t, "nic", "warn: LinkDown eth1")
		g.setCable(t, 0, "off")
		g.expect(t, "nic", "fail: NoLink eth0, NoLink eth1")
		g.setCable(t, 0, "on")
		g.setCable(t, 1, "on")
		g.expect(t, "nic", "ok")
	})

	t.Run("slower than its sibling", func(t *testing.T) {
		g.run(t, "ethtool -s eth1 speed 1000 duplex full")
		g.expect(t, "nic", "warn: LinkSlow eth1")
		g.run(t, "ethtool -s eth1 speed 10000 duplex full")
		g.expect(t, "nic", "ok")
	})

	t.Run("a NIC stops sending, and its reset is no second finding", func(t *testing.T) {
		g.run(t, `modprobe e1000e; ip link set eth3 up; ip addr add 10.8.0.2/24 dev eth3
			until grep -qx 1 /sys/class/net/eth3/carrier; do sleep 0.2; done
			setpci -s $(basename $(readlink /sys/class/net/eth3/device)) COMMAND=0:4
			arping -I eth3 -c 600 10.8.0.1 >/dev/null 2>&1 &`)
		g.expect(t, "kernel", "warn: TransmitTimeout eth3")
		g.run(t, `dmesg | grep -q 'Reset adapter'; ip link set eth3 down
			setpci -s $(basename $(readlink /sys/class/net/eth3/device)) COMMAND=4:4; ip link set eth3 up`)
		g.expect(t, "nic", "ok")
	})
}
