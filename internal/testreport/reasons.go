package testreport

import (
	"fmt"
	"regexp"

	"nodefit.io/nodefit/internal/nodeapi"
)

// A Reason is one kind of finding, declared once. The manual's table comes from these.
type Reason struct {
	Name            string
	Severity        Severity
	Action          string
	Meaning, Remedy string
}

var camelCase = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)

// IsReasonName reports whether text from another program can be the reason of a condition.
func IsReasonName(text string) bool {
	const maxLength = 64
	return len(text) <= maxLength && camelCase.MatchString(text)
}

// On returns a finding about one subject. The message may quote the host or another program.
func (r Reason) On(subject, format string, args ...any) Finding {
	return Finding{
		Reason: r.Name, Severity: r.Severity, Action: r.Action, Remedy: r.Remedy,
		Subject: nodeapi.Clean(subject), Message: nodeapi.Clean(fmt.Sprintf(format, args...)),
	}
}

// The reasons of nodefit's own tests.
var (
	CouldNotTest = Reason{
		Name: "CouldNotTest", Severity: Info, Action: "none",
		Meaning: "The test could not be run, or not on every part. That is neither a pass nor a fault.",
		Remedy:  "Remove the cause that the message names, and test again.",
	}
	WrongResult = Reason{
		Name: "WrongResult", Severity: Fail, Action: "replace",
		Meaning: "A core or a GPU computed a wrong answer.",
		Remedy:  "Replace the part. Distrust what it has computed.",
	}
	DataCorrupted = Reason{
		Name: "DataCorrupted", Severity: Fail, Action: "replace",
		Meaning: "Memory, a disk or a link gave back other data than was put in.",
		Remedy:  "Replace the part. If only a NUMA node is named, the BMC's log or a boot-time memory test can find the DIMM.",
	}
	ErrorUnderLoad = Reason{
		Name: "ErrorUnderLoad", Severity: Fail, Action: "inspect",
		Meaning: "A device reported an error of its own, or stopped answering, while it was tested.",
		Remedy:  "Read the kernel log from the time of the test, and have the part examined.",
	}
	SlowPart = Reason{
		Name: "SlowPart", Severity: Fail, Action: "inspect",
		Meaning: "A core, a NUMA node or a GPU is much slower than the others of its kind in the machine. A smaller or less certain gap only warns.",
		Remedy:  "Check its cooling, its power limit and the firmware's settings. For memory, check that every channel has a DIMM.",
	}
	SlowLink = Reason{
		Name: "SlowLink", Severity: Fail, Action: "inspect",
		Meaning: "Copies to or from one GPU are much slower than those of the others.",
		Remedy:  "Reseat the GPU, and check its riser, bridge and cables.",
	}
	FaultBeforeTests = Reason{
		Name: "FaultBeforeTests", Severity: Warn, Action: "inspect",
		Meaning: "A probe already failed before the tests began.",
		Remedy:  `Run "nodefit check" for the details.`,
	}
)

// Reasons lists those of this package, for the manual and for the list of public names.
func Reasons() []Reason {
	return []Reason{
		WrongResult, DataCorrupted, PeerCopyCorrupted, ErrorUnderLoad, SlowPart, SlowLink, FaultBeforeTests,
		TestFailed, TestWarned, NeedsReset, NeedsReboot, MemoryWornOut, WrongValues,
		CouldNotTest, Covered, SpeedNotMeasured, NotWatched, GPUOutsideContainer, TestNote,
	}
}
