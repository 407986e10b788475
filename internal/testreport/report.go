// Package testreport is the result of active tests: what "nodefit burn" prints, and what the
// output of other people's tests is read into. Its JSON is a public format, and may only grow.
package testreport

import (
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

// Add records findings, and makes the status as bad as the worst of them. Something that could
// not be tested outranks a warning here, since a warning counts as a pass.
func (t *Test) Add(findings ...Finding) {
	t.Findings = append(t.Findings, findings...)
	for _, f := range findings {
		switch {
		case f.Severity == Fail, t.Status == nodeapi.Fail:
			t.Status = nodeapi.Fail
		case f.Reason == CouldNotTest.Name, t.Status == nodeapi.Unknown:
			t.Status = nodeapi.Unknown
		case f.Severity == Warn:
			t.Status = nodeapi.Warn
		}
	}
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
