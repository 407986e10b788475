//go:build vm

package vm

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/need"
)

// sockets are two NUMA nodes of two CPUs each, which share the guest's 1024 MiB.
func sockets(firstMiB int) part {
	return part{flags: fmt.Sprintf(`-smp 4,sockets=2,cores=2
		-object memory-backend-ram,id=ram0,size=%dM -numa node,nodeid=0,cpus=0-1,memdev=ram0
		-object memory-backend-ram,id=ram1,size=%dM -numa node,nodeid=1,cpus=2-3,memdev=ram1`, firstMiB, 1024-firstMiB)}
}

// drive is an NVMe drive in a hot-plug slot. QEMU knows it as driveN.
func drive(n int) part {
	return part{
		flags: fmt.Sprintf(`-device pcie-root-port,id=slot%[1]d,chassis=1,slot=%[1]d
			-blockdev null-co,node-name=flash%[1]d,size=4294967296,read-zeroes=on -device %[2]s`, n, driveDevice(n)),
		setup: fmt.Sprintf("modprobe nvme; until [ -e /dev/nvme%dn1 ]; do sleep 0.2; done", n),
	}
}

func driveDevice(n int) string {
	return fmt.Sprintf("nvme,id=drive%[1]d,serial=SERIAL%[1]d,drive=flash%[1]d,bus=slot%[1]d", n)
}

// lacp is bond0 of eth0 and eth1, whose cables QEMU knows as nic0 and nic1. They
// lead to eth2 and eth3, whose bond plays the switch from a network namespace
// where nodefit does not look. Run "switch COMMAND" to work there.
var lacp = part{
	flags: nic(0, 0) + nic(1, 1) + nic(2, 0) + nic(3, 1),
	setup: `modprobe virtio_net; modprobe bonding max_bonds=0
		unshare -n sleep 2147483647 & pid=$!
		printf '#!/bin/sh\nexec nsenter -t %s -n "$@"\n' $pid >/bin/switch; chmod +x /bin/switch
		while [ "$(readlink /proc/$pid/ns/net)" = "$(readlink /proc/1/ns/net)" ]; do sleep 0.1; done
		lacp="type bond mode 802.3ad miimon 100 lacp_rate fast"
		full-ip link add bond0 up $lacp
		for bond in switch0 switch1; do switch full-ip link add $bond up $lacp; done
		for nic in eth0 eth1; do full-ip link set $nic master bond0; done
		for nic in eth2 eth3; do full-ip link set $nic netns $pid; switch full-ip link set $nic master switch0; done`,
}

func nic(n, cable int) string {
	return fmt.Sprintf(" -netdev hubport,id=port%[1]d,hubid=%[2]d -device virtio-net-pci,id=nic%[1]d,netdev=port%[1]d,speed=10000,duplex=full,romfile=", n, cable)
}

// sink takes all that is sent on a cable, and passes on none of it. With no far end, a NIC's queue would never drain.
func sink(cable int) string {
	return fmt.Sprintf(" -netdev user,id=sink%[1]d,restrict=on,ipv6=off -netdev hubport,id=far%[1]d,hubid=%[1]d,netdev=sink%[1]d", cable)
}

// card is a PCIe network card that reports errors by AER. QEMU knows it as card.
var card = part{flags: "-device pcie-root-port,id=cardslot,chassis=2 -device virtio-net-pci,id=card,bus=cardslot,aer=on,romfile="}

const podVolume = "/var/lib/kubelet/pods/6f1d0c0e-58a4-4b7e-9d53-2f0c7a1be9a1/volumes/kubernetes.io~csi/data/mount"

// disks are two ext4 filesystems: the kubelet's on vda, and a pod's on vdb.
func disks(t *testing.T) part {
	p := part{setup: `modprobe -a virtio_blk crc32c_generic ext4
		mkdir -p /var/lib/kubelet; mount -t ext4 /dev/vda /var/lib/kubelet
		mkdir -p ` + podVolume + `; mount -t ext4 /dev/vdb ` + podVolume}
	for _, name := range []string{"node", "pod"} {
		p.flags += fmt.Sprintf(" -blockdev file,node-name=%[1]s,filename=%[2]s -device virtio-blk-pci,drive=%[1]s", name, ext4Image(t))
	}
	return p
}

