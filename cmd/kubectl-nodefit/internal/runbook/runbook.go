// Package runbook makes links to the sections of docs/runbooks.md.
package runbook

import (
	_ "embed"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/version"
)

// reasons has a line "PROBE REASON" for each reason with a runbook. The probe * is any probe.
// "make docs" writes it, because the probes themselves build only for Linux.
//
//go:embed reasons.txt
var reasons string

// ForReason returns the link for a probe's reason, or "" if it has no runbook.
// A custom probe that reuses the name of a built-in probe's reason gets none.
func ForReason(probe, reason string) string {
	for line := range strings.Lines(reasons) {
		owner, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		// The acceptance tests pass on what other probes find under load.
		if name == reason && (owner == probe || owner == "*" || probe == nodeapi.AcceptanceName) {
			return link(name)
		}
	}
	return ""
}

// An Alert is one of the chart's, whose runbook also fits what the plugin can see.
type Alert string

// The alerts that the plugin links to.
const (
	AgentsMissing    Alert = "NodefitAgentsMissing"
	AgentsSilent     Alert = "NodefitAgentsSilent"
	BudgetSpent      Alert = "NodefitBudgetSpent"
	CannotWrite      Alert = "NodefitCannotWrite"
	ConfigInvalid    Alert = "NodefitConfigInvalid"
	GateStuckPending Alert = "NodefitGateStuckPending"
	NodesHandedOver  Alert = "NodefitNodesHandedOver"
	TestsOverdue     Alert = "NodefitTestsOverdue"
)

// Link returns the link to the alert's runbook.
func (a Alert) Link() string { return link(string(a)) }

func link(heading string) string {
	return version.Docs() + "/runbooks.md#" + strings.ToLower(heading)
}
