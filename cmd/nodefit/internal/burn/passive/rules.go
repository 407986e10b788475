package passive

import (
	"maps"
	"slices"
)

// A rule says how a probe's news is judged. By default anything new that the probe would warn of
// fails the test, and a single error counts where the agent would wait for many.
type rule struct {
	// keepThresholds is for links on which a few errors are normal whenever they are busy.
	keepThresholds bool
	// keepSeverity is for parts on which the tests put no load.
	keepSeverity bool
	// onlyWarn names the warnings that load or other work can cause on sound hardware.
	onlyWarn []string
}

var rules = map[string]rule{
	"bmc":        {onlyWarn: []string{"EventLogFull"}},
	"cpu":        {onlyWarn: []string{"SlowClocksource"}},
	"disk":       {onlyWarn: []string{"DiskWornOut", "PathLost"}},
	"gpu":        {keepThresholds: true, onlyWarn: []string{"SlowerPCIeLink", "LowerPowerLimit", "MIGChangeFailed"}},
	"infiniband": {keepThresholds: true, keepSeverity: true},
	"kernel":     {onlyWarn: []string{"SoftLockup", "RCUStall", "TaskHung", "NodeOutOfMemory", "NetdevStuck", "TransmitTimeout"}},
	"memory":     {},
	"nic":        {keepThresholds: true, keepSeverity: true},
	"numa":       {onlyWarn: []string{"TopologyPolicyUnmet"}},
	"nvme":       {onlyWarn: []string{"DriveSlow", "DriveWorn"}},
	"pcie":       {},
}

// gpuSlowedByHeat is marked NoEscalation where it is mild. Many small GPUs run so under any steady load.
const gpuSlowedByHeat = "ThermalSlowdown"

// watched names the probes that run.
func watched() []string { return slices.Sorted(maps.Keys(rules)) }
