package slim

import (
	"encoding/json"
	"slices"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// unreadableState stands in for a state annotation that cannot be decoded, and cannot be decoded either.
const unreadableState = "unreadable"

// stateAnnotation returns a Node's state annotation with only the closed gates and their causes, or "" if it has none.
func stateAnnotation(n fleet.Node) string {
	switch {
	case n.Unreadable != nil:
		return unreadableState
	case n.Summary == nil:
		return ""
	}
	text, err := json.Marshal(summary(n.Summary))
	if err != nil {
		return unreadableState
	}
	return string(text)
}

func summary(s *nodeapi.Summary) nodeapi.Summary {
	kept := nodeapi.Summary{
		Version: s.Version, InPod: s.InPod, BootID: s.BootID, Booted: s.Booted, Mode: s.Mode, Heartbeat: s.Heartbeat,
		JoinTaint: s.JoinTaint, FailedPrefix: s.FailedPrefix, Ruleset: s.Ruleset, Acceptance: acceptanceState(s.Acceptance),
	}
	var causes []string
	for _, g := range s.Gates {
		if g.State == nodeapi.Closed {
			kept.Gates = append(kept.Gates, nodeapi.Gate{Name: g.Name, State: g.State, Since: g.Since, Causes: g.Causes, Taint: g.Taint, Devices: g.Devices})
			causes = append(causes, g.Causes...)
		}
	}
	for _, p := range s.Probes {
		if slices.Contains(causes, p.Name) {
			kept.Probes = append(kept.Probes, nodeapi.Probe{Name: p.Name, Status: p.Status, Since: p.Since, Findings: failures(p.Findings)})
		}
	}
	return kept
}

func failures(findings []nodeapi.Finding) (kept []nodeapi.Finding) {
	for _, f := range findings {
		if f.Severity == string(nodeapi.Fail) {
			kept = append(kept, nodeapi.Finding{Reason: f.Reason, Severity: f.Severity, Action: f.Action, Subject: f.Subject, Clears: f.Clears})
		}
	}
	return kept
}
