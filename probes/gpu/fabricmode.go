package gpu

import (
	"strings"

	"nodefit.io/nodefit/probes/host"
)

// managerConfigs are where Fabric Manager's settings are, in the GPU Operator's container and on the host.
var managerConfigs = []string{
	operatorRoot + "/usr/share/nvidia/nvswitch/fabricmanager.cfg",
	"/usr/share/nvidia/nvswitch/fabricmanager.cfg",
}

// hasSharedFabric reports whether Fabric Manager shares the fabric out in partitions. A GPU then
// joins the fabric, and brings its links up, only while a workload has its partition.
func hasSharedFabric(h *host.Host) (shared bool) {
	for _, file := range managerConfigs {
		err := h.Scan(file, func(line string) bool {
			if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "FABRIC_MODE" {
				shared = strings.TrimSpace(value) == "1" || strings.TrimSpace(value) == "2"
			}
			return true
		})
		if err == nil {
			break
		}
	}
	return shared
}
