package infiniband

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Reasons lists what the probe can find.
var Reasons = []*probes.Reason{
	adapterFailed, efaFailed, tooFewPorts, railDown,
	portDown, adapterMissing, railInactive, railSlow, verbsMissing,
	portFlapping, portErrors, efaErrors, efaCommandLost, firmwareError, overheating, cableError,
	counterSaturated, slotPowerLow,
}

// lostRail fails a lost port or adapter once a second check has seen it. It is an escalation, and not
// a reason of its own, so that what users have set for the released reasons still applies.
var lostRail = probes.Escalation{Lasting: 2 * time.Second, Severity: probes.Fail, Ruleset: 2}

var (
	adapterFailed = &probes.Reason{
		Name:     "AdapterFailed",
		Severity: probes.Fail,
		Meaning:  "An adapter's firmware has stopped or reported a fatal error. This also clears if the driver logs that it has recovered the adapter.",
		Action:   probes.ActionReboot,
		PartKind: probes.PartNIC,
		Remedy:   "Reboot the node. If it happens again, update the firmware or replace the adapter.",
		Certain:  true,
		Clears:   probes.ByReboot,
	}
	tooFewPorts = &probes.Reason{
		Name:     "TooFewActivePorts",
		Severity: probes.Fail,
		Meaning:  "Fewer ports are active than expected.",
		Action:   probes.ActionInspect,
		Remedy:   "Run ibstat, and check the cables, the switch and the subnet manager; or correct expect.activePorts.",
	}
	portDown = &probes.Reason{
		Name:       "PortDown",
		Severity:   probes.Warn,
		Meaning:    "A port that was active, in this boot or one before, is not. It fails only if it is a rail and its siblings work.",
		Escalation: lostRail,
		Action:     probes.ActionInspect,
		PartKind:   probes.PartNIC,
		Remedy:     "Check its cable and switch port or, if it has a link, the subnet manager. If the change was meant, acknowledge it.",
	}
	adapterMissing = &probes.Reason{
		Name:       "AdapterMissing",
		Severity:   probes.Warn,
		Meaning:    "An adapter that was there, in this boot or one before, is gone. It fails only if it was one of eight or more rails, and has left the PCI bus.",
		Escalation: lostRail,
		Action:     probes.ActionInspect,
		PartKind:   probes.PartNIC,
		Remedy:     "Check that it is still on the PCI bus and that its driver is loaded. If the change was meant, acknowledge it.",
	}
	railDown = &probes.Reason{
		Name:     "RailDown",
		Severity: probes.Fail,
		Ruleset:  2,
		Meaning:  "A rail has never been seen active, although its siblings work. It has a link, or is the only one of eight or more with none.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   "Check its cable and switch port or, if it has a link, the subnet manager. If it is unused on purpose, acknowledge it.",
	}
	railInactive = &probes.Reason{
		Name:     "RailInactive",
		Severity: probes.Warn,
		Ruleset:  2,
		Meaning:  "A port has never been seen active, although its siblings work. It may be a dead rail, or unused.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   "Compare ibstat with another node's, and check the cable, the switch port and the subnet manager. If it is unused on purpose, acknowledge it.",
	}
	railSlow = &probes.Reason{
		Name:     "RailSlow",
		Severity: probes.Warn,
		Ruleset:  2,
		Meaning:  "A rail's link has trained at a lower speed or width than its siblings'. Collectives run at the pace of the slowest rail.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   "Check the link with mlxlink, and reseat, clean or replace its cable. If it is slower on purpose, acknowledge it.",
	}
	verbsMissing = &probes.Reason{
		Name:     "VerbsDeviceMissing",
		Severity: probes.Warn,
		Ruleset:  2,
		Meaning:  "An adapter with an active port has no uverbs device, although another of its model has one. Programs cannot open it.",
		Action:   probes.ActionReboot,
		PartKind: probes.PartNIC,
		Remedy:   "Look for the cause in the kernel log, and reload the adapter's driver or reboot the node.",
	}
	portFlapping = &probes.Reason{
		Name:     "PortFlapping",
		Severity: probes.Warn,
		Meaning:  "A port loses its link more often than the flaps setting allows.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   "Reseat, clean or replace its cable and transceivers.",
		Clears:   probes.ByQuiet,
		Quiet:    time.Hour,
	}
	portErrors = &probes.Reason{
		Name:     "PortErrors",
		Severity: probes.Warn,
		Meaning:  "One of a port's link error counters rises faster than the errors or recoveries setting allows.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   "Check the link's bit error rate with mlxlink, and clean or replace its cable and transceivers.",
		Clears:   probes.ByQuiet,
		Quiet:    time.Hour,
	}
	efaFailed = &probes.Reason{
		Name:     "EFAFailed",
		Severity: probes.Fail,
		Ruleset:  2,
		Meaning:  "An EFA's driver has closed its admin queue, so no program can open a connection on it. This also clears if the driver is loaded again.",
		Action:   probes.ActionReboot,
		PartKind: probes.PartNIC,
		Remedy:   "Reboot the node. If it happens again, stop and start the instance, or replace it.",
		Clears:   probes.ByReboot,
	}
	efaCommandLost = &probes.Reason{
		Name:     "EFACommandLost",
		Severity: probes.Warn,
		Ruleset:  2,
		Meaning:  "An EFA's driver has counted a command with no completion, and the kernel log does not tell of it. The adapter has probably stopped.",
		Action:   probes.ActionReboot,
		PartKind: probes.PartNIC,
		Remedy:   "Try it with fi_info -p efa, and reboot the node.",
	}
	efaErrors = &probes.Reason{
		Name:     "EFAErrors",
		Severity: probes.Warn,
		Ruleset:  2,
		Meaning:  "An EFA counts dropped packets, timeouts or silent peers faster than the efaErrors setting allows. The cause may be a peer or the network.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   "Compare the job's other nodes, and check the security group. If only this node has it, replace the instance.",
		Clears:   probes.ByQuiet,
		Quiet:    time.Hour,
	}
	firmwareError = &probes.Reason{
		Name:     "AdapterFirmwareError",
		Severity: probes.Warn,
		Meaning:  "An adapter's firmware reported an error, left a command unanswered or had to be reset.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   "Save the output of devlink health, and update the firmware.",
		Clears:   probes.ByQuiet,
		Quiet:    time.Hour,
	}
	overheating = &probes.Reason{
		Name:     "AdapterOverheating",
		Severity: probes.Warn,
		Meaning:  "An adapter or its transceiver reported a high temperature. It shuts down if that goes on.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   "Check the fans and the airflow over its slot.",
		Clears:   probes.ByQuiet,
		Quiet:    time.Hour,
	}
	cableError = &probes.Reason{
		Name:     "CableError",
		Severity: probes.Warn,
		Meaning:  "An adapter refused a cable or transceiver.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   "Read the cause in the kernel log, and reseat or replace the part.",
		Clears:   probes.ByQuiet,
		Quiet:    time.Hour,
	}
	counterSaturated = &probes.Reason{
		Name:     "CounterSaturated",
		Severity: probes.Info,
		Meaning:  "An error counter has stopped at its highest value, and cannot show new errors.",
		Action:   probes.ActionNone,
		PartKind: probes.PartNIC,
		Remedy:   "Reset the port's counters with perfquery -R.",
	}
	slotPowerLow = &probes.Reason{
		Name:     "SlotPowerLow",
		Severity: probes.Info,
		Meaning:  "An adapter's slot advertises less power than the adapter may draw. Many that say so work well.",
		Action:   probes.ActionNone,
		PartKind: probes.PartNIC,
		Remedy:   "If its ports do not come up, update the BIOS or move it to another slot.",
		Clears:   probes.ByQuiet,
		Quiet:    time.Hour,
	}
)
