// Package preview adds up, by pool, what a config file would do to the nodes.
//
// A Forecast is about one node. It has the "failures" that the Node tells of,
// and lists as "untold" what could only be learnt on the machine itself.
package preview

import (
	"slices"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A File is a valid config file.
type File interface {
	// Ruleset is the one that agents would use.
	Ruleset() int
	// Notes are about settings that are valid, but may not do what their author expects.
	Notes() []string
	Forecast(n fleet.Node, agentProblem *fleet.AgentProblem) Forecast
}

// A Forecast is what a config file would do to one node.
type Forecast struct {
	Pool string
	// Refused says why the node's agent would not take the file. Only Pool is then set.
	Refused  string
	Failures []Failure
	Untold   []Untold
	// FailsToday is set if a probe fails or a gate is closed under the config in force.
	FailsToday bool

	// Gates are those that the node would have, as they would be while closed.
	Gates                   []nodeapi.Gate
	JoinTaint, FailedPrefix string
}

// FailsAnew reports whether any failure is new.
func (f Forecast) FailsAnew() bool {
	return slices.ContainsFunc(f.Failures, func(f Failure) bool { return f.New })
}

// A Failure is a finding that fails a probe or closes a gate.
type Failure struct {
	// New is false if it fails today too, and already closes the same gates.
	New bool `json:"new"`
	// Probe is the type of a condition, if a gate requires one of another writer.
	Probe  string `json:"probe"`
	Reason string `json:"reason"`
	// Why names the setting behind it. It is the same for nodes that fail alike.
	Why    string   `json:"why"`
	Gates  []string `json:"gates,omitempty"`
	Effect Effect   `json:"effect"`
}

// An Effect is what a failure does to scheduling.
type Effect string

const (
	// NoGate means that only the probe's condition changes.
	NoGate Effect = "no gate"
	// AtNextBoot means that its gates only guard start-up.
	AtNextBoot Effect = "at next boot"
	// Observed means that a gate closes in observe mode.
	Observed Effect = "no taint"
	// Taints holds as far as the budget allows.
	Taints Effect = "taint"
)

// Untold is something that the Node does not tell.
type Untold struct {
	What string `json:"what"`
	Why  string `json:"why"`
}
