package kernel

import (
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/blockdev"
	"nodefit.io/nodefit/probes/internal/lookup"
	"nodefit.io/nodefit/probes/internal/storage"
)

// maxSortedDisks bounds what a flood of records about different disks can leave in memory.
const maxSortedDisks = 1024

// A diskSorter tells the node's own disks from pods' volumes. It keeps its answers
// for as long as the same copy of the table is in use.
type diskSorter struct {
	lookups lookup.Set[bool]
	table   *storage.Table
	own     map[string]bool
}

func (d *diskSorter) isOwn(h *host.Host, table *storage.Table, disk string) (bool, error) {
	if d.table != table || len(d.own) >= maxSortedDisks {
		d.table, d.own = table, map[string]bool{}
	}
	if own, known := d.own[disk]; known {
		return own, nil
	}
	own, err := d.lookups.Do(disk, func() bool { return !table.IsVolume(h, disk) && blockdev.IsLocal(h, disk) })
	if err == nil {
		d.own[disk] = own
	}
	return own, err
}
