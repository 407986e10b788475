package disk

import "nodefit.io/nodefit/probes"

// Metrics lists what the probe measures.
var Metrics = []*probes.Metric{upMetric, missingMembersMetric, pathsMetric, failingMetric, remappedMetric, pendingMetric, wearMetric}

var byDevice = []string{"device"}

var (
	upMetric             = &probes.Metric{Name: "disk_up", Help: "1 if the kernel uses one of the node's own SATA or SAS drives.", Labels: byDevice}
	missingMembersMetric = &probes.Metric{Name: "disk_array_missing_members", Help: "Members that an md array lacks.", Labels: byDevice}
	pathsMetric          = &probes.Metric{Name: "disk_multipath_active_paths", Help: "Working paths of a multipath device that the host has mounted.", Labels: byDevice}
	failingMetric        = &probes.Metric{Name: "disk_predicts_failure", Help: "1 if a drive's own health check fails.", Labels: byDevice}
	remappedMetric       = &probes.Metric{Name: "disk_remapped_sectors", Help: "Sectors that a SATA drive has replaced with spares.", Labels: byDevice}
	pendingMetric        = &probes.Metric{Name: "disk_pending_sectors", Help: "Sectors that a SATA drive cannot read now.", Labels: byDevice}
	wearMetric           = &probes.Metric{Name: "disk_wear_ratio", Help: "The share of its rated endurance that a SAS SSD has used.", Labels: byDevice}
)
