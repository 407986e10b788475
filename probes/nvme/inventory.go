package nvme

import (
	"cmp"
	"fmt"
	"slices"

	"nodefit.io/nodefit/probes"
)

const inventoryKind = "drives"

func judgeInventory(res *probes.Result, local []controller, known probes.Inventory, expect expectation) {
	drives := drivesOf(local)
	present := partNames(drives)
	gone := goneParts(known[inventoryKind], present)
	settled := allSettled(local)
	if settled {
		res.Remember(inventoryKind, slices.Concat(present, gone))
	}
	for _, part := range gone {
		res.Add(driveMissing.On(part, "the drive %s was in this node and is gone", part))
	}
	short := len(drives) < expect.Count
	if short {
		res.Add(tooFewDrives.On("drives", "found %d of the %d local NVMe drives expected", len(drives), expect.Count))
	}
	res.Absent = len(drives) == 0 && len(gone) == 0 && !short
	if !res.Absent {
		res.Measure(drivesMetric, float64(len(drives)))
	}
	// Features say what the node is built with, so a fault leaves them as they are.
	if settled && len(gone) == 0 && !short && !slices.ContainsFunc(local, func(c controller) bool { return !c.live() }) {
		declare(res, drives)
	}
}

// allSettled is false while a controller has no state. It may be a volume that is still being added
// to sysfs, and if it were stored it would later be reported as a missing drive.
func allSettled(local []controller) bool {
	return !slices.ContainsFunc(local, func(c controller) bool { return c.stateErr != nil || c.err != nil })
}

// drivesOf keeps one controller of each drive.
func drivesOf(controllers []controller) []controller {
	var drives []controller
	for _, c := range controllers {
		if !slices.ContainsFunc(drives, c.isOtherPortOf) {
			drives = append(drives, c)
		}
	}
	return drives
}

// partNames names drives by serial number, since nvme0 may be nvme1 after a reboot.
func partNames(drives []controller) []string {
	names := make([]string, len(drives))
	seen := map[string]int{}
	for i, d := range drives {
		name := cmp.Or(d.serial, d.address, d.name)
		seen[name]++
		if seen[name] > 1 {
			name = fmt.Sprintf("%s#%d", name, seen[name])
		}
		names[i] = name
	}
	return names
}

// goneParts returns the known drives that are neither present nor replaced. Each new drive counts
// as the replacement of one missing drive, because a cloud VM gets new local disks when it is
// restarted.
func goneParts(known, present []string) []string {
	gone := slices.DeleteFunc(slices.Clone(known), func(part string) bool { return slices.Contains(present, part) })
	return gone[:min(len(gone), max(0, len(known)-len(present)))]
}

func declare(res *probes.Result, drives []controller) {
	var bytes uint64
	var firmware []string
	sized := true
	for _, d := range drives {
		bytes += d.bytes
		sized = sized && d.bytes > 0
		firmware = append(firmware, d.firmware)
	}
	res.DeclareInt("storage.nvme-count", len(drives))
	if sized {
		res.DeclareInt("storage.nvme-gib", int(bytes>>30))
	}
	if !slices.Contains(firmware, "") {
		res.DeclareCommon("storage.nvme-firmware", firmware)
	}
}
