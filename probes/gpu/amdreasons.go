package gpu

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Faults that only AMD's driver reports.
var (
	fatalError = &probes.Reason{
		Name: "UncorrectableGPUError", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot, Ruleset: 2,
		Meaning:  "amdgpu logged a fatal or uncorrectable error, or that a workload used data with one.",
		Action:   probes.ActionReboot,
		PartKind: probes.PartGPU,
		Remedy:   "Drain the node and reboot it. If the fault returns, have the GPU examined.",
	}
	deferredError = &probes.Reason{
		Name: "DeferredGPUError", Severity: probes.Warn, Certain: true, Clears: probes.ByReboot,
		Escalation: probes.Escalation{Episodes: 5, Window: 24 * time.Hour, Severity: probes.Fail}, Ruleset: 2,
		Meaning:  "amdgpu found an uncorrectable error before a workload used the data, and retires the page.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "None at first. If it keeps coming, have the GPU examined.",
	}
	pageNotRetired = &probes.Reason{
		Name: "BadPageInUse", Severity: probes.Warn, Ruleset: 2,
		Meaning:  "amdgpu knows of a bad page of memory, and has not taken it out of use.",
		Action:   probes.ActionReset,
		PartKind: probes.PartGPU,
		Remedy:   "End the GPU's workloads, or reset it, when convenient.",
	}
	manyBadPages = &probes.Reason{
		Name: "ManyBadPages", Severity: probes.Warn, Certain: true, Clears: probes.ByReboot, Ruleset: 2,
		Meaning:  "The GPU has retired nine tenths of the pages that amdgpu allows.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Plan to replace the GPU.",
	}
	badPageLimit = &probes.Reason{
		Name: "BadPageLimit", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot, Ruleset: 2,
		Meaning:  "The GPU has retired as many pages as amdgpu allows, which marks it for return.",
		Action:   probes.ActionReplace,
		PartKind: probes.PartGPU,
		Remedy:   "Replace the GPU.",
	}
	computeMissing = &probes.Reason{
		Name: "ComputeDeviceMissing", Severity: probes.Fail, Ruleset: 2,
		Meaning: "An AMD accelerator has its driver, but there is no /dev/kfd, so ROCm cannot start.",
		Action:  probes.ActionInspect,
		Remedy:  "Read the kfd lines of the kernel log, and check that the kernel or AMD's driver has compute support.",
	}
)
