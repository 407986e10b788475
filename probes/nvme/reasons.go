package nvme

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Reasons are the findings that the probe can make.
var Reasons = []*probes.Reason{
	controllerDead, resetFailed, didNotStart, controllerNotLive, driveHung, driveReadOnly, spareExhausted, reliabilityDegraded,
	tooFewDrives, driveMissing, controllerTimeout, driveSlow, mediaErrors, driveWorn, driveTemperature,
	powerLossProtectionFailed, memoryRegionFailed,
}

const replace = "Drain the node, copy off what matters and replace the drive."

var (
	controllerDead = &probes.Reason{
		Name: "ControllerDead", Severity: probes.Fail, Certain: true,
		Meaning:  "The kernel has given up on the drive's controller.",
		Action:   probes.ActionReboot,
		PartKind: probes.PartDrive,
		Remedy:   "Drain the node and cycle its power. Replace the drive if it stays dead or dies again.",
	}
	resetFailed = &probes.Reason{
		Name: "ControllerResetFailed", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot,
		Meaning:  "The controller did not come back from a reset, and the kernel disabled or removed it.",
		Action:   probes.ActionReboot,
		PartKind: probes.PartDrive,
		Remedy:   "Drain the node and cycle its power. Replace the drive if it stays away or fails again.",
	}
	didNotStart = &probes.Reason{
		Name: "DriveDidNotStart", Severity: probes.Fail, Clears: probes.ByReboot, Ruleset: 2,
		Meaning:  "The drive is on the PCI bus, but the kernel could not start its controller.",
		Action:   probes.ActionReboot,
		PartKind: probes.PartDrive,
		Remedy:   "Drain the node and cycle its power. Replace the drive if it still does not start.",
	}
	controllerNotLive = &probes.Reason{
		Name: "ControllerNotLive", Severity: probes.Fail,
		Meaning:  "The controller is resetting, connecting or being removed, and serves no I/O.",
		Action:   probes.ActionReboot,
		PartKind: probes.PartDrive,
		Remedy:   "A reset takes seconds. If this lasts, read the kernel log and cycle the node's power.",
	}
	driveHung = &probes.Reason{
		Name: "DriveHung", Severity: probes.Fail,
		Meaning:  "The drive has left a request for its SMART page unanswered for 20 seconds.",
		Action:   probes.ActionReset,
		PartKind: probes.PartDrive,
		Remedy:   "The kernel resets it after a minute. If that does not help, or it recurs, update its firmware or replace it.",
	}
	driveReadOnly = &probes.Reason{
		Name: "DriveReadOnly", Severity: probes.Fail, Certain: true,
		Meaning:  "The drive refuses writes, to protect the data that it holds.",
		Action:   probes.ActionReplace,
		PartKind: probes.PartDrive,
		Remedy:   replace,
	}
	spareExhausted = &probes.Reason{
		Name: "SpareExhausted", Severity: probes.Fail, Certain: true,
		Meaning:  "The drive has almost no spare blocks left with which to replace bad ones.",
		Action:   probes.ActionReplace,
		PartKind: probes.PartDrive,
		Remedy:   replace,
	}
	reliabilityDegraded = &probes.Reason{
		Name: "ReliabilityDegraded", Severity: probes.Fail, Certain: true,
		Meaning:  "The drive reports media or internal errors that make it unreliable, and wear does not explain it.",
		Action:   probes.ActionReplace,
		PartKind: probes.PartDrive,
		Remedy:   replace,
	}
	tooFewDrives = &probes.Reason{
		Name: "TooFewDrives", Severity: probes.Fail,
		Meaning: "The node has fewer local drives than the config expects.",
		Action:  probes.ActionInspect,
		Remedy:  "Reseat or replace the missing drive, or correct expect.count.",
	}
	driveMissing = &probes.Reason{
		Name: "DriveMissing", Severity: probes.Warn,
		Meaning:  "A local drive that the node had is gone, and none has taken its place.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartDrive,
		Remedy:   "Reseat or replace the drive. If it was removed on purpose, acknowledge the probe.",
	}
	controllerTimeout = &probes.Reason{
		Name: "ControllerTimeout", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: time.Hour,
		Meaning:  "The drive stopped answering, and the kernel aborted a command or reset the controller.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartDrive,
		Remedy:   "Update the drive's firmware, and try it without power saving (APST, ASPM). Replace it if this goes on.",
	}
	driveSlow = &probes.Reason{
		Name: "DriveSlow", Severity: probes.Warn,
		Meaning:  "The drive has left a request for its SMART page unanswered for seconds. It may be about to hang.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartDrive,
		Remedy:   "Look for a format or firmware update in progress, and for timeouts in the kernel log.",
	}
	mediaErrors = &probes.Reason{
		Name: "MediaErrors", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 24 * time.Hour,
		Meaning:  "The drive's count of data that it could not recover is growing.",
		Action:   probes.ActionReplace,
		PartKind: probes.PartDrive,
		Remedy:   "Verify the data on it, and plan to replace it.",
	}
	driveWorn = &probes.Reason{
		Name: "DriveWorn", Severity: probes.Warn,
		Meaning:  "The drive has reached its rated endurance, or the share of it that the config sets. It may work for long yet.",
		Action:   probes.ActionReplace,
		PartKind: probes.PartDrive,
		Remedy:   "Plan to replace it.",
	}
	driveTemperature = &probes.Reason{
		Name: "DriveTemperature", Severity: probes.Warn,
		Meaning:  "The drive is above or below its own temperature limits, and may slow down.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartDrive,
		Remedy:   "Check the fans, the airflow and the blanks in empty bays.",
	}
	powerLossProtectionFailed = &probes.Reason{
		Name: "PowerLossProtectionFailed", Severity: probes.Warn,
		Meaning:  "The drive's backup capacitors have failed, so a power cut could lose writes that it has confirmed.",
		Action:   probes.ActionReplace,
		PartKind: probes.PartDrive,
		Remedy:   "Plan to replace it, soon if it holds the only copy of anything.",
	}
	memoryRegionFailed = &probes.Reason{
		Name: "MemoryRegionFailed", Severity: probes.Warn,
		Meaning:  "The drive's persistent memory region is read-only or unreliable. Its namespaces are not affected.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartDrive,
		Remedy:   "Plan to replace the drive if anything uses that region.",
	}
)
