package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/probes"
)

// These are the acceptance probe's own reasons. Its others are those of the tests.
var (
	testsDue = &probes.Reason{
		Name:     nodeapi.TestsDue,
		Severity: probes.Info,
		Action:   probes.ActionInspect,
		Meaning:  "The node needs its acceptance tests, and they have neither passed nor failed yet. The probe is unknown.",
		Remedy:   "Wait. If it lasts, see that the controller runs with acceptance switched on. To take the node untested, acknowledge the probe.",
	}
	notTested = &probes.Reason{
		Name:     nodeapi.NotTested,
		Severity: probes.Info,
		Action:   probes.ActionNone,
		Meaning:  "The node is let through with no pass: it was already at work, no test is for it, or a person has accepted it.",
	}
)

// AcceptanceReasons lists the reasons that the acceptance probe has beside those of the tests.
func AcceptanceReasons() []*probes.Reason { return []*probes.Reason{testsDue, notTested} }

// acceptanceFindings explains the state that updateAcceptance has reached.
func (e *Engine) acceptanceFindings() (findings []checkFinding) {
	a, view := e.state.Acceptance, e.acceptance
	result := view.record.Result
	add := func(reason *probes.Reason, format string, args ...any) {
		findings = append(findings, checkFinding{toPublished(reason.On("", format, args...)), reason})
	}
	// A failure stands while the tests are run again. Repair tools would take its absence for a cure.
	if a.Failed && result.Status() == nodeapi.Fail {
		findings = e.findingsOfTests(result)
	}
	switch {
	case view.unreadable != nil && !a.Demand.Waived:
		add(checkFailed, "%v", view.unreadable)
	case a.Due:
		add(testsDue, "the tests are due because %s; %s", a.Demand.Why, e.describeWaitForTests())
	case len(findings) > 0:
	case view.comparing:
		add(testsDue, "waiting for the other gates, to see whether the node needs tests")
	case a.Demand.Waived && result.For != a.Demand.ID, a.Waived != "" && a.Waived == result.ID():
		add(notTested, "a person has accepted the node as it is")
	case result.Exempt:
		add(notTested, "%s", result.Describe())
	case result.Status() == nodeapi.Unknown:
		add(notTested, "the node was at work when the gate was switched on")
	default:
		findings = e.findingsOfTests(result)
	}
	if changed := a.Hardware.ChangedIn(e.hardwareDigests()); len(changed) > 0 && len(findings) == 0 {
		add(notTested, "its parts or their firmware have changed (%s), so the tests will run at its next reboot or release", strings.Join(changed, ", "))
	}
	return findings
}

func (e *Engine) describeWaitForTests() string {
	a, record := e.state.Acceptance, e.acceptance.record
	progress := "the controller has not started them"
	switch run := record.Run; {
	case a.Held:
		progress = "they wait for the other gates"
	case run != nil && run.For == a.Demand.ID:
		progress = strings.TrimSuffix(fmt.Sprintf("%s is under way: %s", cmp.Or(run.Test, "a run"), run.Trouble), ": ")
	case record.Result.For == a.Demand.ID:
		progress = "they could not be run: " + record.Result.Describe()
	case record.WaitsFor == a.Demand.ID:
		progress = "they wait for " + record.Waits
	}
	if a.Demand.Overdue {
		return "the gate has stopped waiting, and " + progress
	}
	return progress
}

// isReasonOfATest is false for text that no condition may have, and for the reasons that mean
// something else to the engine. Anyone who can annotate the Node can write the record.
func isReasonOfATest(name string) bool {
	isIt := func(r *probes.Reason) bool { return r.Name == name }
	return testreport.IsReasonName(name) && !slices.ContainsFunc(slices.Concat(Reasons(), AcceptanceReasons()), isIt)
}

// findingsOfTests has a failure if and only if a test has failed.
func (e *Engine) findingsOfTests(result acceptance.Result) (findings []checkFinding) {
	for _, test := range result.Tests {
		for _, f := range test.Findings {
			if f.Severity == testreport.Warn || f.Severity == testreport.Fail && test.Status == nodeapi.Fail {
				findings = append(findings, e.findingOfTest(test, f))
			}
		}
		if test.Status == nodeapi.Fail && !slices.ContainsFunc(test.Findings, func(f testreport.Finding) bool { return f.Severity == testreport.Fail }) {
			findings = append(findings, e.findingOfTest(test, testreport.TestFailed.On(test.Name, "it gave no cause")))
		}
	}
	return findings
}

func (e *Engine) findingOfTest(test acceptance.Test, f testreport.Finding) checkFinding {
	reason := &probes.Reason{Name: f.Reason, Severity: probes.Severity(f.Severity), Remedy: f.Remedy}
	if !isReasonOfATest(f.Reason) {
		reason.Name = testreport.TestFailed.Name
	}
	_ = reason.Action.UnmarshalText([]byte(f.Action)) // with none that is known, a person must look
	finding := toPublished(reason.On(cmp.Or(f.Subject, test.Name), "%s (test %s)", f.Message, test.Name).About(probes.Part(f.Part)))
	finding.Part, _ = e.partsNow().complete(finding)
	finding.Clears = nodeapi.ByTests
	return checkFinding{finding, reason}
}
