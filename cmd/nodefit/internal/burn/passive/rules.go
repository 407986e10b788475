package passive

import "slices"

// A rule says how a probe's news is judged. By default anything new that the probe would warn of
// fails the test, and a single error counts where the agent would wait for many.
type rule struct {
	probe string
	// keepThresholds is for links on which a few errors are normal whenever they are busy.
	keepThresholds bool
	// keepSeverity is for parts on which the tests put no load.
	keepSeverity bool
	// onlyWarn names the warnings that load or other work can cause on sound hardware.
	onlyWarn []string
}

// rules is an array and not a map, which the agent would have to build each time it starts.
var rules = [...]rule{
	{probe: "bmc", onlyWarn: []string{"EventLogFull"}},
	{probe: "cpu", onlyWarn: []string{"SlowClocksource"}},
	{probe: "disk", onlyWarn: []string{"DiskWornOut", "PathLost"}},
	{probe: "gpu", keepThresholds: true, onlyWarn: []string{"SlowerPCIeLink", "LowerPowerLimit", "MIGChangeFailed", "OftenSlowed"}},
	{probe: "infiniband", keepThresholds: true, keepSeverity: true},
	{probe: "kernel", onlyWarn: []string{"SoftLockup", "RCUStall", "TaskHung", "NodeOutOfMemory", "NetdevStuck", "TransmitTimeout"}},
	{probe: "memory"},
	{probe: "nic", keepThresholds: true, keepSeverity: true},
	{probe: "numa", onlyWarn: []string{"TopologyPolicyUnmet"}},
	{probe: "nvme", onlyWarn: []string{"DriveSlow", "DriveWorn"}},
	{probe: "pcie", keepThresholds: true},
}

// gpuSlowedByHeat is marked NoEscalation where it is mild. Many small GPUs run so under any steady load.
const gpuSlowedByHeat = "ThermalSlowdown"

// watched names the probes that run.
func watched() (names []string) {
	for _, r := range rules {
		names = append(names, r.probe)
	}
	return names
}

// ruleOf takes the name of a watched probe.
func ruleOf(probe string) rule {
	return rules[slices.IndexFunc(rules[:], func(r rule) bool { return r.probe == probe })]
}
