package memory

import (
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/smbios"
)

// Subjects for evidence that names no smaller part.
const (
	wholeMemory  = "memory"
	anyProcessor = "processor"
)

const quietDay = 24 * time.Hour

// Reasons lists what the probe can find.
var Reasons = []*probes.Reason{
	uncorrectedMemoryError, uncorrectedMachineCheck, memoryBelowExpected,
	correctedMemoryErrors, correctedMachineChecks, machineChecksLogged, errorBeforeBoot, memoryLost,
	pagesRetired, noECCCounters,
}

var (
	uncorrectedMemoryError = &probes.Reason{
		Name: "UncorrectedMemoryError", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot,
		Meaning:    "Memory had an error that ECC could not correct, so data was lost.",
		Action:     probes.ActionReboot,
		PartKind:   probes.PartDIMM,
		Remedy:     "Drain the node and reboot it. If the DIMM has a second error, replace it. Replace a virtual machine.",
		Escalation: smbios.SecondUncorrectedError,
	}
	uncorrectedMachineCheck = &probes.Reason{
		Name: "UncorrectedMachineCheck", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot,
		Meaning: "A processor reported a hardware error that it could not correct.",
		Action:  probes.ActionInspect,
		Remedy:  "Drain the node, find the part in the BMC's event log, and run the vendor's diagnostics.",
	}
	memoryBelowExpected = &probes.Reason{
		Name: "MemoryBelowExpected", Severity: probes.Fail,
		Meaning: "The node has less memory than expect.gib.",
		Action:  probes.ActionInspect,
		Remedy:  "Look in the BMC for a DIMM that the firmware disabled, and reseat or replace it; or correct expect.gib.",
	}
	correctedMemoryErrors = &probes.Reason{
		Name: "CorrectedMemoryErrors", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: quietDay,
		Meaning:  "ECC is correcting errors often. No data is lost, but such a DIMM is more likely to fail.",
		Action:   probes.ActionReplace,
		PartKind: probes.PartDIMM,
		Remedy:   "Plan to replace the DIMM.",
	}
	correctedMachineChecks = &probes.Reason{
		Name: "CorrectedMachineChecks", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: quietDay,
		Meaning: "A processor is often correcting errors in a cache, a link or memory.",
		Action:  probes.ActionReplace,
		Remedy:  "Find the part with rasdaemon or in the BMC's event log, and plan to replace it.",
	}
	machineChecksLogged = &probes.Reason{
		Name: "MachineChecksLogged", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: quietDay,
		Meaning: "The kernel often says that it logged machine checks, a message that gives no part or severity.",
		Action:  probes.ActionInspect,
		Remedy:  "Read the records with ras-mc-ctl --errors or mcelog, or in the BMC's event log.",
	}
	errorBeforeBoot = &probes.Reason{
		Name: "HardwareErrorBeforeBoot", Severity: probes.Warn, Clears: probes.ByReboot,
		Meaning: "An uncorrected error was left over from before this boot. It may have crashed the node, or be an artefact of the firmware's start-up.",
		Action:  probes.ActionInspect,
		Remedy:  "If the node restarted by itself, find the part in the BMC's event log. Otherwise acknowledge it.",
	}
	memoryLost = &probes.Reason{
		Name: "MemoryLost", Severity: probes.Warn,
		Meaning: "A sizeable part of the memory that the node had before is gone.",
		Action:  probes.ActionInspect,
		Remedy:  "Look in the BMC for a DIMM that the firmware disabled. If the change was meant, acknowledge it.",
	}
	pagesRetired = &probes.Reason{
		Name: "MemoryPagesRetired", Severity: probes.Info,
		Meaning: "The kernel has taken pages out of use, as it does after errors on them, corrected ones included.",
		Action:  probes.ActionNone,
		Remedy:  "None by itself. If the amount keeps growing, plan to replace the DIMM.",
	}
	noECCCounters = &probes.Reason{
		Name: "NoECCCounters", Severity: probes.Info,
		Meaning: "There is no EDAC memory controller, so ECC errors are not counted. That is usual in a virtual machine.",
		Action:  probes.ActionNone,
		Remedy:  "On a physical machine with ECC memory, load the EDAC driver for its processor.",
	}
)

// corrected and uncorrected give an error the same message whichever source reported it, so that
// the message does not change when a second source reports it too.
func corrected(part string, rate probes.Rate) probes.Finding {
	return correctedMemoryErrors.On(part, "ECC is correcting errors in %s often", part).Over(rate)
}

func uncorrected(part string) probes.Finding {
	return uncorrectedMemoryError.On(part, "an error in %s could not be corrected", part)
}
