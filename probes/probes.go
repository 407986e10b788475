// Package probes is the contract between the agent and the checks it runs.
//
// A probe reads facts from the host and judges them. The agent does the rest
// for it: config, scheduling, deadlines, damping, gates, metrics and captures.
// A probe keeps no history of its own, and asks for it instead:
//
//	to keep a finding after its evidence has gone   [Reason.Clears]
//	to notice that an error count rises             [Counter]
//	to ignore an event unless it is frequent        [Finding.Over]
//	to treat a repeated or lasting fault as worse   [Escalation]
//	to notice that a part has gone                  [Result.Track]
//	to name a part, and notice its replacement      [Result.ListParts]
//	to stay out of the way of planned work          [WorkSign]
//	to get any other value back at the next check   [Memory]
//
// Start with [Definition], which describes a probe to the agent.
package probes

import (
	"context"
	"fmt"
	"time"

	"nodefit.io/nodefit/probes/host"
)

// A Probe judges one aspect of the node.
type Probe interface {
	// Check measures the present state. Calls never overlap. An error means
	// "could not measure" and makes the probe unknown, but the Result still
	// counts: a warning or failure found on the way outranks the error.
	Check(ctx context.Context, req Request) (Result, error)
}

// A LogReader is a Probe that also finds evidence in the kernel log.
type LogReader interface {
	// ReadLog is given every kernel record of this boot, in order, from one
	// goroutine that is not Check's. Its findings are events, so their reasons
	// clear by quiet or by reboot. If it hangs, no other probe waits, but this
	// one is unknown and judges no further record until it returns. So read the
	// host through a [host.Call], and hold no lock meanwhile.
	ReadLog(rec host.Record) []Finding
}

// A Watcher is a Probe that can tell when a check is worth running early.
type Watcher interface {
	// Watch calls wake on every such occasion until ctx ends. wake never
	// blocks, and bursts are merged. Checks go on by the clock regardless.
	Watch(ctx context.Context, wake func())
}

// Env is what a probe is built with. Building one does no I/O.
type Env struct {
	Host *host.Host
	// Cluster is nil where there is none, as under "nodefit check".
	Cluster Cluster
	// AllowExec says that the operator lets the config run commands.
	AllowExec bool
	// StateDir is the agent's state folder, as this process sees it and not as the host does.
	// It is empty where there is none.
	StateDir string
}

// A Request carries what the agent knows that a check cannot read.
type Request struct {
	// Known is the inventory that earlier checks left, in this boot or the
	// ones before. It is empty at first and after an acknowledgement.
	Known Inventory
	// Memories are the values that earlier checks stored. Read one with [Memory.Recall].
	Memories Memories
	// LogErr says why the kernel log cannot be read, if so. The agent already
	// names that in a finding; it matters to a probe with no other source.
	LogErr error
	// WorkBegan and WorkEnded are the uptimes of the latest planned work; zero if this boot has
	// had none. Allow what was worked on as much time to start as after a boot. See [WorkSign].
	WorkBegan, WorkEnded time.Duration
}

// A SettingError is a mistake in one key of a probe's settings. The key lets the message name
// its line.
//
// Settings are a struct with yaml tags. If it, or any struct within it, has a SetDefaults()
// method, that runs before the file is read into it, and a Validate() error method runs after.
type SettingError struct {
	// Key is relative to the struct being validated, with dots between levels.
	Key     string
	Problem string
}

func (e *SettingError) Error() string { return e.Key + ": " + e.Problem }

// Setting returns the two fields. With them, the config's reader finds the line of the mistake.
func (e *SettingError) Setting() (key, problem string) { return e.Key, e.Problem }

// Invalid returns a SettingError.
func Invalid(key, format string, args ...any) error {
	return &SettingError{Key: key, Problem: fmt.Sprintf(format, args...)}
}
