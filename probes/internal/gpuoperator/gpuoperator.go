// Package gpuoperator knows the Node labels by which NVIDIA's GPU Operator shows its work.
package gpuoperator

import "nodefit.io/nodefit/probes"

const (
	upgradeState = "nvidia.com/gpu-driver-upgrade-state"
	migState     = "nvidia.com/mig.config.state"

	upgrade   = "a driver upgrade"
	migChange = "a change of MIG"
)

// WorkUnderWay returns the signs that the driver or the device plugin may be away on purpose.
func WorkUnderWay() []probes.WorkSign {
	signs := []probes.WorkSign{
		// In the states before these the node is only queued, or waits for its jobs to end. That
		// can take days, and the GPUs are in use meanwhile.
		{Label: upgradeState, Work: upgrade, Values: []string{
			"pod-deletion-required", "drain-required", "node-maintenance-required", "post-maintenance-required",
			"pod-restart-required", "validation-required",
		}},
		{Label: migState, Work: migChange, Values: []string{"pending", "rebooting"}},
	}
	// The driver's pod pauses the GPUs' clients whenever it restarts, also outside a rolling upgrade.
	for _, client := range []string{"client", "device-plugin", "dra-driver"} {
		label := "nvidia.com/gpu.deploy." + client
		signs = append(signs,
			probes.WorkSign{Label: label, Work: upgrade, Values: []string{"paused-for-driver-upgrade"}},
			probes.WorkSign{Label: label, Work: migChange, Values: []string{"paused-for-mig-change"}},
		)
	}
	return signs
}

// WorkFailed returns the signs that the work has failed, with the reasons to report for them.
func WorkFailed(upgradeFailed, migChangeFailed *probes.Reason) []probes.WorkSign {
	return []probes.WorkSign{
		{Label: upgradeState, Work: upgrade, Values: []string{"upgrade-failed"}, Failed: upgradeFailed},
		{Label: migState, Work: migChange, Values: []string{"failed"}, Failed: migChangeFailed},
	}
}
