package kernel

import (
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
)

// maxUnjudged is more than the block devices of any node.
const maxUnjudged = 1024

// unjudgedFailures lists the devices whose fsFailed reports are unjudged. A restarted agent
// reads those records again, but does not count them if a later record has counted.
var unjudgedFailures = probes.Memory[[]string]{Key: "unjudgedFailures", Lifetime: probes.ThisBoot}

// unjudged holds the reports that wait for the mount table, or for their disk's sysfs, with the
// uptime at which each was last logged. Later records do not wait for them.
type unjudged map[storageReport]time.Duration

func (u unjudged) add(r storageReport, at time.Duration) {
	if _, known := u[r]; known || len(u) < maxUnjudged || r.event == fsFailed && u.dropOneMilder() {
		u[r] = at
	}
}

func (u unjudged) dropOneMilder() bool {
	for r := range u {
		if r.event != fsFailed {
			delete(u, r)
			return true
		}
	}
	return false
}

// supersede drops what a new report outdates: of a failure and a mount, only the later matters.
func (u unjudged) supersede(r storageReport) {
	switch r.event {
	case mounted:
		delete(u, storageReport{fsFailed, r.device})
	case fsFailed:
		delete(u, storageReport{mounted, r.device})
	}
}

// devices lists, sorted, the devices that have a report of one of the events.
func (u unjudged) devices(events ...storageEvent) (devices []string) {
	for r := range u {
		if slices.Contains(events, r.event) {
			devices = append(devices, r.device)
		}
	}
	slices.Sort(devices)
	return slices.Compact(devices)
}
