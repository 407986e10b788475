package kernel

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/blockdev"
	"nodefit.io/nodefit/probes/internal/mounts"
)

// These say how old the copy of the mount table may be. The table grows to
// megabytes with many pods, so it is rarely read while all is well. A fault is
// judged by a recent copy, which a flood of faults can share.
const (
	faultMaxAge = 5 * time.Second
	idleMaxAge  = time.Hour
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
	host    *host.Host
	locator mounts.Locator

	loaded   bool
	loadedAt time.Duration
	// err is from the latest read. The rest is from the latest good one.
	err    error
	needed []filesystem
	// volumes holds the names and numbers of devices that are mounted for pods.
	volumes map[string]bool
	// ownDisks caches isOwnDisk's answers until the next read of the table.
	ownDisks map[string]bool
}

// refresh reads the mount table, unless that was tried within maxAge.
func (s *storage) refresh(maxAge time.Duration) {
	if s.err != nil {
		maxAge = faultMaxAge
	}
	if s.loaded && s.host.Uptime()-s.loadedAt < maxAge {
		return
	}
	s.err = s.load()
	s.loaded, s.loadedAt, s.ownDisks = true, s.host.Uptime(), map[string]bool{}
}

func (s *storage) load() error {
	volumes := map[string]bool{}
	// Reading the kernel log has no context. Locate has a time limit of its own.
	folders, err := s.locator.Locate(context.Background(), func(m mounts.Mount, forPod bool) {
		if forPod {
			noteVolume(volumes, m)
		}
	})
	if err != nil {
		return err
	}
	s.needed, s.volumes = filesystemsOf(s.host, folders), volumes
	return nil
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

// isOwnDisk reports whether a disk is the node's hardware, and no pod's volume.
func (s *storage) isOwnDisk(disk string) bool {
	own, known := s.ownDisks[disk]
	if !known {
		number, _ := blockdev.Number(s.host, disk)
		own = !s.volumes[disk] && !s.volumes[number] && blockdev.IsLocal(s.host, disk)
		s.ownDisks[disk] = own
	}
	return own
}
