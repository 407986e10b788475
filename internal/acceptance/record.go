// Package acceptance is the record of a node's acceptance tests, which the controller writes on the
// Node, and which the agent and the plugin read.
//
//	agent                         controller                      agent
//	makes a demand ──▶ starts a run, and a Job for each test ──▶ turns the result into findings,
//	and holds the gate            and stores the result           and opens or closes the gate
//
// The terms:
//
//   - A demand is the agent's need for tests: see nodeapi.Demand.
//   - A test is one of the Jobs in the controller's config.
//   - A run is one pass through a node's tests. One that no demand waits for is a retest.
//   - A result is what a run has found. It is conclusive if it passes or fails, or no test is for the node.
//   - A node's peers are the other nodes of its model.
package acceptance

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"nodefit.io/nodefit/internal/jsonerr"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
)

// A Record is the value of nodeapi.AcceptanceAnnotation. Its JSON may only gain keys.
type Record struct {
	// Result is the last one, and stands until a later run has ended.
	Result Result `json:"result,omitzero"`
	// Run is set while one is under way.
	Run *Run `json:"run,omitempty"`
	// Waits says why the demand WaitsFor has no run yet.
	Waits    string `json:"waits,omitempty"`
	WaitsFor string `json:"waitsFor,omitempty"`
	// Tried is when the last run ended, even if it gave no result.
	Tried time.Time `json:"tried,omitzero"`
}

// WaitsForPods is the one value of Record.Waits that the agent acts on.
const WaitsForPods = "its pods to leave"

// A Result is what one run has found.
type Result struct {
	// For is the id of the node's latest demand when the run began.
	For      string    `json:"for,omitempty"`
	Finished time.Time `json:"finished,omitzero"`
	// Model is the same for the node and its peers.
	Model string `json:"model,omitempty"`
	// BesidePods is set if the node was not idle, so that its speeds say little.
	BesidePods bool `json:"besidePods,omitempty"`
	// Exempt is set if the controller's config has no test for the node.
	Exempt bool   `json:"exempt,omitempty"`
	Tests  []Test `json:"tests,omitempty"`
}

// A Run is a pass through the tests that has not ended.
type Run struct {
	// Result has the tests that are done.
	Result
	Started time.Time `json:"started"`
	// Test is the one in hand, and Attempt counts the tries at it, from 0.
	Test    string `json:"test,omitempty"`
	Attempt int    `json:"attempt,omitempty"`
	// Job is set once this attempt's Job has been made. That is not before NotBefore.
	Job       string    `json:"job,omitempty"`
	NotBefore time.Time `json:"notBefore,omitzero"`
	// BootID is that of the boot in which the Job was made. Reboots counts the attempts that a reboot has ended.
	BootID  string `json:"bootID,omitempty"`
	Reboots int    `json:"reboots,omitempty"`
	// WasSlow is set if an earlier attempt was slower than the peers, and this one is to confirm that.
	WasSlow bool `json:"wasSlow,omitempty"`
	// Trouble is why the pod has not started, or why the attempt before this one came to nothing.
	Trouble string `json:"trouble,omitempty"`
}

// A Test is the outcome of one Job.
type Test struct {
	Name   string         `json:"name"`
	Status nodeapi.Status `json:"status"`
	// Job is "namespace/name". It is empty once a Job that found nothing has been deleted.
	Job      string               `json:"job,omitempty"`
	Findings []testreport.Finding `json:"findings,omitempty"`
	// Figures has the lowest of each name and model, since a node is as slow as its slowest part.
	Figures []Figure `json:"figures,omitempty"`
}

// A Figure is a speed, and what the peers had when it was judged.
type Figure struct {
	testreport.Figure
	// Peers and Median are zero while there are too few peers.
	Peers  int     `json:"peers,omitempty"`
	Median float64 `json:"median,omitempty"`
}

// Read returns the zero value if the annotation is missing.
func Read(annotations map[string]string) (r Record, err error) {
	if text, ok := annotations[nodeapi.AcceptanceAnnotation]; ok {
		if err := json.Unmarshal([]byte(text), &r); err != nil {
			return Record{}, fmt.Errorf("annotation %s: %w", nodeapi.AcceptanceAnnotation, jsonerr.Reword(err))
		}
	}
	return r, nil
}

// Encode returns the annotation's value.
func (r Record) Encode() string {
	text, _ := json.Marshal(r) // it cannot fail: every figure is a finite number
	return string(text)
}

// ID tells one result of a node from another. It is empty if there is none.
func (r Result) ID() string {
	if r.Finished.IsZero() {
		return ""
	}
	return r.Finished.UTC().Format(time.RFC3339Nano)
}

// IsConclusive reports whether another run is needless.
func (r Result) IsConclusive() bool { return r.Exempt || r.Status() != nodeapi.Unknown }

// Status is unknown unless the tests have passed or failed. A pass needs at least one test, and all of them.
func (r Result) Status() nodeapi.Status {
	has := func(status nodeapi.Status) bool {
		return slices.ContainsFunc(r.Tests, func(t Test) bool { return t.Status == status })
	}
	switch {
	case has(nodeapi.Fail):
		return nodeapi.Fail
	case len(r.Tests) == 0, slices.ContainsFunc(r.Tests, func(t Test) bool { return !t.Passed() }):
		return nodeapi.Unknown
	case has(nodeapi.Warn):
		return nodeapi.Warn
	}
	return nodeapi.OK
}

// Describe sums up the result in one line, with the worst finding of the worst test.
func (r Result) Describe() string {
	var names []string
	for _, t := range r.Tests {
		if t.Status == r.Status() && len(t.Findings) > 0 {
			return nodeapi.Clean(nodeapi.Finding{Subject: t.Name, Message: t.Findings[0].Text()}.Text())
		}
		names = append(names, t.Name)
	}
	if len(names) == 0 {
		return "none of the controller's tests is for this node"
	}
	return nodeapi.Clean(fmt.Sprintf("%s: %s", strings.Join(names, ", "), r.Status()))
}

// Passed is also true of a test that has warned.
func (t Test) Passed() bool { return t.Status == nodeapi.OK || t.Status == nodeapi.Warn }

// besidePods ends a request for tests that are not to wait for the node's pods to leave.
const besidePods = " (beside its pods)"

// Request returns a value for nodeapi.AcceptAnnotation. The id must be new: see cluster.Client.RequestID.
func Request(id string, force bool) string {
	if force {
		return id + besidePods
	}
	return id
}

// IsForced reports whether a demand's tests may run beside the node's pods.
func IsForced(demandID string) bool { return strings.HasSuffix(demandID, besidePods) }

// Number writes a figure with three digits or more, and no exponent.
func Number(value float64) string {
	decimals := max(0, 2-int(math.Floor(math.Log10(value))))
	return strconv.FormatFloat(value, 'f', min(decimals, 6), 64)
}
