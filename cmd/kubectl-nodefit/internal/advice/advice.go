// Package advice holds the wording that several commands share: what went
// wrong, and which kubectl command or flag to try next.
package advice

import (
	"errors"
	"fmt"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodefit.io/nodefit/internal/fleet"
)

// CannotListAgents is the note to show when fleet.Agents.Forbidden is set.
const CannotListAgents = "You may not list pods in all namespaces, so an agent that has stopped shows only once its heartbeat is overdue."

// ErrNotInstalled means that no agent has ever reported on the selected nodes.
var ErrNotInstalled = errors.New("no agent has reported on any of these nodes. Install nodefit with its Helm chart or deploy/nodefit.yaml. " +
	`If you have, look at its pods: "kubectl get pods -A -l ` + fleet.AgentSelector + `"`)

// NoMatch is the error for a selector that matches no node.
func NoMatch(selector string) error {
	return fmt.Errorf(`no node matches %q; "kubectl get nodes --show-labels" shows their labels`, selector)
}

// ForError says what to do about a failed request to the API server. It returns "" if there is no advice.
func ForError(err error) string {
	_, unreachable := errors.AsType[*url.Error](err)
	switch {
	case apierrors.IsForbidden(err):
		return `Ask the cluster's administrator for that right. "kubectl auth can-i --list" shows those that you have, ` +
			"and docs/plugin.md has roles for every command."
	case apierrors.IsUnauthorized(err):
		return "The cluster does not accept your credentials. Log in again, or choose other ones with --context or --user."
	case unreachable:
		return `The cluster cannot be reached. Check that "kubectl cluster-info" works, or choose another with --context.`
	}
	return ""
}

// ForAgent says how to get a node's agent reporting again.
func ForAgent(problem *fleet.AgentProblem) string {
	const findAgent = `See whether the DaemonSet covers this node: "kubectl get daemonsets,pods -A -o wide -l ` + fleet.AgentSelector + `".`
	switch problem.Reason {
	case fleet.StateUnreadable:
		return "Use the plugin of the same release as the agent."
	case fleet.StateStale, fleet.StateMissing:
		return `Make room if the Node's annotations are near their limit of 256 KiB. Otherwise look for WriteDenied in its Events, and read the agent's log.`
	case fleet.NodeUnreachable:
		return "Check the machine's power and network."
	case fleet.AgentNotReady:
		return fmt.Sprintf(`Read its log: "kubectl logs -n %s %s".`, problem.Pod.Namespace, problem.Pod.Name)
	case fleet.NoAgent:
		return "Install nodefit if you have not. " + findAgent
	case fleet.AgentMissing:
		return findAgent
	case fleet.NotSinceReboot:
		return "Give it a minute to start, then read its log."
	case fleet.HeartbeatAhead:
		return "Check the node's clock, and your own."
	case fleet.AgentSilent:
		if !problem.LastHeartbeat.IsZero() {
			return "See whether the agent runs, and read its log."
		}
	}
	return "Read the agent's log."
}

// ForLeakedSlot says how to free a budget slot that has leaked.
func ForLeakedSlot(slot fleet.Slot) string {
	return fmt.Sprintf(`Bring the node's agent back, or run "kubectl delete lease -n %s %s".`, slot.Namespace, slot.Name)
}
