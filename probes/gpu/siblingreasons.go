package gpu

import "nodefit.io/nodefit/probes"

// A GPU that differs from its siblings.
var (
	linksMissing = &probes.Reason{
		Name: "NVLinksMissing", Severity: probes.Fail, Ruleset: 2,
		Meaning:  "The GPU is on a board that gives every GPU the same NVLinks, and lacks some or all of its own. Collectives fail or hang.",
		Action:   probes.ActionReset,
		PartKind: probes.PartGPU,
		Remedy:   "Reset all the GPUs and restart Fabric Manager, or reboot. If the links stay down, have the board examined.",
	}
	linksStarting = &probes.Reason{
		Name: "NVLinksStarting", Severity: probes.Fail, Ruleset: 2,
		Meaning:  "The same, within linkGrace. This is no hardware fault yet.",
		Action:   probes.ActionNone,
		PartKind: probes.PartGPU,
		Remedy:   "Wait. After linkGrace, whatever is still down is reported as a fault.",
	}
	fewerLinks = &probes.Reason{
		Name: "FewerNVLinks", Severity: probes.Warn, Ruleset: 2,
		Meaning:  "The GPU has fewer NVLinks up than its siblings, and is on no switch that needs them all.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "On a card, check that its bridges are all there, and seated. Otherwise reset the GPUs or reboot when convenient.",
	}
	slowerLink = &probes.Reason{
		Name: "SlowerPCIeLink", Severity: probes.Warn, Ruleset: 2,
		Meaning:  "The GPU's PCIe link is narrower than most of its siblings', or has a lower top speed.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Reseat the GPU and its riser, and compare the slots' settings in the BIOS.",
	}
	lessMemory = &probes.Reason{
		Name: "LessGPUMemory", Severity: probes.Warn, Ruleset: 2,
		Meaning:  "The GPU has less memory than most of its siblings, by more than 1%.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Compare the GPUs with nvidia-smi -q or amd-smi. A GPU that has taken memory out of use should be examined.",
	}
	eccModeDiffers = &probes.Reason{
		Name: "ECCModeDiffers", Severity: probes.Warn, Ruleset: 2,
		Meaning:  "ECC is on for most of its siblings and off for this GPU, or the other way round.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Set it with nvidia-smi -e, and reset the GPU or reboot.",
	}
	lowerPowerLimit = &probes.Reason{
		Name: "LowerPowerLimit", Severity: probes.Warn, Ruleset: 2,
		Meaning:  "The GPU's power limit is lower than most of its siblings', by more than 5%.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Set it with nvidia-smi -pl or amd-smi, and find out what lowered it.",
	}
	vbiosDiffers = &probes.Reason{
		Name: "VBIOSDiffers", Severity: probes.Warn, Ruleset: 2,
		Meaning:  "Most of its siblings have another VBIOS, as after a swap or a failed update.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartGPU,
		Remedy:   "Apply the maker's firmware bundle to the whole board.",
	}
)
