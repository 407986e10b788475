package maintain

import (
	"fmt"
	"time"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/maintenance"
)

// These kinds of event are about a whole command. They have no node.
const (
	// PreflightMade has the Preflight.
	PreflightMade maintenance.EventKind = "Preflight"
	// Finished and Halted end a wave. They have the nodes that are Done, and those that Remain.
	Finished maintenance.EventKind = "Finished"
	Halted   maintenance.EventKind = "Halted"
	// Detached has the name of the Wave.
	Detached maintenance.EventKind = "Detached"
)

// An Event is one line of progress. Its JSON is a public format.
type Event struct {
	maintenance.Event
	Preflight *Preflight `json:"preflight,omitempty"`
	Done      []string   `json:"done,omitempty"`
	Remain    []string   `json:"remain,omitempty"`
	Wave      string     `json:"wave,omitempty"`
	// DryRun is set if the event says only what would happen.
	DryRun bool `json:"dryRun,omitempty"`
}

// Print starts each line with the node's name. It leaves a failure to the command's error.
func (e Event) Print(s *screen.Screen, wide bool) {
	switch {
	case e.Kind == maintenance.Failed:
	case e.Preflight != nil:
		e.Preflight.Print(s, wide)
	case e.Kind == maintenance.CommandOutput:
		s.Line("%s: | %s", e.Node, e.Message)
	case e.Node == "":
		s.Line("%s", e.Message)
	case e.DryRun:
		s.Line("%s: %s (dry run)", e.Node, e.Message)
	default:
		s.Line("%s: %s", e.Node, e.Message)
	}
	for _, problem := range e.Problems {
		s.Line("%s: note: %s", e.Node, problem.Text())
	}
	for _, change := range e.Changes {
		if change.Expected {
			s.Line("%s: as expected: %s", e.Node, change.Message)
		}
	}
}

// A Printer prints progress in the format that the user has chosen. It is safe for concurrent use.
type Printer struct {
	Screen *screen.Screen
	Format screen.Format
}

// Print leaves an error to the Screen, which keeps it: a closed pipe must not cut the work short.
func (p Printer) Print(e Event) {
	e.Event = e.Stamped(time.Now())
	_ = p.Screen.Stream(e, p.Format)
}

// Progress is for a maintenance.Worker.
func (p Printer) Progress(e maintenance.Event) { p.Print(Event{Event: e}) }

// CommandOutput prints one line of the user's command.
func (p Printer) CommandOutput(node, line string) {
	p.Progress(maintenance.Event{Node: node, Kind: maintenance.CommandOutput, Message: line})
}

func say(kind maintenance.EventKind, format string, args ...any) maintenance.Event {
	return maintenance.Event{Kind: kind, Message: fmt.Sprintf(format, args...)}
}
