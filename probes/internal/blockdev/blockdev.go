// Package blockdev reads the host's block devices from sysfs: which ones hold a
// mount, what they are built on, and whether they are the node's own hardware.
//
// A device is named as the kernel names it in its log, such as "sda1" or "dm-0".
package blockdev

import (
	"path"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/mounts"
	"nodefit.io/nodefit/probes/internal/volume"
)

const (
	classDir = "/sys/class/block"
	// sectorSize is the unit of a size in sysfs, whatever the device's own sector size.
	sectorSize = 512
)

// Number returns a device's "major:minor".
func Number(h *host.Host, device string) (string, error) {
	return h.Text(path.Join(classDir, device, "dev"))
}

// Size returns the size in bytes of the device with the given sysfs folder. It
// takes a folder because the paths of a multipath NVMe namespace are listed only
// under their controllers.
func Size(h *host.Host, dir string) (uint64, error) {
	sectors, err := h.Uint(path.Join(dir, "size"))
	return sectors * sectorSize, err
}

// OfMount returns the devices that a mount is on: one, or several for btrfs.
// A filesystem with no block device, such as an overlay, has none.
func OfMount(h *host.Host, m mounts.Mount) []string {
	// The number is exact, where the source may be an alias such as /dev/root.
	if target, err := h.Readlink(path.Join("/sys/dev/block", m.Number)); err == nil {
		return []string{path.Base(target)}
	}
	if !strings.HasPrefix(m.Source, "/dev/") {
		return nil
	}
	device := kernelName(h, m.Source)
	if m.Type == "btrfs" {
		return btrfsMembers(h, device)
	}
	return []string{device}
}

// kernelName turns a path such as /dev/mapper/vg-root into a name such as dm-0.
func kernelName(h *host.Host, source string) string {
	if resolved, err := h.Resolve(source); err == nil {
		source = resolved
	}
	alias, mapped := strings.CutPrefix(source, "/dev/mapper/")
	if mapped { // without udev, or without the host's /dev, it is no symlink
		devices, _ := h.Numbered(classDir, "dm-")
		for _, device := range devices {
			if name, _ := h.Text(path.Join(classDir, device, "dm/name")); name == alias {
				return device
			}
		}
	}
	return path.Base(source)
}

// btrfsMembers returns all the devices of the filesystem that device is part
// of, since btrfs may log under any of them.
func btrfsMembers(h *host.Host, device string) []string {
	const dir = "/sys/fs/btrfs"
	ids, _ := h.List(dir)
	ids = slices.DeleteFunc(ids, func(id string) bool { return id == "features" || id == "debug" })
	for _, id := range ids {
		members, _ := h.List(path.Join(dir, id, "devices"))
		// btrfs has no device number by which to resolve /dev/root. If there is only
		// one btrfs filesystem, it must be that one.
		if slices.Contains(members, device) || device == "root" && len(ids) == 1 && len(members) > 0 {
			return members
		}
	}
	return []string{device}
}

// Stack returns devices and all that they are built on: the disk of a
// partition, and the members of a device-mapper or md device.
func Stack(h *host.Host, devices []string) []string {
	stack := slices.Clone(devices)
	for i := 0; i < len(stack); i++ {
		for _, device := range Beneath(h, stack[i]) {
			if !slices.Contains(stack, device) {
				stack = append(stack, device)
			}
		}
	}
	return stack
}

// Beneath returns what a device is directly built on.
func Beneath(h *host.Host, device string) []string {
	dir := path.Join(classDir, device)
	beneath, _ := h.List(path.Join(dir, "slaves"))
	if target, err := h.Readlink(dir); err == nil && h.Exists(path.Join(dir, "partition")) {
		beneath = append(beneath, path.Base(path.Dir(target)))
	}
	return beneath
}

// notLocalMarks are the parts of a sysfs path that show that a disk is not built
// into the node: iSCSI, Fibre Channel, NVMe fabrics, a hypervisor's bus, and USB,
// which includes a BMC's virtual media.
var notLocalMarks = []string{"/session", "/rport-", "/nvme-fabrics/", "/virtio", "/VMBUS", "/usb"}

// IsLocal reports whether a disk is hardware in the node. A SCSI or NVMe disk
// that is no longer in sysfs counts as local, since a dead disk is removed from it.
func IsLocal(h *host.Host, disk string) bool {
	if !strings.HasPrefix(disk, "sd") && !strings.HasPrefix(disk, "nvme") {
		return false
	}
	dir := path.Join(classDir, disk)
	target, _ := h.Readlink(dir)
	if slices.ContainsFunc(notLocalMarks, func(mark string) bool { return strings.Contains(target, mark) }) {
		return false
	}
	// With native multipath, a namespace's device is its subsystem, which links to its controllers.
	controllers, _ := h.Numbered(path.Join(dir, "device"), "nvme")
	for _, c := range controllers {
		if transport, err := h.Text(path.Join(dir, "device", c, "transport")); err == nil && transport != "pcie" {
			return false
		}
	}
	model, _ := h.Text(path.Join(dir, "device/model"))
	return !volume.IsCloud(model)
}
