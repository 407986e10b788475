package baseline

import (
	"strconv"
	"strings"
)

// A lossRule reports whether a feature's new value is worse than its old one. A feature that has gone is "".
type lossRule func(before, after string) bool

func shrank(before, after string) bool {
	old, _ := strconv.Atoi(before)
	now, _ := strconv.Atoi(after)
	return now < old
}

func differs(before, after string) bool { return !strings.EqualFold(before, after) }

func leftPerformance(before, after string) bool { return before == "performance" && after != before }

const csiDrivers = "storage.csi."

// lossRules has the features that say what a node can do. The others are names and versions, which work is meant to change.
var lossRules = map[string]lossRule{
	"cpu.sockets": shrank, "cpu.cores": shrank, "cpu.x86-level": shrank,
	"cpu.smt": differs, "cpu.avx2": differs, "cpu.avx512": differs, "cpu.amx": differs, "cpu.sve": differs,
	"cpu.turbo": differs, "cpu.governor": leftPerformance,

	"memory.gib": shrank, "memory.hugepages-2mi": shrank, "memory.hugepages-1gi": shrank, "memory.ecc": differs,
	"numa.nodes": shrank,

	"gpu.count": shrank, "gpu.memory-gib": shrank, "gpu.mig": differs, "gpu.nvlink": differs,

	"network.gbps": shrank, "network.rdma-rails": shrank, "network.rdma-gbps": shrank,
	"network.bond": differs, "network.rdma": differs, "network.sriov": differs, "network.ptp": differs,

	"storage.nvme-count": shrank, "storage.nvme-gib": shrank,
}

// ruleOf returns nil for a feature that cannot be lost.
func ruleOf(key string) lossRule {
	if strings.HasPrefix(key, csiDrivers) {
		return differs
	}
	return lossRules[key]
}
