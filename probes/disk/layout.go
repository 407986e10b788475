package disk

import (
	"errors"
	"path"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/blockdev"
	"nodefit.io/nodefit/probes/internal/lazy"
	"nodefit.io/nodefit/probes/internal/storage"
)

const blockDir = "/sys/class/block"

var (
	driveName     = lazy.Regexp(`^sd[a-z]+$`)
	partitionName = lazy.Regexp(`^(sd[a-z]+)\d+$`)
	arrayName     = lazy.Regexp(`^md(?:\d+|_\w+)$`)
)

// A layout is one reading of the host's block devices.
type layout struct {
	host *host.Host
	// devices are the names of all of them, sorted.
	devices []string
	drives  []drive
	arrays  []array
}

func readLayout(h *host.Host, drives *driveReader) (l layout, err error) {
	l.host = h
	if l.devices, err = h.List(blockDir); err != nil {
		return l, err
	}
	var drivesErr, arraysErr error
	l.drives, drivesErr = drives.read(h, l.named("sd", driveName().MatchString))
	l.arrays, arraysErr = readArrays(h, l.named("md", arrayName().MatchString))
	return l, errors.Join(drivesErr, arraysErr)
}

func (l layout) named(prefix string, matches func(string) bool) (names []string) {
	for _, name := range l.devices {
		if strings.HasPrefix(name, prefix) && matches(name) {
			names = append(names, name)
		}
	}
	return names
}

// hasMapped reports whether there is any device-mapper device.
func (l layout) hasMapped() bool {
	return slices.ContainsFunc(l.devices, func(name string) bool { return strings.HasPrefix(name, "dm-") })
}

// hasOpticalDriveAt reports whether there is one on the port that a name such as "ata2.00" is on.
func (l layout) hasOpticalDriveAt(name string) bool {
	port, _, _ := strings.Cut(name, ".")
	return slices.ContainsFunc(l.devices, func(device string) bool {
		if !strings.HasPrefix(device, "sr") {
			return false
		}
		sysfs, _ := l.host.Readlink(path.Join(blockDir, device))
		return strings.Contains(sysfs, "/"+port+"/")
	})
}

func (l layout) has(device string) bool {
	_, found := slices.BinarySearch(l.devices, device)
	return found
}

// beneath returns what a device is directly built on.
func (l layout) beneath(device string) []string {
	if m := partitionName().FindStringSubmatch(device); m != nil {
		return m[1:] // even if it has gone from sysfs
	}
	return blockdev.Beneath(l.host, device)
}

// mapperName returns the name that a device-mapper device was given, or else the kernel's.
func (l layout) mapperName(device string) string {
	if name, err := l.host.Text(path.Join(blockDir, device, "dm/name")); err == nil {
		return name
	}
	return device
}

// hostDevices returns every device under a filesystem that the host itself has mounted.
func (l layout) hostDevices(table *storage.Table) []string {
	var mounted []string
	for _, m := range table.HostMounts {
		mounted = append(mounted, blockdev.OfMount(l.host, m)...)
	}
	return blockdev.Stack(l.host, slices.Compact(slices.Sorted(slices.Values(mounted))))
}

// podDevices returns the devices that serve pods' volumes and no mount of the host's.
// It reads a file of every device, so it is only for when something is wrong.
func (l layout) podDevices(table *storage.Table) []string {
	volumes := slices.DeleteFunc(slices.Clone(l.devices), func(device string) bool { return !table.IsVolume(l.host, device) })
	if len(volumes) == 0 {
		return nil
	}
	// A folder of the host's that is bound into a pod shows as a volume too.
	hosts := l.hostDevices(table)
	return slices.DeleteFunc(blockdev.Stack(l.host, volumes), func(device string) bool { return slices.Contains(hosts, device) })
}
