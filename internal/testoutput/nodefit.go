package testoutput

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
)

// A statedReport is a report as some program printed it. Nothing in it is trusted yet.
type statedReport testreport.Report

func (r statedReport) isResult() bool {
	return r.APIVersion == testreport.APIVersion && r.Kind == testreport.Kind
}

func readNodefit(log string) []testreport.Test {
	whole := &outcome{name: string(Nodefit)} // for what concerns no single test
	var outcomes []*outcome
	present := map[*outcome]bool{}
	var stated []nodeapi.Status
	readDocuments(log, `"nodefit burn -o json"`, whole, func(report statedReport) {
		for _, test := range report.Tests {
			out := outcomeNamed(&outcomes, cmp.Or(cleanName(test.Name), "unnamed"))
			copyTest(out, test)
			present[out] = present[out] || lower(test.Status) != nodeapi.Absent
		}
		if report.Status != "" && !slices.Contains(stated, report.Status) && len(stated) < maxTests {
			stated = append(stated, report.Status)
		}
	})

	var tests []testreport.Test
	worst := whole.status()
	for _, out := range outcomes {
		test := out.test()
		if !present[out] && test.Status == nodeapi.OK {
			test.Status = nodeapi.Absent
		}
		if isWorse(test.Status, worst) {
			worst = test.Status
		}
		tests = append(tests, test)
	}
	for _, status := range stated {
		keepStatedStatus(whole, status, worst)
	}
	if len(tests) == 0 && !isWorse(whole.status(), nodeapi.Warn) {
		whole.couldNotTest("the report has no tests")
	}
	if len(whole.findings) > 0 {
		tests = append(tests, whole.test())
	}
	return tests
}

// outcomeNamed finds or adds a test's outcome. Past the limit the tests share one, so that none
// of their faults is lost. One more place is kept for the outcome of the report as a whole.
func outcomeNamed(outcomes *[]*outcome, name string) *outcome {
	find := func() int { return slices.IndexFunc(*outcomes, func(o *outcome) bool { return o.name == name }) }
	if find() < 0 && len(*outcomes) >= maxTests-2 {
		name = "others"
	}
	if find() < 0 {
		*outcomes = append(*outcomes, &outcome{name: name})
	}
	return (*outcomes)[find()]
}

func copyTest(out *outcome, test testreport.Test) {
	for _, f := range test.Findings {
		out.add(validFinding(f))
	}
	for _, f := range test.Figures {
		out.measure(f)
	}
	keepStatedStatus(out, test.Status, out.status())
}

// keepStatedStatus adds a finding if a program states a worse status than its findings show.
func keepStatedStatus(out *outcome, stated, shown nodeapi.Status) {
	reason, ok := map[nodeapi.Status]testreport.Reason{
		nodeapi.Fail: testreport.TestFailed, nodeapi.Unknown: testreport.CouldNotTest, nodeapi.Warn: testreport.TestWarned,
	}[lower(stated)]
	switch {
	case !slices.Contains(bestToWorst, lower(stated)):
		out.couldNotTest("the status is %.50q, and must be ok, warn, fail, unknown or absent", stated)
	case ok && isWorse(lower(stated), shown):
		out.add(reason.On(out.name, "the status is %q, and no finding says why", stated))
	}
}

var (
	camelCase = regexp.MustCompile(`^[A-Z][A-Za-z0-9]{0,63}$`)
	actions   = []string{"none", "inspect", "reset", "reboot", "replace"}
	// generalReasons stand in for a reason or an action that is not valid.
	generalReasons = map[testreport.Severity]testreport.Reason{
		testreport.Fail: testreport.TestFailed, testreport.Warn: testreport.TestWarned, testreport.Info: testreport.TestNote,
	}
)

// validFinding returns f with a valid reason, severity and action.
func validFinding(f testreport.Finding) testreport.Finding {
	if f.Reason == testreport.CouldNotTest.Name { // never a fault, whatever else it says
		f.Severity, f.Action = testreport.CouldNotTest.Severity, testreport.CouldNotTest.Action
		return f
	}
	general, ok := generalReasons[lower(f.Severity)]
	if !ok {
		return testreport.CouldNotTest.On(f.Subject, "a finding's severity is %.50q, and must be info, warn or fail: %s", f.Severity, f.Message)
	}
	f.Severity, f.Action = general.Severity, lower(f.Action)
	if !camelCase.MatchString(f.Reason) {
		f.Reason, f.Message = general.Name, cmp.Or(f.Message, f.Reason)
	}
	if !slices.Contains(actions, f.Action) {
		f.Action = general.Action
	}
	return f
}

func lower[S ~string](word S) S { return S(strings.ToLower(string(word))) }
