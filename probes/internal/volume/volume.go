// Package volume distinguishes a cloud's network volumes from the node's own drives.
package volume

import (
	"slices"
	"strings"
)

// models are the starts of the model names under which clouds attach volumes.
// Their local disks have other names: "Amazon EC2 NVMe Instance Storage",
// "nvme_card", "Microsoft NVMe Direct Disk".
var models = []string{
	"Amazon Elastic Block Store",
	"Alibaba Cloud Elastic Block Storage",
	"MSFT NVMe Accelerator", // Azure managed disks
	"nvme_card-pd",          // Google persistent disks
	"PersistentDisk",        // the same, over SCSI
	"BlockVolume",           // Oracle
}

// IsCloud reports whether a disk's model is that of a cloud volume. more holds
// the starts of further such names.
func IsCloud(model string, more ...string) bool {
	starts := func(prefix string) bool { return strings.HasPrefix(model, prefix) }
	return slices.ContainsFunc(models, starts) || slices.ContainsFunc(more, starts)
}
