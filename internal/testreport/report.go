// Package testreport is the result of active tests: what "nodefit burn" prints, and what the
// output of other people's tests is read into. Its JSON is a public format, and may only grow.
package testreport

import (
	"cmp"
	"slices"

	"nodefit.io/nodefit/internal/nodeapi"
)

// APIVersion and Kind tell a Report from other JSON in a log.
const (
	APIVersion = "nodefit.io/v1"
	Kind       = "TestReport"
)

// A Report is the outcome of one run of some tests on one machine.
type Report struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Status is the worst of the tests'.
	Status nodeapi.Status `json:"status"`
	Tests  []Test         `json:"tests"`
}

// New returns the report of these tests.
func New(tests ...Test) Report {
	return Report{APIVersion: APIVersion, Kind: Kind, Status: Worst(tests), Tests: append([]Test{}, tests...)}
}

// Worst ranks statuses as "nodefit check" does. A test that is absent counts for nothing.
func Worst(tests []Test) nodeapi.Status {
	for _, status := range []nodeapi.Status{nodeapi.Fail, nodeapi.Warn, nodeapi.Unknown} {
		if slices.ContainsFunc(tests, func(t Test) bool { return t.Status == status }) {
			return status
		}
	}
	return nodeapi.OK
}

// A Test is the outcome of one test. Start with the status OK, and let Add change it.
type Test struct {
	Name string `json:"name"`
	// Status is absent if the machine has nothing of the kind to test.
	Status   nodeapi.Status `json:"status"`
	Findings []Finding      `json:"findings,omitempty"`
	Figures  []Figure       `json:"figures,omitempty"`
}

// Add records findings, and makes the status as bad as the worst of them.
func (t *Test) Add(findings ...Finding) {
	t.Findings = append(t.Findings, findings...)
	for _, f := range findings {
		if status := f.Status(); status != nodeapi.OK && CompareStatus(status, t.Status) > 0 {
			t.Status = status
		}
	}
}

// bestToWorst puts what could not be tested above a warning, since a warning counts as a pass.
var bestToWorst = []nodeapi.Status{nodeapi.Absent, nodeapi.OK, nodeapi.Warn, nodeapi.Unknown, nodeapi.Fail}

// IsStatus reports whether a test can have this status.
func IsStatus(status nodeapi.Status) bool { return slices.Contains(bestToWorst, status) }

// CompareStatus is positive if a is the worse status for one test to have.
func CompareStatus(a, b nodeapi.Status) int {
	return cmp.Compare(slices.Index(bestToWorst, a), slices.Index(bestToWorst, b))
}

// A Severity says how much a finding matters, as a probe's does.
type Severity string

const (
	Info Severity = "info"
	Warn Severity = "warn"
	Fail Severity = "fail"
)

// A Finding is one thing that a test noticed. Its fields mean what those of [nodeapi.Finding] do.
type Finding struct {
	Reason   string       `json:"reason"`
	Severity Severity     `json:"severity"`
	Subject  string       `json:"subject"`
	Part     nodeapi.Part `json:"part,omitzero"`
	// Message has the figure, and what it was compared with.
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
	Action  string `json:"action"`
}

// Status is that of a test that has only this finding.
func (f Finding) Status() nodeapi.Status {
	switch {
	case f.Severity == Fail:
		return nodeapi.Fail
	case f.Reason == CouldNotTest.Name:
		return nodeapi.Unknown
	case f.Severity == Warn:
		return nodeapi.Warn
	}
	return nodeapi.OK
}

// Text is the message, after the subject unless it starts with that.
func (f Finding) Text() string { return nodeapi.Finding{Subject: f.Subject, Message: f.Message}.Text() }

// About returns f with its physical part.
func (f Finding) About(part nodeapi.Part) Finding {
	f.Part = part
	return f
}

// A Figure is one measured speed. More is always better.
type Figure struct {
	// Name says what was measured, such as "memory-bandwidth".
	Name string `json:"name"`
	// Subject says on what, such as "node0" or a GPU's PCI address.
	Subject string       `json:"subject"`
	Part    nodeapi.Part `json:"part,omitzero"`
	// Model is the same for two figures of one name only if they should be about equal. It names
	// the hardware, and any setting that changes the speed, such as the number of threads.
	Model string  `json:"model"`
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`
	// WarnOnly is set if a low value may only warn, and never fail a node.
	WarnOnly bool `json:"warnOnly,omitempty"`
}
