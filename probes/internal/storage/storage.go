// Package storage knows, from the host's mount table, which filesystems and block
// devices the node itself needs, and which hold pods' volumes.
package storage

import (
	"path"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/blockdev"
	"nodefit.io/nodefit/probes/internal/mounts"
)

// maxHostMounts bounds Table.HostMounts. A node has a handful.
const maxHostMounts = 256

// A Table is what one reading of the mount table showed. It never changes.
type Table struct {
	// Folders are those that the node needs, with their mounts.
	Folders []mounts.Folder
	// Needed are the filesystems on block devices that hold Folders.
	Needed []Filesystem
	// HostMounts are the mounts of block devices and file servers that are not for a pod, needed or not.
	HostMounts []mounts.Mount
	// Snapshotters are the mounts on folders in which containerd keeps images' layers.
	Snapshotters []mounts.Mount
	// volumes holds the names and numbers of devices that are mounted for pods.
	volumes map[string]bool
}

// A Filesystem is one that the node needs, on a block device.
type Filesystem struct {
	// Kind is its type, such as "ext4".
	Kind string
	// Devices are the kernel's names for what it is on: one, or several for btrfs.
	Devices []string
	// Stack holds Devices and every device beneath them.
	Stack []string
	// folders are the needed folders that it holds.
	folders []string
}

func (f Filesystem) String() string { return "the " + f.Kind + " filesystem on " + f.Devices[0] }

// FolderList names the needed folders that the filesystem holds, for a message.
func (f Filesystem) FolderList() string { return strings.Join(f.folders, ", ") }

// note takes one line of the mount table. For a pod's volume it copies the strings,
// which would otherwise keep the whole line in memory.
func (t *Table) note(m mounts.Mount, forPod bool) {
	onDevice := strings.HasPrefix(m.Source, "/dev/")
	switch {
	case !forPod:
		if strings.HasPrefix(path.Base(m.Point), "io.containerd.snapshotter.") && len(t.Snapshotters) < maxHostMounts {
			t.Snapshotters = append(t.Snapshotters, m)
		}
		if (onDevice || m.IsRemote()) && len(t.HostMounts) < maxHostMounts {
			t.HostMounts = append(t.HostMounts, m)
		}
	case m.Type == "devtmpfs": // a raw block volume is a bind mount of its device file
		t.volumes[strings.Clone(path.Base(m.Root))] = true
	case onDevice:
		t.volumes[strings.Clone(m.Number)] = true
		t.volumes[strings.Clone(path.Base(m.Source))] = true
	}
}

func filesystemsOf(h *host.Host, folders []mounts.Folder) []Filesystem {
	var all []Filesystem
	for _, f := range folders {
		devices := blockdev.OfMount(h, f.Mount)
		if len(devices) == 0 {
			continue
		}
		i := slices.IndexFunc(all, func(fs Filesystem) bool { return fs.Devices[0] == devices[0] })
		if i < 0 {
			all = append(all, Filesystem{Kind: f.Mount.Type, Devices: devices, Stack: blockdev.Stack(h, devices), folders: []string{f.Name}})
		} else if f.Exists && !slices.Contains(all[i].folders, f.Name) {
			all[i].folders = append(all[i].folders, f.Name)
		}
	}
	return all
}

// FilesystemOn returns the needed filesystem that logs under a device's name.
func (t *Table) FilesystemOn(device string) (Filesystem, bool) {
	for _, f := range t.Needed {
		if slices.Contains(f.Devices, device) {
			return f, true
		}
	}
	return Filesystem{}, false
}

// FilesystemAbove returns a needed filesystem that depends on a device.
func (t *Table) FilesystemAbove(device string) (Filesystem, bool) {
	for _, f := range t.Needed {
		if slices.Contains(f.Stack, device) {
			return f, true
		}
	}
	return Filesystem{}, false
}

// IsVolume reports whether a device itself is mounted for a pod. It reads sysfs, and so may hang.
func (t *Table) IsVolume(h *host.Host, device string) bool {
	if len(t.volumes) == 0 {
		return false
	}
	number, _ := blockdev.Number(h, device)
	return t.volumes[device] || t.volumes[number]
}
