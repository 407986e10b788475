package testoutput

import (
	"cmp"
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
	var tests outcomes
	whole := &outcome{name: string(Nodefit)} // for what concerns no single test
	readDocuments(log, `"nodefit burn -o json"`, whole, func(report statedReport) {
		shown := nodeapi.OK
		for _, test := range report.Tests {
			out := tests.named(cmp.Or(nodeapi.CleanName(test.Name), "unnamed"))
			copyTest(out, test)
			if isWorse(out.status(), shown) {
				shown = out.status()
			}
		}
		if report.Status != "" {
			keepStatedStatus(whole, report.Status, shown)
		}
	})
	if len(tests) == 0 && !isWorse(whole.status(), nodeapi.Warn) {
		whole.couldNotTest("the report has no tests")
	} else if len(tests) > 0 && !slices.ContainsFunc(tests, func(o *outcome) bool { return o.status() != nodeapi.Absent }) && len(whole.findings) == 0 {
		whole.couldNotTest("it found nothing to test")
	}
	for _, f := range whole.findings {
		if len(tests) == 0 || f.Reason != testreport.CouldNotTest.Name {
			tests.named(whole.name).add(f)
			continue
		}
		for _, out := range tests { // no test passes in a report that cannot be trusted
			out.add(f)
		}
	}
	var read []testreport.Test
	for _, out := range tests {
		read = append(read, out.test())
	}
	return read
}

type outcomes []*outcome

// named finds or adds a test's outcome. Past the limit the tests share one, so that none of
// their faults is lost.
func (list *outcomes) named(name string) *outcome {
	if i := slices.IndexFunc(*list, func(o *outcome) bool { return o.name == name }); i >= 0 {
		return (*list)[i]
	}
	if len(*list) >= maxTests-1 && name != "others" {
		return list.named("others")
	}
	out := &outcome{name: name, isAbsent: true}
	*list = append(*list, out)
	return out
}

func copyTest(out *outcome, test testreport.Test) {
	out.isAbsent = out.isAbsent && lower(test.Status) == nodeapi.Absent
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
	case !testreport.IsStatus(lower(stated)):
		out.couldNotTest("the status is %.50q, and must be ok, warn, fail, unknown or absent", stated)
	case ok && isWorse(lower(stated), shown):
		out.add(reason.On(out.name, "the status is %q, and no finding says why", stated))
	}
}

var (
	actions = []string{"none", "inspect", "reset", "reboot", "replace"}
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
	if !testreport.IsReasonName(f.Reason) {
		f.Reason, f.Message = general.Name, cmp.Or(f.Message, f.Reason)
	}
	if !slices.Contains(actions, f.Action) {
		f.Action = general.Action
	}
	return f
}

func lower[S ~string](word S) S { return S(strings.ToLower(string(word))) }
