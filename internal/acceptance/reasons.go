package acceptance

import "nodefit.io/nodefit/internal/testreport"

// The reasons that the controller gives, beside those that it reads from a test's output.
var (
	RebootedUnderTest = testreport.Reason{
		Name: "RebootedUnderTest", Severity: testreport.Fail, Action: "inspect",
		Meaning: "The node went down twice while one acceptance test ran.",
		Remedy:  "Read the BMC's event log, and check the power supplies and the cooling.",
	}
	SlowAmongPeers = testreport.Reason{
		Name: "SlowAmongPeers", Severity: testreport.Fail, Action: "inspect",
		Meaning: "In two runs of a test, a part was far slower than in the other nodes of this model. A smaller or less certain gap only warns.",
		Remedy:  "Compare the node's cooling, power limits, firmware settings, DIMMs and cables with those of its peers.",
	}
)

// Reasons lists all that a test's finding may have, but for those of probes and of other people's reports.
func Reasons() []testreport.Reason {
	return append([]testreport.Reason{SlowAmongPeers, RebootedUnderTest}, testreport.Reasons()...)
}
