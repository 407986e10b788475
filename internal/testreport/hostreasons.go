package testreport

// The reasons with which "nodefit burn" says how far a pass goes. None of them changes a status.
var (
	Covered = Reason{
		Name: "Covered", Severity: Info, Action: "none",
		Meaning: "How much of the machine the test reached.",
		Remedy:  "To reach more, give it more time, and a cgroup with wider limits.",
	}
	SpeedNotMeasured = Reason{
		Name: "SpeedNotMeasured", Severity: Info, Action: "none",
		Meaning: "The results were verified, but a speed would have said more about a limit or about other work than about the hardware.",
		Remedy:  "Test again on an idle machine, without the limit that the message names.",
	}
	NotWatched = Reason{
		Name: "NotWatched", Severity: Info, Action: "none",
		Meaning: "A probe or the kernel log could not be read even before the tests, so an error that only it shows would go unseen.",
		Remedy:  "Run as root, or in a privileged pod with the host mounted at --host-root.",
	}
)
