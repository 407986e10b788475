package acceptance

import "nodefit.io/nodefit/internal/testreport"

// The reasons that the controller gives, beside those that it reads from a test's output.
var (
	TestFailed = testreport.Reason{
		Name: "TestFailed", Severity: testreport.Fail, Action: "inspect",
		Meaning: "An acceptance test's Job has ended with an exit status that means a failure.",
		Remedy:  "Read the Job's log. Once the cause is mended, run the tests again with \"kubectl nodefit accept\".",
	}
	SlowAmongPeers = testreport.Reason{
		Name: "SlowAmongPeers", Severity: testreport.Fail, Action: "inspect",
		Meaning: "In two runs of a test, a part was far slower than in the other nodes of this model. A smaller or less certain gap only warns.",
		Remedy:  "Compare the node's cooling, power limits, firmware settings, DIMMs and cables with those of its peers.",
	}
)
