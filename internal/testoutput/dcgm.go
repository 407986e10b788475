package testoutput

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
)

// The values of a result's status, in lower case.
const (
	dcgmPass   = "pass"
	dcgmWarn   = "warn"
	dcgmFail   = "fail"
	dcgmSkip   = "skip"
	dcgmNotRun = "not run"
)

func readDCGMI(log string) testreport.Test {
	out := &outcome{name: string(DCGMI)}
	readDocuments(log, `"dcgmi diag --json"`, out, func(doc dcgmDocument) {
		ranAny := readDCGMRun(out, &doc)
		for _, iteration := range doc.Iterations {
			if iteration != nil && readDCGMRun(out, iteration) {
				ranAny = true
			}
		}
		switch {
		case isWorse(out.status(), nodeapi.Warn): // the cause is known already
		case doc.OverallResult != "" && lower(doc.OverallResult) != dcgmPass:
			out.couldNotTest("dcgmi stopped before its last iteration ended: %s", doc.Warning)
		case !ranAny:
			out.couldNotTest("dcgmi reports no test that ran")
		}
	})
	return out.test()
}

// A dcgmRun is the reading of one run of the diagnostic.
type dcgmRun struct {
	out     *outcome
	parts   dcgmParts
	version string
	ranAny  bool
	// tested has the devices that ran a test outside the deployment category, whose tests only
	// look at settings and counters. skipped has those for which such a test was skipped.
	tested  map[dcgmDevice]bool
	skipped []dcgmDevice
}

// readDCGMRun reports whether any test ran.
func readDCGMRun(out *outcome, doc *dcgmDocument) bool {
	diagnostic := doc.diagnostic()
	if diagnostic == nil {
		return false
	}
	if diagnostic.RuntimeError != "" {
		out.couldNotTest("%s", diagnostic.RuntimeError)
	}
	run := dcgmRun{out: out, parts: doc.parts(), version: cmp.Or(doc.Metadata.Version, doc.Version), tested: map[dcgmDevice]bool{}}
	for _, category := range diagnostic.Categories {
		for _, test := range category.Tests {
			run.readTest(test, category.Name == "Deployment")
		}
	}
	for _, device := range run.skipped {
		if !run.tested[device] && (device != dcgmDevice{} || len(run.tested) == 0) {
			run.add(testreport.CouldNotTest, device, "DCGM skipped every test that would have put it to work")
		}
	}
	return run.ranAny
}

func (r *dcgmRun) add(reason testreport.Reason, device dcgmDevice, message string) {
	r.out.add(reason.On(device.String(), "%s", message).About(r.parts.of(device)))
}

func (r *dcgmRun) readTest(test dcgmTest, isDeployment bool) {
	results := test.resultsWithSummary()
	isExplained := slices.ContainsFunc(results, func(result *dcgmResult) bool {
		return lower(result.Status) == dcgmFail && len(result.Errors) > 0
	})
	for _, result := range results {
		device, status := result.device(), lower(result.Status)
		switch status {
		case dcgmPass, dcgmWarn, dcgmFail:
			r.ranAny = true
			if !isDeployment {
				r.tested[device] = true
			}
			r.readSpeeds(result)
		case dcgmSkip, dcgmNotRun:
			if !isDeployment {
				r.skipped = append(r.skipped, device)
			}
			r.add(testreport.TestNote, device, fmt.Sprintf("the %s test was skipped. %s", test.Name, strings.Join(result.Info, " ")))
		default:
			r.add(testreport.CouldNotTest, device, fmt.Sprintf("the %s test has the unknown status %.50q", test.Name, result.Status))
		}

		for _, e := range result.Errors {
			about := device
			if isDeployment && result.EntityGroup == "" {
				// DCGM 3 gives one result for all the GPUs, with the number of only the last.
				about = deviceIn(e.message)
			}
			r.add(softened(e.reason(test.Name, isDeployment), e, status), about, e.describe(test.Name))
		}
		switch {
		case len(result.Errors) > 0:
		case status == dcgmWarn:
			r.add(testreport.TestWarned, device, fmt.Sprintf("the %s test warned, and does not say why", test.Name))
		case status == dcgmFail && isExplained:
			// One GPU's error can fail the test for all of them.
			r.add(testreport.CouldNotTest, device, fmt.Sprintf("the %s test failed, with no error of this device's own", test.Name))
		case status == dcgmFail && result.EntityGroup != "" && test.Summary == nil:
			// The output broke off before the summary, which may have named a set-up error.
			r.add(testreport.CouldNotTest, device, fmt.Sprintf("the %s test failed, and its summary is missing", test.Name))
		case status == dcgmFail:
			r.add(dcgmError{}.reason(test.Name, isDeployment), device, fmt.Sprintf("the %s test failed, and does not say why", test.Name))
		}
	}
}

// resultsWithSummary returns the test's results, and what its summary adds to them.
func (t dcgmTest) resultsWithSummary() []*dcgmResult {
	var results []*dcgmResult
	seen, statuses := map[dcgmError]bool{}, map[string]bool{}
	for _, result := range t.Results {
		if result == nil {
			continue
		}
		results = append(results, result)
		statuses[result.Status] = true
		for _, e := range result.Errors {
			seen[e] = true
		}
	}
	if t.Summary == nil {
		return results
	}
	summary := *t.Summary
	summary.Errors = slices.DeleteFunc(slices.Clone(summary.Errors), func(e dcgmError) bool { return seen[e] })
	addsStatus := !statuses[summary.Status] && (lower(summary.Status) != dcgmPass || len(results) == 0)
	if len(summary.Errors) > 0 || addsStatus {
		results = append(results, &summary)
	}
	return results
}

// softened keeps an error from counting for more than the status that DCGM gave its test.
func softened(reason testreport.Reason, e dcgmError, status string) testreport.Reason {
	isSetUp := reason == testreport.CouldNotTest
	switch {
	case status == dcgmFail, e.id == dcgmAborted:
		return reason
	case isSetUp && (status == dcgmSkip || status == dcgmNotRun):
		return testreport.TestNote
	case isSetUp:
		return testreport.TestWarned
	}
	reason.Severity = testreport.Warn
	return reason
}

func (e dcgmError) describe(test string) string {
	if e.id == 0 {
		return fmt.Sprintf("%s test: %s", test, e.message)
	}
	return fmt.Sprintf("%s test, DCGM error %d: %s", test, e.id, e.message)
}
