package bmc

import (
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/smbios"
)

const quietDay = 24 * time.Hour

// Reasons lists what the probe can find.
var Reasons = []*probes.Reason{
	uncorrectedMemory, overheating,
	supplyFailed, supplyInputLost, supplyMissing, redundancyLost, fanFailed, temperatureCritical, voltageCritical,
	correctedMemory, memoryErrorBeforeBoot, hardwareEvent, logFull,
	sensorEvent, driverNotLoaded,
}

var (
	uncorrectedMemory = &probes.Reason{
		Name: "UncorrectedMemoryEvent", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot,
		Meaning: "The BMC logged a memory error that ECC could not correct.",
		Action:  probes.ActionReboot, PartKind: probes.PartDIMM, Echoes: "UncorrectedMemoryError",
		Remedy:     "Drain the node and reboot it. If the DIMM has a second error, replace it.",
		Escalation: smbios.SecondUncorrectedError,
	}
	overheating = &probes.Reason{
		Name: "Overheating", Severity: probes.Fail,
		Meaning: "A temperature that used to be normal is past the limit at which the hardware takes harm or shuts down.",
		Action:  probes.ActionInspect,
		Remedy:  "Drain the node. Check its fans and heat sinks, and the cooling of the rack.",
	}
	supplyFailed = &probes.Reason{
		Name: "PowerSupplyFailed", Severity: probes.Warn,
		Meaning: "A power supply has failed, or predicts that it will.",
		Action:  probes.ActionReplace, PartKind: probes.PartPowerSupply,
		Remedy: "Replace the power supply. Most can be swapped while the node runs.",
	}
	supplyInputLost = &probes.Reason{
		Name: "PowerSupplyInputLost", Severity: probes.Warn,
		Meaning: "A power supply gets no power, or the wrong kind, or does not match the others.",
		Action:  probes.ActionInspect, PartKind: probes.PartPowerSupply,
		Remedy: "Check its cable and its feed. If many nodes report this, a feed of the rack is down.",
	}
	supplyMissing = &probes.Reason{
		Name: "PowerSupplyMissing", Severity: probes.Warn,
		Meaning: "A power supply that was there is gone, or there are fewer than expect.powerSupplies.",
		Action:  probes.ActionInspect, PartKind: probes.PartPowerSupply,
		Remedy: "Put one in, or push it home. If the change was meant, acknowledge it.",
	}
	redundancyLost = &probes.Reason{
		Name: "RedundancyLost", Severity: probes.Warn,
		Meaning: "The power supplies or the fans have lost their spare. One more failure may stop the node.",
		Action:  probes.ActionInspect,
		Remedy:  "Mend the supply, feed or fan that has failed. If the node is built with no spare, list the sensor under ignore.",
	}
	fanFailed = &probes.Reason{
		Name: "FanFailed", Severity: probes.Warn,
		Meaning: "A fan has stopped, is critically slow, or reports a fault.",
		Action:  probes.ActionReplace, PartKind: probes.PartFan,
		Remedy: "Replace the fan. If none is meant to be there, list the sensor under ignore.",
	}
	temperatureCritical = &probes.Reason{
		Name: "TemperatureCritical", Severity: probes.Warn,
		Meaning: "A temperature is past the BMC's upper critical limit.",
		Action:  probes.ActionInspect,
		Remedy:  "Check the node's fans and airflow, and the cooling of the rack.",
	}
	voltageCritical = &probes.Reason{
		Name: "VoltageCritical", Severity: probes.Warn,
		Meaning: "A voltage is outside the BMC's critical limits.",
		Action:  probes.ActionInspect,
		Remedy:  "Replace the clock's battery if the sensor is that. Otherwise have the power supplies and the board checked.",
	}
	correctedMemory = &probes.Reason{
		Name: "CorrectedMemoryEvents", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: quietDay,
		Meaning: "The BMC keeps logging corrected memory errors, or says that they have passed its own limit.",
		Action:  probes.ActionReplace, PartKind: probes.PartDIMM, Echoes: "CorrectedMemoryErrors",
		Remedy: "Plan to replace the DIMM.",
	}
	memoryErrorBeforeBoot = &probes.Reason{
		Name: "MemoryErrorBeforeBoot", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: quietDay,
		Meaning: "The BMC logged an uncorrected memory error before this boot. It may have crashed the node.",
		Action:  probes.ActionInspect, PartKind: probes.PartDIMM,
		Remedy: "Watch the DIMM. The error counts as its first, so a second one takes the node out.",
	}
	hardwareEvent = &probes.Reason{
		Name: "HardwareEvent", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: quietDay,
		Meaning: "The BMC logged a fault of a processor, a bus, a drive bay or a memory module.",
		Action:  probes.ActionInspect,
		Remedy:  "Read the entry in the BMC's own interface, which knows the maker's codes, and run the maker's diagnostics.",
	}
	logFull = &probes.Reason{
		Name: "EventLogFull", Severity: probes.Warn,
		Meaning: "The BMC's event log is full, so it drops new events or overwrites old ones.",
		Action:  probes.ActionInspect,
		Remedy:  "Save the log, and clear it: `ipmitool sel elist`, then `ipmitool sel clear`. Look for a sensor that keeps filling it.",
	}
	sensorEvent = &probes.Reason{
		Name: "SensorEvent", Severity: probes.Info, Clears: probes.ByQuiet, Quiet: time.Hour,
		Meaning: "The BMC logged a fault of power or cooling that was over by the time of the check.",
		Action:  probes.ActionNone,
		Remedy:  "None, unless it keeps happening.",
	}
	driverNotLoaded = &probes.Reason{
		Name: "IPMIDriverNotLoaded", Severity: probes.Info,
		Meaning: "The kernel has found a BMC, but there is no /dev/ipmi0.",
		Action:  probes.ActionNone,
		Remedy:  "Load the module ipmi_devintf, and let the agent see the host's /dev.",
	}
)
