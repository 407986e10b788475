// Package request carries out "ack" and "silence" on one node or on many, and
// holds the report that they and "identify" print.
package request

import (
	"fmt"
	"strings"
	"time"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/words"
)

// An Action is what the agents are asked to do.
type Action string

const (
	Ack         Action = "ack"
	Silence     Action = "silence"
	LiftSilence Action = "lift-silence"
	LightLED    Action = "led-on"
	PutOutLED   Action = "led-off"
)

// An Outcome says how far a request got on one node.
type Outcome string

const (
	Confirmed Outcome = "confirmed"
	// Sent means that the request is on the Node, and the agent was not waited for.
	Sent Outcome = "sent"
	// WouldSend is the outcome of a dry run.
	WouldSend Outcome = "would-send"
	// Skipped means that a selected node does not have the probe.
	Skipped Outcome = "skipped"
	// Unanswered means that the time ran out. The request stays on the Node.
	Unanswered Outcome = "unanswered"
	Failed     Outcome = "failed"
)

// A Report says what was asked, and what came of it on each node.
type Report struct {
	Action Action `json:"action"`
	Probe  string `json:"probe,omitempty"`
	// Until is when the silence ends, or the LED goes out.
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason,omitempty"`
	DryRun bool      `json:"dryRun"`
	Nodes  []*Result `json:"nodes"`
}

// A Result is one node's part of a Report.
type Result struct {
	Node    string  `json:"node"`
	Outcome Outcome `json:"result"`
	// Status is the probe's, after a confirmed ack.
	Status  nodeapi.Status `json:"status,omitempty"`
	Message string         `json:"message"`

	err error
}

// Set records an outcome that is not an error.
func (r *Result) Set(outcome Outcome, format string, args ...any) {
	r.Outcome, r.Message = outcome, fmt.Sprintf(format, args...)
}

// Fail records an outcome that makes the command fail.
func (r *Result) Fail(outcome Outcome, err error) {
	r.Outcome, r.Message, r.err = outcome, err.Error(), err
}

// Err is the error given to Fail, or nil.
func (r *Result) Err() error { return r.err }

// Print gives a row to each node, and then counts the outcomes.
func (r *Report) Print(s *screen.Screen, _ bool) {
	table := [][]string{{"NODE", "RESULT", "MESSAGE"}}
	counts := map[Outcome]int{}
	for _, result := range r.Nodes {
		table = append(table, []string{result.Node, string(result.Outcome), result.Message})
		counts[result.Outcome]++
	}
	s.Table(table)
	var parts []string
	for _, outcome := range []Outcome{Confirmed, Sent, WouldSend, Skipped, Unanswered, Failed} {
		if n := counts[outcome]; n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", outcome))
		}
	}
	s.Line("")
	s.Line("%s: %s.", words.Count(len(r.Nodes), "node"), strings.Join(parts, ", "))
}

// Err names the nodes that failed or did not answer, and wraps the first one's error. It is nil if there are none.
func (r *Report) Err() error {
	var names []string
	var first error
	for _, result := range r.Nodes {
		if result.err == nil {
			continue
		}
		if first == nil {
			first = result.err
		}
		names = append(names, result.Node)
	}
	if first == nil {
		return nil
	}
	return fmt.Errorf("%d of %s failed or did not answer: %s. First error: %w", len(names), words.Count(len(r.Nodes), "node"), words.Names(names, false), first)
}
