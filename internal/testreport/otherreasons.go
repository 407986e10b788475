package testreport

// The reasons that only come from the output of other people's tests.
var (
	TestFailed = Reason{
		Name: "TestFailed", Severity: Fail, Action: "inspect",
		Meaning: "Another program's test failed, and no more exact reason fits.",
		Remedy:  "Read the test's own output, and have the part examined.",
	}
	TestWarned = Reason{
		Name: "TestWarned", Severity: Warn, Action: "inspect",
		Meaning: "Another program's test noticed something that does not stop work.",
		Remedy:  "Read the test's own output, and watch the part.",
	}
	TestNote = Reason{
		Name: "TestNote", Severity: Info, Action: "none",
		Meaning: "Something to know about another program's test, such as a step that it skipped.",
	}
	NeedsReset = Reason{
		Name: "NeedsReset", Severity: Fail, Action: "reset",
		Meaning: "DCGM found an error that a reset of the GPU should clear.",
		Remedy:  "Reset the GPU, and test again. Replace it if the error comes back.",
	}
	NeedsReboot = Reason{
		Name: "NeedsReboot", Severity: Fail, Action: "reboot",
		Meaning: "DCGM found that a GPU has left the bus, or that the driver asks for a reboot.",
		Remedy:  "Power-cycle the node, and test again.",
	}
	MemoryWornOut = Reason{
		Name: "MemoryWornOut", Severity: Fail, Action: "replace",
		Meaning: "DCGM found that a GPU has more bad memory than it can set aside.",
		Remedy:  "Replace the GPU.",
	}
	WrongValues = Reason{
		Name: "WrongValues", Severity: Fail, Action: "inspect",
		Meaning: "GPUs exchanged data through NCCL, and the result was wrong. All of them took part, so none can be blamed.",
		Remedy:  `Find the GPU or the link with "nodefit burn --test gpu" or "dcgmi diag". If they pass, check the ACS and IOMMU settings, and NCCL's version.`,
	}
)
