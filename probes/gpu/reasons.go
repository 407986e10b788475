package gpu

import (
	"time"

	"nodefit.io/nodefit/probes"
)

const resetRemedy = "Drain the GPU's work and reset it (nvidia-smi --gpu-reset), or reboot. If the fault returns, have the GPU examined."

// Presence and readiness.
var (
	gpuMissing = &probes.Reason{
		Name: "GPUMissing", Severity: probes.Warn,
		Meaning:  "A GPU that the node had is no longer on the PCI bus.",
		Action:   probes.ActionReboot,
		PartKind: probes.PartGPU,
		Remedy:   "Power-cycle the node and check the GPU's seating. Acknowledge if it was removed on purpose.",
	}
	tooFewGPUs = &probes.Reason{
		Name: "TooFewGPUs", Severity: probes.Fail,
		Meaning: "The PCI bus has fewer GPUs than expect.count.",
		Action:  probes.ActionReboot,
		Remedy:  "Power-cycle the node and check the GPUs' seating, or correct the setting.",
	}
	driverMissing = &probes.Reason{
		Name: "DriverMissing", Severity: probes.Fail,
		Meaning:  "The GPU is not bound to its vendor's driver.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Install or load the driver. If a DaemonSet installs it, that must tolerate this gate's taints.",
	}
	deviceNodesMissing = &probes.Reason{
		Name: "DeviceNodesMissing", Severity: probes.Fail,
		Meaning: "NVIDIA's driver is loaded, but /dev/nvidiactl or a /dev/nvidiaN is not there.",
		Action:  probes.ActionInspect,
		Remedy:  "Start nvidia-persistenced, or run nvidia-smi once as root.",
	}
	driverMismatch = &probes.Reason{
		Name: "DriverVersionMismatch", Severity: probes.Fail,
		Meaning: "NVIDIA's libraries and its loaded kernel module differ in version, so no new GPU process can start.",
		Action:  probes.ActionReboot,
		Remedy:  "Reboot, or reload the module, to finish the driver upgrade.",
	}
	driverNotReady = &probes.Reason{
		Name: "DriverNotReady", Severity: probes.Fail,
		Meaning: "NVIDIA's driver is loaded but turns NVML down.",
		Action:  probes.ActionInspect,
		Remedy:  "Run nvidia-smi on the node and read the NVRM lines of the kernel log.",
	}
	driverHung = &probes.Reason{
		Name: "DriverHung", Severity: probes.Fail, Certain: true,
		Meaning: "NVML has not answered three times in a row.",
		Action:  probes.ActionReboot,
		Remedy:  "Reboot. If the driver is only slow to start, switch persistence mode on or raise nvml.timeout.",
	}
	gpuUnreachable = &probes.Reason{
		Name: "GPUUnreachable", Severity: probes.Fail,
		Meaning:  "The GPU is on the PCI bus, but NVML has lost it or does not list it.",
		Action:   probes.ActionReboot,
		PartKind: probes.PartGPU,
		Remedy:   "Reboot. If the fault returns, have the GPU examined.",
	}
)

