package memory

import (
	"errors"
	"io/fs"
	"path"
	"slices"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/smbios"
)

const (
	hugePagesDir = "/sys/kernel/mm/hugepages"
	// errorSourcesPath is the ACPI table of hardware error sources.
	errorSourcesPath = "/sys/firmware/acpi/tables/HEST"
)

// declareECC asks the memory controllers, or without any the firmware. If neither
// can tell, the feature stays unknown: a controller's driver may be about to load.
func declareECC(res *probes.Result, h *host.Host, controllers []controller) {
	if len(controllers) > 0 {
		res.DeclareBool("memory.ecc", slices.ContainsFunc(controllers, func(c controller) bool { return !c.eccOff }))
		return
	}
	// QEMU claims ECC even if its host has none. So trust the firmware only if it also has a table
	// of error sources.
	if !h.Exists(errorSourcesPath) {
		return
	}
	if ecc, known := smbios.MemoryECC(h); known {
		res.DeclareBool("memory.ecc", ecc)
	}
}

func declareHugePages(res *probes.Result, h *host.Host) {
	for key, pool := range map[string]string{
		"memory.hugepages-2mi": "hugepages-2048kB",
		"memory.hugepages-1gi": "hugepages-1048576kB",
	} {
		pages, err := h.Uint(path.Join(hugePagesDir, pool, "nr_hugepages"))
		var surplus uint64 // pages that come and go with workloads
		if pages > 0 {
			surplus, err = h.Uint(path.Join(hugePagesDir, pool, "surplus_hugepages"))
			if errors.Is(err, fs.ErrNotExist) {
				err = nil
			}
		}
		if err == nil || errors.Is(err, fs.ErrNotExist) && h.Exists(hugePagesDir) {
			res.DeclareInt(key, int(pages-min(pages, surplus)))
		}
	}
}
