package disk

import (
	"path"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/storage"
)

// maxDepth bounds the walk down a stack of devices. Real ones have a few layers.
const maxDepth = 16

// A loss is the part whose failure takes a device with it.
type loss struct {
	subject string
	// how completes a sentence about the subject, such as "is offline".
	how  string
	part probes.Part
}

// A walker follows a stack of devices down to what has been lost.
type walker struct {
	layout     layout
	multipaths []multipath
	// driveLoss says how a drive is lost, if it is.
	driveLoss func(name string) (loss, bool)
}

// filesystemLoss returns what has taken away a filesystem's storage.
func (w walker) filesystemLoss(f storage.Filesystem) (loss, bool) {
	// Only btrfs is on several devices, and it may mirror them.
	return w.lossOfAll(f.Devices, 0)
}

func (w walker) lossOf(device string, depth int) (loss, bool) {
	if depth > maxDepth {
		return loss{}, false
	}
	if driveName().MatchString(device) {
		return w.driveLoss(device)
	}
	if i := slices.IndexFunc(w.layout.arrays, func(a array) bool { return a.name == device }); i >= 0 {
		return w.arrayLoss(w.layout.arrays[i], depth+1)
	}
	if i := slices.IndexFunc(w.multipaths, func(m multipath) bool { return m.device == device }); i >= 0 {
		m := w.multipaths[i]
		if len(m.active) == 0 {
			return loss{subject: m.name, how: "has no working path"}, true
		}
		return w.lossOfAll(m.active, depth+1)
	}
	beneath := w.layout.beneath(device)
	if len(beneath) > 1 && w.mayBeRedundant(device, beneath) {
		return w.lossOfAll(beneath, depth+1)
	}
	for _, lower := range beneath {
		if l, lost := w.lossOf(lower, depth+1); lost {
			return l, true
		}
	}
	return loss{}, false
}

// lossOfAll is for devices of which one is enough.
func (w walker) lossOfAll(devices []string, depth int) (last loss, lost bool) {
	for _, device := range devices {
		if last, lost = w.lossOf(device, depth); !lost {
			break
		}
	}
	return last, lost
}

// arrayLoss also counts the members that md still trusts, since it notices a dead drive only when it uses it.
func (w walker) arrayLoss(a array, depth int) (loss, bool) {
	whole := loss{subject: a.name, how: "has lost too many members"}
	if a.hasFailed() {
		return whole, true
	}
	var losses []loss
	for _, member := range a.members(w.layout.host, "in_sync") {
		if l, lost := w.lossOf(member, depth); lost {
			losses = append(losses, l)
		}
	}
	if len(losses) == 0 || a.tolerates(a.missing+len(losses)) {
		return loss{}, false
	}
	if losses = slices.Compact(losses); len(losses) == 1 {
		return losses[0], true
	}
	return whole, true
}

// mayBeRedundant reports whether a device may outlive one of those beneath it: an LVM
// mirror or RAID, a multipath device, or a cache.
func (w walker) mayBeRedundant(device string, beneath []string) bool {
	uuid, _ := w.layout.host.Text(path.Join(blockDir, device, "dm/uuid"))
	return strings.HasPrefix(device, "bcache") || strings.HasPrefix(uuid, "mpath-") ||
		slices.ContainsFunc(beneath, func(lower string) bool {
			name := w.layout.mapperName(lower)
			return strings.Contains(name, "_rimage_") || strings.Contains(name, "_mimage_")
		})
}