// Health, as the driver reports it.
var (
	recoveryRequired = &probes.Reason{
		Name: "RecoveryRequired", Severity: probes.Fail, Certain: true,
		Meaning: "The driver says that the GPU needs a reset, or the node a reboot.",
		Action:  probes.ActionReboot, MilderAction: probes.ActionReset,
		PartKind: probes.PartGPU,
		Remedy:   "Drain the node and do what the message names.",
	}
	recoveryAdvised = &probes.Reason{
		Name: "RecoveryAdvised", Severity: probes.Warn,
		Meaning:  "The driver asks for something short of a reset: that traffic between GPUs stop, or that the IMEX domain be recovered.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Do what the message names. The driver then says whether it needs more.",
	}
	uncorrectableECC = &probes.Reason{
		Name: "UncorrectableECC", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot,
		Meaning:  "The GPU has counted an error that it could not correct.",
		Action:   probes.ActionReset,
		PartKind: probes.PartGPU,
		Remedy:   resetRemedy,
	}
	containedECC = &probes.Reason{
		Name: "ContainedECC", Severity: probes.Warn,
		Meaning:  "The GPU had an error that it could not correct, and the driver confined it to one workload (Xid 94). Other work can go on.",
		Action:   probes.ActionReset,
		PartKind: probes.PartGPU,
		Remedy:   "Reset the GPU or reboot when convenient.",
	}
	rowRemapFailed = &probes.Reason{
		Name: "RowRemapFailed", Severity: probes.Fail, Certain: true,
		Meaning:  "The GPU could not replace a bad row of memory.",
		Action:   probes.ActionReplace,
		PartKind: probes.PartGPU,
		Remedy:   "Run NVIDIA's field diagnostic and replace the GPU.",
	}
	rowRemapPending = &probes.Reason{
		Name: "RowRemapPending", Severity: probes.Warn,
		Meaning:  "A bad row of memory will be replaced at the next reset. Work can go on until then.",
		Action:   probes.ActionReset,
		PartKind: probes.PartGPU,
		Remedy:   "Reset the GPU or reboot when convenient.",
	}
	repairPending = &probes.Reason{
		Name: "RepairPending", Severity: probes.Warn,
		Meaning:  "A bad page, memory channel or processor cluster will be taken out of use at the next reset.",
		Action:   probes.ActionReset,
		PartKind: probes.PartGPU,
		Remedy:   "Reset the GPU or reboot when convenient.",
	}
	memoryWorn = &probes.Reason{
		Name: "GPUMemoryWorn", Severity: probes.Fail, Certain: true,
		Meaning:  "The GPU has retired 60 pages or more, or passed NVIDIA's threshold of SRAM errors.",
		Action:   probes.ActionReplace,
		PartKind: probes.PartGPU,
		Remedy:   "Run NVIDIA's field diagnostic and replace the GPU.",
	}
	linksTraining = &probes.Reason{
		Name: "LinksTraining", Severity: probes.Fail,
		Meaning:  "The node has just booted, or its driver has just been worked on, and its NVLinks are not all up yet. This is no hardware fault.",
		Action:   probes.ActionNone,
		PartKind: probes.PartGPU,
		Remedy:   "Wait. After linkGrace, whatever is still down is reported as a fault.",
	}
	nvlinkDown = &probes.Reason{
		Name: "NVLinkDown", Severity: probes.Fail,
		Meaning:  "An NVLink that was up is down.",
		Action:   probes.ActionReset,
		PartKind: probes.PartGPU,
		Remedy:   "Reset the GPUs or reboot; if it stays down, have the board examined. Acknowledge if it was removed on purpose.",
	}
	fabricNotReady = &probes.Reason{
		Name: "FabricNotReady", Severity: probes.Fail,
		Meaning: "The GPU has not joined its NVSwitch fabric, or needs a Fabric Manager that has stopped, so CUDA cannot start.",
		Action:  probes.ActionInspect,
		Remedy:  "Check that nvidia-fabricmanager runs and has the driver's version.",
	}
	fabricUnhealthy = &probes.Reason{
		Name: "FabricUnhealthy", Severity: probes.Fail,
		Meaning:  "The driver reports the GPU's NVSwitch fabric as unusable.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Read Fabric Manager's log, and run nvidia-smi -q for the fabric's health.",
	}
	fabricDegraded = &probes.Reason{
		Name: "FabricDegraded", Severity: probes.Warn,
		Meaning: "The GPU's NVSwitch fabric works with less bandwidth, or has lost its manager.",
		Action:  probes.ActionInspect,
		Remedy:  "Read Fabric Manager's log, and run nvidia-smi -q for the fabric's health.",
	}
	thermalSlowdown = &probes.Reason{
		Name: "ThermalSlowdown", Severity: probes.Warn, Escalation: sustained,
		Meaning:  "The GPU has lowered its clocks because it is too hot. It fails only if the hardware has cut them to half or less.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Check the fans, the airflow and the coolant.",
	}
	powerBrake = &probes.Reason{
		Name: "PowerBrake", Severity: probes.Warn, Escalation: sustained,
		Meaning:  "The chassis has told the GPU to slow down for lack of power.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Check the power supplies and their feeds.",
	}
)

// Events in the kernel log.
var (
	gpuLost = &probes.Reason{
		Name: "GPULost", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot,
		Meaning:  "The GPU has fallen off the bus.",
		Action:   probes.ActionReboot,
		PartKind: probes.PartGPU,
		Remedy:   "Reboot or power-cycle the node. If the fault returns, check the GPU's power, cooling and seating.",
	}
	initFailed = &probes.Reason{
		Name: "GPUInitFailed", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot,
		Meaning:  "The driver could not initialise the GPU.",
		Action:   probes.ActionReboot,
		PartKind: probes.PartGPU,
		Remedy:   "Check that the driver's firmware files are installed, then power-cycle the node.",
	}
	resetFailed = &probes.Reason{
		Name: "GPUResetFailed", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot,
		Meaning:  "amdgpu tried to reset the GPU and could not.",
		Action:   probes.ActionReboot,
		PartKind: probes.PartGPU,
		Remedy:   "Reboot. If the fault returns, have the GPU examined.",
	}
	xidNeedsReset = &probes.Reason{
		Name: "XidNeedsReset", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot,
		Meaning:  "The driver logged an Xid or SXid of class reset.",
		Action:   probes.ActionReset,
		PartKind: probes.PartGPU,
		Remedy:   resetRemedy,
	}
	xidNeedsReboot = &probes.Reason{
		Name: "XidNeedsReboot", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot,
		Meaning:  "The driver logged an Xid or SXid of class reboot.",
		Action:   probes.ActionReboot,
		PartKind: probes.PartGPU,
		Remedy:   "Drain the node and reboot it.",
	}
	xidNeedsService = &probes.Reason{
		Name: "XidNeedsService", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot,
		Meaning:  "The driver logged an Xid or SXid of class service, which a reset does not mend.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Drain the node and have the hardware examined.",
	}
	recoveryRequested = &probes.Reason{
		Name: "RecoveryRequested", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot,
		Meaning: "The driver logged, as Xid 154, that the GPU needs a reset or the node a reboot.",
		Action:  probes.ActionReboot, MilderAction: probes.ActionReset,
		PartKind: probes.PartGPU,
		Remedy:   "Drain the node and do what the message names.",
	}
	xidWarning = &probes.Reason{
		Name: "XidWarning", Severity: probes.Warn, Certain: true, Clears: probes.ByQuiet, Quiet: time.Hour,
		Meaning:  "The driver logged an Xid or SXid of class warn.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Look the code up in NVIDIA's Xid catalog.",
	}
	applicationXid = &probes.Reason{
		Name: "ApplicationXid", Severity: probes.Info, Clears: probes.ByQuiet, Quiet: 10 * time.Minute,
		Meaning:  "A workload made an error on the GPU. The node is not at fault.",
		Action:   probes.ActionNone,
		PartKind: probes.PartGPU,
		Remedy:   "Debug the workload; the kernel log names its process. Suspect the GPU only if many different workloads fail on it.",
	}
	driverNotice = &probes.Reason{
		Name: "DriverNotice", Severity: probes.Info, Clears: probes.ByQuiet, Quiet: 10 * time.Minute,
		Meaning:  "The driver logged something that needs no action, or a code that this release does not know.",
		Action:   probes.ActionNone,
		PartKind: probes.PartGPU,
		Remedy:   "None. To act on an Xid, give it a class in the xids setting.",
	}
)

