package testreport

// The reasons that only the GPU test has.
var (
	PeerCopyCorrupted = Reason{
		Name: "PeerCopyCorrupted", Severity: Fail, Action: "inspect",
		Meaning: "A copy from one GPU to another arrived with other data than was sent.",
		Remedy:  "If the GPUs are joined by PCIe, check the IOMMU and ACS settings first. Then check their bridges and risers.",
	}
	GPUOutsideContainer = Reason{
		Name: "GPUOutsideContainer", Severity: Info, Action: "none",
		Meaning: "The container was given only some of the machine's GPUs, and this is not one of them. It was not tested.",
		Remedy:  "To test every GPU, have the pod request them all.",
	}
)
