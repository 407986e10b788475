package fleet

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

// The controller turns a dead agent's healthy conditions Unknown, with the reason
// AgentSilent. This file says which conditions those are, and finds them afterwards.

// HealthyConditions lists the agent's conditions that show no failure, and so must not outlast it.
// One with a warning is among them. Those that are Unknown or name a remedy are not.
// Repair tools would take a remedy condition that turns Unknown for a repaired node.
func (n Node) HealthyConditions() (kinds []corev1.NodeConditionType) {
	if n.Condition(nodeapi.ReadyCondition).Status == corev1.ConditionTrue {
		kinds = append(kinds, nodeapi.ReadyCondition)
	}
	for _, c := range n.probeConditions() {
		if c.Status != corev1.ConditionUnknown && !nodeapi.IsRemedyCondition(string(c.Type)) && n.claimsHealth(c) {
			kinds = append(kinds, c.Type)
		}
	}
	return kinds
}

// claimsHealth is for a probe's condition that is True or False. Either may be the healthy status.
func (n Node) claimsHealth(c corev1.NodeCondition) bool {
	ourName := strings.HasPrefix(string(c.Type), nodeapi.Prefix)
	switch p, found := n.reportedProbe(c.Type); {
	case p.Status == nodeapi.Absent && !ourName:
		return false // an absent probe publishes nothing, so another tool wrote this
	case shownStatus(c) == nodeapi.OK:
		return true
	case found && !n.outranksReport(c):
		return p.Status != nodeapi.Fail
	}
	// Without the annotation, only our own names tell a warning from a failure.
	return ourName && c.Status == corev1.ConditionTrue && shownStatus(c) == nodeapi.Warn
}

// SilentCondition returns one of the conditions that the controller has turned Unknown, if there is any.
func (n Node) SilentCondition() (_ corev1.NodeCondition, found bool) {
	if i := slices.IndexFunc(n.Status.Conditions, isSilent); i >= 0 {
		return n.Status.Conditions[i], true
	}
	return corev1.NodeCondition{}, false
}

func isSilent(c corev1.NodeCondition) bool {
	return c.Status == corev1.ConditionUnknown && c.Reason == string(AgentSilent)
}
