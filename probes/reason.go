package probes

import (
	"cmp"
	"fmt"
	"time"
)

// A Reason is one kind of finding, declared once. The manual's tables and the
// advice that operators see come from these declarations.
type Reason struct {
	// Name is CamelCase, and becomes the condition's reason.
	Name     string
	Severity Severity
	// Meaning and Remedy are a sentence or two each.
	Meaning, Remedy string
	// Action is the remedy in one word, for programs. See [Reason.ActionOrDefault].
	Action Action
	// MilderAction takes its place for a finding that is marked Milder.
	MilderAction Action
	// PartKind is the [Part.Kind] of its findings, if they are about hardware.
	PartKind string
	// Echoes names another probe's reason for the same fault, where both are for events. While that
	// probe reports it on the same part, this finding is only information, and clears with it.
	Echoes string
	// Certain findings are published at once, without waiting for failAfter.
	Certain bool
	Clears  Clearing
	// Quiet goes with ByQuiet.
	Quiet time.Duration

	// Ruleset is the one that brought the reason. Zero means the one that brought its probe.
	Ruleset Ruleset
	// Raised is set when a later ruleset gives the reason a higher severity.
	Raised Raise
	// Escalation is set when the finding is worse if it repeats or lasts.
	Escalation Escalation
}

// ActionOrDefault returns Action. If that is not set, an info reason needs no
// action, and any other needs someone to look.
func (r *Reason) ActionOrDefault() Action {
	if r.Severity == Info {
		return cmp.Or(r.Action, ActionNone)
	}
	return cmp.Or(r.Action, ActionInspect)
}

// Severity says how much a finding matters.
type Severity string

const (
	Info Severity = "info" // worth knowing; changes nothing
	Warn Severity = "warn" // usable, but someone should plan work
	Fail Severity = "fail" // should take no new work
)

// UnmarshalText accepts the three severities and nothing else.
func (s *Severity) UnmarshalText(text []byte) error {
	switch v := Severity(text); v {
	case Info, Warn, Fail:
		*s = v
		return nil
	}
	return fmt.Errorf("%q is not a severity: use info, warn or fail", text)
}

// Above reports whether s is more serious than other.
func (s Severity) Above(other Severity) bool {
	return s == Fail && other != Fail || s == Warn && other != Fail && other != Warn
}

// Clearing says how a finding goes away.
type Clearing int

const (
	// ByRecovery is for state that can be read again: the finding stands for
	// as long as checks report it.
	ByRecovery Clearing = iota
	// ByQuiet is for events: the finding stands until Reason.Quiet has passed
	// without another.
	ByQuiet
	// ByReboot is for damage: the finding stands until the node reboots, an
	// operator acknowledges it, or the probe reports a Repair. Report it as an
	// event (from the log, or as a Counter): one that every check repeats comes
	// straight back after an acknowledgement. If it fails a part and its action is
	// [ActionReplace], a reboot does not clear it, but a new serial number does.
	ByReboot
)

// An Action is what mends a fault. The agent only names it, and never does it.
type Action string

// The actions, from the mildest to the strongest.
const (
	ActionNone    Action = "none"    // it needs nothing, or passes by itself
	ActionInspect Action = "inspect" // a person must look: the cause may be outside the node, or in a setting
	ActionReset   Action = "reset"   // reset the device, with no reboot
	ActionReboot  Action = "reboot"  // reboot or power-cycle the node
	ActionReplace Action = "replace" // replace the part
)

// UnmarshalText accepts the five actions and nothing else.
func (a *Action) UnmarshalText(text []byte) error {
	switch v := Action(text); v {
	case ActionNone, ActionInspect, ActionReset, ActionReboot, ActionReplace:
		*a = v
		return nil
	}
	return fmt.Errorf("%.40q is not an action: use none, inspect, reset, reboot or replace", text)
}

// An Escalation makes a finding more serious when it repeats or lasts. The
// agent does the counting, for each subject apart.
//
// An episode is one unbroken run of a finding: a burst of log lines, or a row of
// checks that all report it. Set Episodes and Window, or Lasting, or both.
// For a [Counter], make Lasting several times the probe's interval: rises at two checks in a row are one episode.
type Escalation struct {
	// Episodes that begin within Window escalate the finding until it clears.
	Episodes int
	Window   time.Duration
	// AcrossBoots also counts the episodes of earlier boots. Leave it off for a
	// fault that a reboot really mends. If the finding comes with a serial number, the
	// count follows that part, whatever its subject.
	AcrossBoots bool
	// Lasting escalates a finding whose episode is this long, for as long as that goes on.
	// If checks stop measuring for more than Gap before that, the time starts again.
	Lasting time.Duration
	// Gap is how long the finding must stay away to end an episode. Zero means a minute.
	Gap time.Duration

	// Severity and Action replace the reason's own. Either may be left empty.
	Severity Severity
	Action   Action
	// Remedy goes with Action, if the reason's own does not fit it.
	Remedy string
	// Ruleset is the one that brought the escalation. Zero means the one that brought its reason.
	Ruleset Ruleset
}

// SourceUnreadable is the one reason that all probes share.
var SourceUnreadable = &Reason{
	Name:     "SourceUnreadable",
	Severity: Info,
	Action:   ActionNone,
	Meaning:  "One of the probe's sources cannot be read, so it judges by the others.",
	Remedy:   "If the source matters on this node, give the agent the mount or privilege that it needs.",
}
