package probes

import (
	"fmt"
	"time"
)

// On returns a finding about one part of the node. The message follows the
// subject and need not repeat it. It must be stable: no live counters or ages.
// It may quote the host; the agent cleans and cuts it.
func (r *Reason) On(subject, format string, args ...any) Finding {
	return Finding{Reason: r, Subject: subject, Message: fmt.Sprintf(format, args...)}
}

// A Finding is one thing that a probe noticed. Findings with the same reason
// and subject are the same finding.
type Finding struct {
	Reason *Reason
	// Subject names the part, such as "DIMM_A1" or "bond0/eth1". It must come
	// from a small set: never a pid, a page address or a pod's interface.
	Subject string
	Message string
	// Part is the physical part, if the finding is about hardware. The agent adds what
	// [Result.ListParts] has told it.
	Part Part
	// Threshold, for an event or a Counter, is how often it must happen before
	// it counts. The zero value means that once is enough.
	Threshold Rate
	// Times is how many events the finding stands for, as when one log line
	// gives a count. Zero means one.
	Times uint64
	// Age is how long ago an event happened, where a check finds it in a log that keeps times.
	// Damage from before this boot stands only if it has escalated: a reboot has already followed it.
	Age time.Duration
	// ByConfig says that the probe's own rules would not fail the node for this, and
	// that the user's config chose the reason. Such a finding counts under any ruleset, and never as damage.
	ByConfig bool
	// NoEscalation keeps this occurrence from counting toward its reason's [Escalation],
	// as when the node can work without the part, or the cause may be a workload's.
	NoEscalation bool
	// Milder says that its reason's [Reason.MilderAction] is enough to mend it.
	Milder bool
	// Confined says that the fault stops only its part, and that the others of its kind
	// still work. A gate with "scope: device" may then taint the part, and spare the node.
	Confined bool
}

// Over returns f with a threshold.
func (f Finding) Over(threshold Rate) Finding {
	f.Threshold = threshold
	return f
}

// A Rate is a number of events within a sliding window.
type Rate struct {
	Count  uint64        `yaml:"count"`
	Window time.Duration `yaml:"window"`
}

// Validate checks a Rate that was read from the config.
func (r *Rate) Validate() error {
	if r.Count == 0 {
		return Invalid("count", "must be at least 1")
	}
	if r.Window <= 0 {
		return Invalid("window", "must be longer than 0s")
	}
	return nil
}
