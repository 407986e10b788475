package nvme

import (
	"fmt"

	"nodefit.io/nodefit/probes"
)

// wear is the part of a SMART page that says whether the drive is failing. The zero value has no findings.
type wear struct {
	Warnings       uint8 `json:"warnings"`
	Spare          uint8 `json:"spare"`
	SpareThreshold uint8 `json:"spareThreshold"`
	Used           uint8 `json:"used"`
}

// troubledDrives holds the last wear of each drive that has findings. It is judged
// again while the drive gives no page, since a drive that goes silent has not recovered.
var troubledDrives = probes.Memory[map[driveID]wear]{Key: "troubledDrives", Lifetime: probes.ThisBoot}

func (s *smart) wear() wear {
	return wear{Warnings: s.warnings, Spare: s.spare, SpareThreshold: s.spareThreshold, Used: s.used}
}

func (w wear) findings(c controller, warnWearPercent int) []probes.Finding {
	// Some firmware reports a meaningless threshold above 50%. Then only the warning bit counts.
	noSpare := w.Warnings&spareLow != 0 || w.Spare < w.SpareThreshold && w.SpareThreshold <= 50
	// Some drives call themselves unreliable merely for passing their rated endurance.
	onlyWorn := w.Warnings&reliabilityLow != 0 && w.Used >= 100 && !noSpare

	var findings []probes.Finding
	report := func(found bool, reason *probes.Reason, what string) {
		if found {
			findings = append(findings, reason.On(c.name, "%s %s", c, what).About(c.part()))
		}
	}
	report(w.Warnings&mediaReadOnly != 0, driveReadOnly, "has made itself read-only")
	report(noSpare, spareExhausted, "has less spare capacity than its threshold")
	report(w.Warnings&reliabilityLow != 0 && !onlyWorn, reliabilityDegraded, "reports that its reliability is degraded")
	report(onlyWorn || int(w.Used) >= warnWearPercent, driveWorn,
		fmt.Sprintf("has used %d%% or more of its rated endurance", min(warnWearPercent, 100)))
	report(w.Warnings&temperatureOutOfRange != 0, driveTemperature, "is outside its temperature limits")
	report(w.Warnings&backupFailed != 0, powerLossProtectionFailed, "cannot save its cache if the power fails")
	report(w.Warnings&memoryRegionReadOnly != 0, memoryRegionFailed, "has a read-only or unreliable persistent memory region")
	return findings
}
