package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes/host"
)

// cpuInfo is what is needed of /proc/cpuinfo.
type cpuInfo struct {
	models     map[int]string
	hypervisor bool
}

func readCPUInfo(h *host.Host) cpuInfo {
	info := cpuInfo{models: map[int]string{}}
	fields := map[string]string{}
	endCPU := func() {
		if id, err := strconv.Atoi(fields["processor"]); err == nil {
			info.models[id] = nodeapi.Cut(nodeapi.Clean(modelOf(fields)), 128)
			info.hypervisor = info.hypervisor || slices.Contains(strings.Fields(fields["flags"]), "hypervisor")
		}
		clear(fields)
	}
	_ = h.Scan("/proc/cpuinfo", func(line string) bool {
		if key, value, found := strings.Cut(line, ":"); found {
			fields[strings.TrimSpace(key)] = strings.TrimSpace(value)
		} else {
			endCPU()
		}
		return len(info.models) < maxCPUs
	})
	endCPU()
	return info
}

// modelOf adds the numbers to the name, since a hypervisor may give one name to many generations.
func modelOf(fields map[string]string) string {
	switch {
	case fields["CPU part"] != "":
		return fmt.Sprintf("%s (implementer %s, part %s)", cmp.Or(fields["model name"], "arm64"), fields["CPU implementer"], fields["CPU part"])
	case fields["cpu family"] != "":
		return fmt.Sprintf("%s (family %s, model %s)", fields["model name"], fields["cpu family"], fields["model"])
	}
	return fields["model name"]
}
