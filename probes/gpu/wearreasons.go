package gpu

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// sustained fails a GPU that stays at half its speed or less: a job runs at the speed of its slowest GPU.
var sustained = probes.Escalation{Lasting: 15 * time.Minute, Severity: probes.Fail, Ruleset: 2}

// Wear and repetition.
var (
	linkWorn = &probes.Reason{
		Name: "NVLinkErrors", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 24 * time.Hour, Ruleset: 2,
		Meaning:  "One NVLink counts recoveries, replays or CRC errors faster than the wear setting allows, and over twice as many as most of the node's links.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Plan to have the GPU, its connectors and its cables examined. Such a link can fail within days.",
	}
	linkNoisy = &probes.Reason{
		Name: "NVLinkNoisy", Severity: probes.Warn, Ruleset: 2,
		Meaning:  "One NVLink has a bit error rate above 1e-12 after correction, and most of the node's links do not.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Plan to have the GPU, its connectors and its cables examined.",
	}
	pcieReplays = &probes.Reason{
		Name: "PCIeReplays", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: time.Hour, Ruleset: 2,
		Meaning:  "The GPU has to send PCIe packets again more often than the wear setting allows.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Reseat the GPU and its riser.",
	}
	spareMemoryLow = &probes.Reason{
		Name: "SpareRowsLow", Severity: probes.Warn, Ruleset: 2,
		Meaning:  "A bank of memory has no spare row left, or more than 10 rows have been remapped for correctable errors.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Run NVIDIA's field diagnostic when convenient. The next error in a full bank cannot be repaired.",
	}
	memoryExhausted = &probes.Reason{
		Name: "GPUMemoryUnrepairable", Severity: probes.Fail, Certain: true, Ruleset: 2,
		Meaning:  "The driver calls some memory unrepairable, or 512 rows have been remapped for uncorrectable errors.",
		Action:   probes.ActionReplace,
		PartKind: probes.PartGPU,
		Remedy:   "Run NVIDIA's field diagnostic and replace the GPU.",
	}
	hardwareSlowdown = &probes.Reason{
		Name: "HardwareSlowdown", Severity: probes.Warn, Escalation: sustained, Ruleset: 2,
		Meaning:  "The GPU has cut its clocks to half or less, and does not say why.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Check its cooling and the power supplies.",
	}
	oftenSlowed = &probes.Reason{
		Name: "OftenSlowed", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: time.Hour, Ruleset: 2,
		Meaning:  "The GPU is slowed by heat or by the power brake again and again.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Check the fans, the airflow, the coolant and the power supplies.",
	}
	xidRepeated = &probes.Reason{
		Name: "XidRepeated", Severity: probes.Fail, Certain: true, Ruleset: 2,
		Meaning:  "An Xid that does no harm once has come too often on one GPU: a memory error, or a code in the repeats setting.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Drain the GPU's work and run NVIDIA's field diagnostic. Acknowledge once it is mended.",
	}
	xidFrequent = &probes.Reason{
		Name: "XidFrequent", Severity: probes.Warn, Certain: true, Ruleset: 2,
		Meaning:  "Any other Xid of class info has come too often on one GPU.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Look the code up in NVIDIA's Xid catalog.",
	}
	xidKeepsReturning = &probes.Reason{
		Name: "XidKeepsReturning", Severity: probes.Fail, Certain: true, Ruleset: 2,
		Meaning:  "A fatal Xid has come back too often on one GPU, after resets or reboots.",
		Action:   probes.ActionReplace,
		PartKind: probes.PartGPU,
		Remedy:   "Have the GPU replaced. If other nodes show the same, suspect the driver, and acknowledge once that is mended.",
	}
)
