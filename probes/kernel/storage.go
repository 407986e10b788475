package kernel

import (
	"path"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/blockdev"
	"nodefit.io/nodefit/probes/internal/lookup"
	"nodefit.io/nodefit/probes/internal/mounts"
)

// A filesystem is one that the node needs.
type filesystem struct {
	kind string
	// devices are the kernel's names for what it is on: one, or several for btrfs.
	devices []string
	// stack holds devices and every device beneath them.
	stack []string
	// folders are the needed folders that it holds.
	folders []string
}

func (f filesystem) String() string { return "the " + f.kind + " filesystem on " + f.devices[0] }

func (f filesystem) folderList() string { return strings.Join(f.folders, ", ") }

// storage knows, from the host's mount table, which block devices hold the node's
// own folders and which hold pods' volumes.
type storage struct {
	needed []filesystem
	// volumes holds the names and numbers of devices that are mounted for pods.
	volumes map[string]bool
}

// noteVolume adds a pod volume's device to volumes. It copies the strings, which
// would otherwise keep the whole line of the table in memory.
func noteVolume(volumes map[string]bool, m mounts.Mount) {
	switch {
	case m.Type == "devtmpfs": // a raw block volume is a bind mount of its device file
		volumes[strings.Clone(path.Base(m.Root))] = true
	case strings.HasPrefix(m.Source, "/dev/"):
		volumes[strings.Clone(m.Number)] = true
		volumes[strings.Clone(path.Base(m.Source))] = true
	}
}

func filesystemsOf(h *host.Host, folders []mounts.Folder) []filesystem {
	var all []filesystem
	for _, f := range folders {
		devices := blockdev.OfMount(h, f.Mount)
		if len(devices) == 0 {
			continue
		}
		i := slices.IndexFunc(all, func(fs filesystem) bool { return fs.devices[0] == devices[0] })
		if i < 0 {
			all = append(all, filesystem{kind: f.Mount.Type, devices: devices, stack: blockdev.Stack(h, devices), folders: []string{f.Name}})
		} else if f.Exists && !slices.Contains(all[i].folders, f.Name) {
			all[i].folders = append(all[i].folders, f.Name)
		}
	}
	return all
}

// filesystemOn returns the needed filesystem that logs under a device's name.
func (s *storage) filesystemOn(device string) (filesystem, bool) {
	for _, f := range s.needed {
		if slices.Contains(f.devices, device) {
			return f, true
		}
	}
	return filesystem{}, false
}

// filesystemAbove returns a needed filesystem that depends on a device.
func (s *storage) filesystemAbove(device string) (filesystem, bool) {
	for _, f := range s.needed {
		if slices.Contains(f.stack, device) {
			return f, true
		}
	}
	return filesystem{}, false
}

// isOwnDisk reports whether a disk is the node's hardware, and no pod's volume. It may hang.
func (s *storage) isOwnDisk(h *host.Host, disk string) bool {
	number, _ := blockdev.Number(h, disk)
	return !s.volumes[disk] && !s.volumes[number] && blockdev.IsLocal(h, disk)
}

// maxSortedDisks bounds what a flood of records about different disks can leave in memory.
const maxSortedDisks = 1024

// A diskSorter keeps isOwnDisk's answers for as long as the same copy of the table is in use.
type diskSorter struct {
	lookups lookup.Set[bool]
	table   *storage
	own     map[string]bool
}

func (d *diskSorter) isOwn(h *host.Host, table *storage, disk string) (bool, error) {
	if d.table != table || len(d.own) >= maxSortedDisks {
		d.table, d.own = table, map[string]bool{}
	}
	if own, known := d.own[disk]; known {
		return own, nil
	}
	own, err := d.lookups.Do(disk, func() bool { return table.isOwnDisk(h, disk) })
	if err == nil {
		d.own[disk] = own
	}
	return own, err
}