// Faults that the driver logs with no Xid, and the GPU Operator's.
var (
	gpuNeedsReset = &probes.Reason{
		Name: "GPUNeedsReset", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot, Ruleset: 2,
		Meaning:  "The driver logged that a GPU needs a reset, with no Xid, or as Xid 173 or 175.",
		Action:   probes.ActionReset,
		PartKind: probes.PartGPU,
		Remedy:   "Drain the node, and reset the GPU or reboot. If the subject is the driver, reset all the GPUs and then acknowledge.",
	}
	driverNeedsReboot = &probes.Reason{
		Name: "DriverNeedsReboot", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot, Ruleset: 2,
		Meaning: "The driver's unified memory has met a fatal error, so no new CUDA process can start.",
		Action:  probes.ActionReboot,
		Remedy:  "Drain the node and reboot it.",
	}
	linkDiscoveryFailed = &probes.Reason{
		Name: "NVLinkDiscoveryFailed", Severity: probes.Warn, Certain: true, Clears: probes.ByQuiet, Quiet: time.Hour, Ruleset: 2,
		Meaning: "The driver could not find out which of a peer's NVLinks are connected, so traffic between GPUs may not start.",
		Action:  probes.ActionReboot,
		Remedy:  "If jobs on several GPUs fail to start, drain the node and reboot it.",
	}
	upgradeFailed = &probes.Reason{
		Name: "DriverUpgradeFailed", Severity: probes.Fail, Certain: true, Ruleset: 2,
		Meaning: "The GPU Operator has labelled the node upgrade-failed.",
		Action:  probes.ActionInspect,
		Remedy:  "Read the Node's Events and the log of its driver pod. Mend the cause, and have the operator try again.",
	}
	migChangeFailed = &probes.Reason{
		Name: "MIGChangeFailed", Severity: probes.Warn, Certain: true, Ruleset: 2,
		Meaning: "The GPU Operator could not apply the node's MIG layout. The GPUs may still have the old one.",
		Action:  probes.ActionInspect,
		Remedy:  "Read the log of the node's MIG manager, and correct the label nvidia.com/mig.config.",
	}
)

// Reasons lists what the probe can find.
var Reasons = []*probes.Reason{
	gpuMissing, tooFewGPUs, driverMissing, deviceNodesMissing, driverMismatch, driverNotReady, driverHung, gpuUnreachable,
	recoveryRequired, recoveryAdvised, uncorrectableECC, containedECC, rowRemapFailed, rowRemapPending, repairPending, memoryWorn,
	linksTraining, nvlinkDown, fabricNotReady, fabricUnhealthy, fabricDegraded, thermalSlowdown, powerBrake,
	gpuLost, initFailed, resetFailed, xidNeedsReset, xidNeedsReboot, xidNeedsService, recoveryRequested,
	xidWarning, applicationXid, driverNotice,
	gpuNeedsReset, driverNeedsReboot, linkDiscoveryFailed, upgradeFailed, migChangeFailed,
	linksMissing, linksStarting, fewerLinks, slowerLink, lessMemory, eccModeDiffers, lowerPowerLimit, vbiosDiffers,
	linkWorn, linkNoisy, pcieReplays, spareMemoryLow, memoryExhausted, hardwareSlowdown, oftenSlowed, xidRepeated, xidFrequent, xidKeepsReturning,
	fatalError, deferredError, pageNotRetired, manyBadPages, badPageLimit, computeMissing,
}
