package disk

import (
	"context"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lookup"
	"nodefit.io/nodefit/probes/internal/storage"
)

// A place is what sysfs says of a name in the log.
type place struct {
	// subject is the drive's name, or else the log's.
	subject string
	part    probes.Part
	// others says that it is a pod's volume, or not the node's hardware and not needed.
	others bool
	// empty says that sysfs has drives, and none of this name.
	empty bool
	// vital says that a filesystem that the node needs cannot do without it.
	vital bool
}

// places looks up the names that the log gives.
type places struct {
	lookups lookup.Set[place]
	recent  lookup.Recent[string, place]
}

func (p *probe) locate(name string) place {
	return p.places.recent.Get(name, p.host.Uptime(), maxNames, func() place {
		table, _ := p.table.Get(context.Background(), storage.FaultMaxAge, lookup.Limit)
		// One name for all, since each lookup reads every drive and would hang on the same one.
		where, err := p.places.lookups.Do("drives", func() place { return findPlace(p.host, table, name) })
		if err != nil {
			return place{subject: name}
		}
		return where
	})
}

func findPlace(h *host.Host, table *storage.Table, name string) place {
	l, _ := readLayout(h, &driveReader{})
	drives := slices.DeleteFunc(slices.Clone(l.drives), func(d drive) bool { return !d.answersTo(name) })
	where := place{subject: name, part: probes.Part{Kind: probes.PartDrive}, empty: len(l.drives) > 0 && len(drives) == 0}
	// A SCSI address that leads nowhere is most often a volume that has been detached.
	where.others = where.empty && strings.Count(name, ":") == 3 || len(drives) == 0 && l.hasOpticalDriveAt(name)
	if len(drives) == 1 {
		d := drives[0]
		_, needed := table.FilesystemAbove(d.name)
		where = place{subject: d.name, part: d.part, others: !needed && (!d.own || slices.Contains(l.podDevices(table), d.name))}
	}
	without := walker{layout: l, driveLoss: func(device string) (loss, bool) {
		return loss{}, slices.ContainsFunc(drives, func(d drive) bool { return d.name == device })
	}}
	where.vital = slices.ContainsFunc(table.Needed, func(f storage.Filesystem) bool {
		_, lost := without.filesystemLoss(f)
		return lost
	})
	return where
}
