package nodeapi

import (
	"fmt"
	"strings"
)

// CheckFailed is the reason of the finding that says why a probe could not measure.
const CheckFailed = "CheckFailed"

// PlannedWork is the reason that a probe shows while it waits for another tool's work to end.
const PlannedWork = "PlannedWork"

// The acceptance probe shows TestsDue while it waits for its tests, and NotTested if it is ok without them.
const (
	TestsDue  = "TestsDue"
	NotTested = "NotTested"
)

// A Finding explains itself: which part, what evidence, what to do, how it clears.
type Finding struct {
	Reason string `json:"reason"`
	// Severity is "info", "warn" or "fail".
	Severity string `json:"severity"`
	Subject  string `json:"subject"`
	Part     Part   `json:"part,omitzero"`
	Message  string `json:"message"`
	Remedy   string `json:"remedy,omitempty"`
	// Action is "none", "inspect", "reset", "reboot" or "replace". The first release leaves it out.
	Action string `json:"action,omitempty"`
	Clears Clears `json:"clears,omitempty"`
	// Until is the latest that a finding that clears by quiet goes, if no more come.
	Until   Seconds `json:"until,omitempty"`
	Certain bool    `json:"certain,omitempty"`
	// ByConfig is set if the user's config chose the reason, in place of a milder one.
	ByConfig bool `json:"byConfig,omitempty"`
	// Confined is set if the fault stops only its part.
	Confined bool `json:"confined,omitempty"`
	// Escalated says why the finding is more serious than a single occurrence would be.
	Escalated Escalated `json:"escalated,omitempty"`
	// SameAs names the probe that reports the same fault, if this finding only repeats it.
	SameAs string `json:"sameAs,omitempty"`
	// NewerRuleset is set if a newer ruleset than the one in force gives it a higher severity.
	NewerRuleset RulesetSeverity `json:"newerRuleset,omitzero"`
}

// IsFault reports whether the finding is a warning or a failure, and not only information.
func (f Finding) IsFault() bool { return f.Severity == string(Warn) || f.Severity == string(Fail) }

// ShowsFault reports whether one of a probe's findings is a fault that its status bears out.
func (p Probe) ShowsFault(f Finding) bool {
	return (p.Status == Warn || p.Status == Fail) && f.IsFault()
}

// WaitsForWork reports whether a probe is unknown only because of planned work.
func (p Probe) WaitsForWork() bool { return len(p.Findings) > 0 && p.Findings[0].Reason == PlannedWork }

// Escalated is the way in which a finding became more serious.
type Escalated string

const (
	// Repeated findings have come in several separate episodes.
	Repeated Escalated = "repeated"
	// Lasting findings are in one long episode that is still going on.
	Lasting Escalated = "lasting"
)

// A RulesetSeverity is the severity that a finding has from some ruleset on.
type RulesetSeverity struct {
	Ruleset  int    `json:"ruleset"`
	Severity string `json:"severity"`
}

// Text is Detail, after the subject unless the message starts with that.
func (f Finding) Text() string {
	if f.Subject == "" || strings.HasPrefix(f.Message, f.Subject+" ") || strings.HasPrefix(f.Message, f.Subject+":") {
		return f.Detail()
	}
	return f.Subject + ": " + f.Detail()
}

// Detail is the message, followed by any escalation and by what a newer ruleset would do.
func (f Finding) Detail() string {
	var notes []string
	switch f.Escalated {
	case Repeated:
		notes = append(notes, "it keeps coming back")
	case Lasting:
		notes = append(notes, "it has not stopped")
	}
	if f.SameAs != "" {
		notes = append(notes, "the "+f.SameAs+" probe reports this")
	}
	switch newer := f.NewerRuleset; newer.Severity {
	case string(Fail):
		notes = append(notes, fmt.Sprintf("ruleset %d would fail it", newer.Ruleset))
	case string(Warn):
		notes = append(notes, fmt.Sprintf("ruleset %d would warn of it", newer.Ruleset))
	}
	if len(notes) == 0 {
		return f.Message
	}
	// Cut a long message here, or a later cut to MaxMessage would take the notes off.
	return Cut(f.Message, MaxMessage/2) + " (" + strings.Join(notes, "; ") + ")"
}

// Clears says how a finding goes away.
type Clears string

const (
	ByRecovery Clears = "recovery"
	ByQuiet    Clears = "quiet"
	ByReboot   Clears = "reboot"
	// ByAck is for damage that outlasts reboots: it came back after one, or its part must be
	// replaced. A new serial number clears it too.
	ByAck Clears = "acknowledgement"
	// ByTests is for what an acceptance test has found.
	ByTests Clears = "tests"
)

// IsLatch reports whether such a finding is kept after its evidence has gone.
func (c Clears) IsLatch() bool { return c != ByRecovery && c != ByTests }

// HowItClears completes the sentence "It clears ...".
func (c Clears) HowItClears(part Part) string {
	switch c {
	case ByQuiet:
		return "after a quiet period, or on acknowledgement"
	case ByReboot:
		return "on reboot or acknowledgement"
	case ByAck:
		if part.Serial != "" {
			return "once the part is replaced, or on acknowledgement, and not on reboot"
		}
		return "only on acknowledgement, and not on reboot"
	case ByTests:
		return "once the tests pass again, or on acknowledgement"
	default:
		return "by itself once the cause is gone"
	}
}
