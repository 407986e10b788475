package disk

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Reasons are the findings that the probe can make.
var Reasons = []*probes.Reason{
	storageLost,
	arrayFailed, arrayDegraded, pathLost,
	driveOffline, driveMissing, driveFailing, driveWorn, mediaErrors, linkErrors,
	controllerFailed, controllerUnstarted, controllerReset, controllerAlert,
}

const replaceTheDrive = "Replace the drive."

var (
	storageLost = &probes.Reason{
		Name: "SystemStorageLost", Severity: probes.Fail,
		Meaning: "A drive, array, multipath device or controller under a filesystem that the node needs is lost, and nothing stands in for it.",
		Action:  probes.ActionInspect,
		Remedy:  "Drain and power-cycle the node. If the part does not come back, replace it and install the node again.",
	}
	arrayFailed = &probes.Reason{
		Name: "ArrayFailed", Severity: probes.Warn,
		Meaning: "An md array that the node can run without has lost too many members, or did not start.",
		Action:  probes.ActionInspect,
		Remedy:  "Look at it with `mdadm --detail`. If it is left over from an earlier use of the drives, stop it.",
	}
	arrayDegraded = &probes.Reason{
		Name: "ArrayDegraded", Severity: probes.Warn,
		Meaning:  "An md array has lost a member, and still works.",
		Action:   probes.ActionReplace,
		PartKind: probes.PartDrive,
		Remedy:   "Replace the member that `mdadm --detail` shows as faulty or removed, or wait for the rebuild to end.",
	}
	pathLost = &probes.Reason{
		Name: "PathLost", Severity: probes.Warn,
		Meaning: "A multipath device that the host has mounted has lost a path.",
		Action:  probes.ActionInspect,
		Remedy:  "Find the path with `multipath -ll`, and check its adapter, cable, switch and target port.",
	}
	driveOffline = &probes.Reason{
		Name: "DiskOffline", Severity: probes.Warn,
		Meaning:  "The kernel has stopped using a drive that did not answer.",
		Action:   probes.ActionReplace,
		PartKind: probes.PartDrive,
		Remedy:   "Reseat the drive and check its cable. If it goes again, replace it.",
	}
	driveMissing = &probes.Reason{
		Name: "DiskMissing", Severity: probes.Warn,
		Meaning:  "A drive that the node had is gone, and none has taken its place.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartDrive,
		Remedy:   "Reseat or replace the drive. If it was taken out for good, acknowledge the probe.",
	}
	driveFailing = &probes.Reason{
		Name: "DiskPredictsFailure", Severity: probes.Warn,
		Meaning:  "A drive's own health check says that it will fail.",
		Action:   probes.ActionReplace,
		PartKind: probes.PartDrive,
		Remedy:   replaceTheDrive,
	}
	driveWorn = &probes.Reason{
		Name: "DiskWornOut", Severity: probes.Warn,
		Meaning:  "A SAS SSD has used all of its rated endurance.",
		Action:   probes.ActionReplace,
		PartKind: probes.PartDrive,
		Remedy:   replaceTheDrive,
	}
	mediaErrors = &probes.Reason{
		Name: "DiskMediaErrors", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 24 * time.Hour,
		Meaning:  "A drive has sectors that it cannot read, is remapping them quickly, or reports a fault of its own.",
		Action:   probes.ActionReplace,
		PartKind: probes.PartDrive,
		Remedy:   "Confirm it with `smartctl -x`, and replace the drive.",
	}
	linkErrors = &probes.Reason{
		Name: "DiskLinkErrors", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 6 * time.Hour,
		Meaning:  "A drive stopped answering and had to be reset, or its link damages data.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartDrive,
		Remedy:   "Check the drive's cable, backplane and firmware. Replace it if this goes on.",
	}
	controllerFailed = &probes.Reason{
		Name: "ControllerFailed", Severity: probes.Warn,
		Meaning: "The driver has given up on a storage controller that the node can run without.",
		Action:  probes.ActionReboot,
		Remedy:  "Power-cycle the node. If it returns, update the firmware or replace the controller.",
	}
	controllerUnstarted = &probes.Reason{
		Name: "ControllerDidNotStart", Severity: probes.Warn,
		Meaning: "The driver could not start a storage controller, so its drives are missing.",
		Action:  probes.ActionReboot,
		Remedy:  "Power-cycle the node, and read the controller's messages on the console. Check its firmware and its cache module.",
	}
	controllerReset = &probes.Reason{
		Name: "StorageControllerReset", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 6 * time.Hour,
		Meaning: "A storage controller faulted or hung, and was reset. It escalates only under a filesystem that the node needs.",
		Action:  probes.ActionInspect,
		Remedy:  "Save the controller's own log, and update its firmware. Replace it if this goes on.",
		Escalation: probes.Escalation{
			Episodes: 3, Window: time.Hour, Lasting: 10 * time.Minute, Gap: 2 * time.Minute,
			Severity: probes.Fail, Action: probes.ActionReboot,
		},
	}
	controllerAlert = &probes.Reason{
		Name: "ControllerAlert", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 24 * time.Hour,
		Meaning: "A MegaRAID controller reported a critical event, such as a degraded volume.",
		Action:  probes.ActionInspect,
		Remedy:  "Look at the controller with `storcli` or in the BMC.",
	}
)