// ext4Image makes a file of 20 MiB with a filesystem in the first 16, which leaves room for an md superblock.
func ext4Image(t *testing.T) string {
	image := filepath.Join(t.TempDir(), "image")
	out, err := exec.Command(need.Program(t, "mkfs.ext4", "e2fsprogs"), "-q", image, "16M").CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.NoError(t, os.Truncate(image, 20<<20))
	return image
}

// mirror is md0, a RAID 1 of the SATA drives sda and sdb, which holds the kubelet's folder.
func mirror(t *testing.T) part {
	p := part{setup: `modprobe -a ahci sd_mod raid1 crc32c_generic ext4
		until [ -e /dev/sda ] && [ -e /dev/sdb ]; do sleep 0.2; done
		MDADM_NO_UDEV=1 mdadm --create /dev/md0 --run --assume-clean --metadata=1.0 --level=1 -n2 /dev/sda /dev/sdb
		mkdir -p /var/lib/kubelet; mount -t ext4 /dev/md0 /var/lib/kubelet`}
	first := ext4Image(t)
	blocks, err := os.ReadFile(first)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(first+"-copy", blocks, 0o644))
	for n, image := range []string{first, first + "-copy"} {
		p.flags += fmt.Sprintf(" -blockdev file,node-name=sata%[1]d,filename=%[2]s -device ide-hd,bus=ide.%[1]d,drive=sata%[1]d", n, image)
	}
	return p
}

// san is the multipath device "san", with the paths sda and sdb, which holds the kubelet's folder.
func san(t *testing.T) part {
	p := part{
		flags: "-device virtio-scsi-pci",
		setup: `modprobe -a virtio_scsi sd_mod dm-multipath dm-round-robin crc32c_generic ext4
			until [ -e /dev/sda ] && [ -e /dev/sdb ]; do sleep 0.2; done
			dmsetup --noudevsync create san --uuid mpath-san --table '0 40960 multipath 0 0 1 1 round-robin 0 2 1 8:0 1 8:16 1'
			mkdir -p /var/lib/kubelet; mount -t ext4 /dev/dm-0 /var/lib/kubelet`,
	}
	image := ext4Image(t)
	for n := range 2 {
		p.flags += fmt.Sprintf(" -blockdev file,node-name=path%[1]d,filename=%[2]s,locking=off -device scsi-hd,drive=path%[1]d,share-rw=on", n, image)
	}
	return p
}

// cgroups mounts cgroup v2, with the system's services and the pods where systemd puts them.
var cgroups = part{setup: `cd /sys/fs; mount -t cgroup2 none cgroup; cd cgroup
	mkdir -p system.slice/kubelet.service system.slice/backup.service ` + podCgroup + `
	for parent in . system.slice kubepods.slice; do echo +pids +memory >$parent/cgroup.subtree_control; done`}

const podCgroup = "kubepods.slice/kubepods-pod6f1d0c0e_58a4_4b7e_9d53_2f0c7a1be9a1.slice"

// softRoCE is an RDMA adapter in software, rxe0, whose cable QEMU knows as nic0.
var softRoCE = part{
	flags: nic(0, 0),
	setup: "modprobe -a virtio_net crc32_generic rdma_rxe; ip link set eth0 up; rdma link add rxe0 type rxe netdev eth0",
}

// screen is the kind of graphics chip that older servers have for their console.
// Its maker also makes GPUs.
var screen = part{flags: "-device ati-vga,romfile="}

// uplink is a NIC that reaches one port of this machine's loopback, as
// 10.96.0.1:443, and nothing else. It must be the last NIC.
func uplink(t *testing.T, port uint16) part {
	relay := filepath.Join(t.TempDir(), "relay")
	script := fmt.Sprintf("#!/bin/sh\nexec %s nc 127.0.0.1 %d\n", need.Program(t, "busybox", "busybox-static"), port)
	require.NoError(t, os.WriteFile(relay, []byte(script), 0o755))
	return part{
		flags: "-netdev user,id=uplink,restrict=on,ipv6=off,net=10.96.0.0/24,guestfwd=tcp:10.96.0.1:443-cmd:" + relay +
			" -device virtio-net-pci,netdev=uplink,romfile=",
		setup: `modprobe virtio_net; nic=$(ls /sys/class/net | grep eth | tail -n 1)
			ip addr add 10.96.0.15/24 dev $nic; ip link set $nic up`,
	}
}
