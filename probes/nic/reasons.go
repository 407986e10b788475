package nic

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Reasons are the findings that the probe can make.
var Reasons = []*probes.Reason{nicFailed, noLink, nicReset, spareFailed, didNotStart, linkDown, linkFlapping, linkSlow, crcErrors, fecErrors}

const checkTheCable = "Check the cable, the transceivers and the switch port."

var (
	nicFailed = &probes.Reason{
		Name: "NICFailed", Severity: probes.Fail, Clears: probes.ByReboot,
		Meaning:  "The driver has given up on a NIC that the node needs.",
		Action:   probes.ActionReboot,
		PartKind: probes.PartNIC,
		Remedy:   "Drain and power-cycle the node. If it returns, update the firmware or replace the NIC.",
	}
	noLink = &probes.Reason{
		Name: "NoLink", Severity: probes.Fail,
		Meaning:  "None of the ports in use has a link.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   checkTheCable,
	}
	nicReset = &probes.Reason{
		Name: "NICReset", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 30 * time.Minute,
		Meaning:  "A NIC or its firmware faulted, and the driver reset it.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   "Update the NIC's driver and firmware. In a cloud, move to another host if it goes on.",
		Escalation: probes.Escalation{
			Episodes: 3, Window: time.Hour, Lasting: 5 * time.Minute, Severity: probes.Fail, Action: probes.ActionReboot,
		},
	}
	spareFailed = &probes.Reason{
		Name: "SpareNICFailed", Severity: probes.Warn, Clears: probes.ByReboot,
		Meaning:  "The driver has given up on a NIC, and another carries its traffic.",
		Action:   probes.ActionReboot,
		PartKind: probes.PartNIC,
		Remedy:   "Plan to power-cycle the node. If it returns, update the firmware or replace the NIC.",
	}
	didNotStart = &probes.Reason{
		Name: "NICDidNotStart", Severity: probes.Warn, Clears: probes.ByReboot,
		Meaning:  "The driver could not start a NIC, so its ports are missing or cannot be used.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   "Read the driver's lines in the kernel log. Common causes are bad firmware and a transceiver that the NIC refuses.",
	}
	linkDown = &probes.Reason{
		Name: "LinkDown", Severity: probes.Warn,
		Meaning:  "A port in use has no link, and another still has.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   checkTheCable + " If it is no longer used, set it down.",
	}
	linkFlapping = &probes.Reason{
		Name: "LinkFlapping", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 30 * time.Minute,
		Meaning:  "A port in use keeps losing its link.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   checkTheCable,
	}
	linkSlow = &probes.Reason{
		Name: "LinkSlow", Severity: probes.Warn,
		Meaning:  "A port in use is slower than it has been or than another of the same model, or runs at half duplex.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   checkTheCable + " If the speed is meant, acknowledge the probe, or set `mixedSpeeds`.",
	}
	crcErrors = &probes.Reason{
		Name: "NICCRCErrors", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 30 * time.Minute,
		Meaning:  "A port in use receives damaged frames.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   checkTheCable,
	}
	fecErrors = &probes.Reason{
		Name: "NICFECErrors", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 30 * time.Minute,
		Meaning:  "A port in use receives blocks that forward error correction cannot mend.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   "Clean the fibre. " + checkTheCable,
	}
)
