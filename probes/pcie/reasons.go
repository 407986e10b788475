package pcie

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Reasons are the findings that the probe can make.
var Reasons = []*probes.Reason{fatalError, recoveryFailed, linkContained, nonFatalError, correctedErrors, linkNarrow}

var (
	fatalError = &probes.Reason{
		Name: "PCIeFatalError", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot,
		Meaning:  "A link had a fatal error, and what was in flight on it is lost.",
		Action:   probes.ActionReboot,
		PartKind: probes.PartPCIe,
		Remedy:   "Drain and reboot. If it returns, reseat or replace the card, its riser or its cable.",
	}
	recoveryFailed = &probes.Reason{
		Name: "PCIeRecoveryFailed", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 24 * time.Hour,
		Meaning:  "After an uncorrected error, a device's driver could not recover it, or has no way to.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartPCIe,
		Remedy:   "Check that the devices below the port still work, and reboot if not.",
	}
	linkContained = &probes.Reason{
		Name: "PCIeLinkContained", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: time.Hour,
		Meaning:  "A port cut off the devices below it to contain an error (DPC). Pulling a drive can cause this too.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartPCIe,
		Remedy:   "Check that the devices came back. If it recurs, reseat or replace the card.",
	}
	nonFatalError = &probes.Reason{
		Name: "PCIeNonFatalError", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: time.Hour,
		Meaning:  "A transaction failed, but the link still works.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartPCIe,
		Remedy:   "Read the error's type in the kernel log, and update the device's driver and firmware.",
	}
	correctedErrors = &probes.Reason{
		Name: "PCIeCorrectedErrors", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: time.Hour,
		Meaning:  "A link corrects errors often. Nothing is lost, but its signal is poor and retries slow it.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartPCIe,
		Remedy:   "Reseat the card, its riser or its cable, and try it without link power saving (ASPM).",
	}
	linkNarrow = &probes.Reason{
		Name: "PCIeLinkNarrow", Severity: probes.Warn,
		Meaning:  "A GPU, NIC or NVMe drive runs on fewer lanes than both it and its port allow.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartPCIe,
		Remedy:   "Reseat the card, its riser or its cable. If the slot is wired that way, list the device in narrowLinks.",
	}
)
