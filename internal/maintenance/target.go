package maintenance

import (
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/fleet"
)

// A Target is a node that a run is to work on, as it was when the run began.
type Target struct {
	Name, Zone string
	// Labels has only the host name, and those that the run asked for.
	Labels map[string]string
	// Record is the node's last maintenance, or the zero value.
	Record          fleet.Maintenance
	Ready, Cordoned bool

	agentProblem *fleet.AgentProblem
}

// NewTarget keeps what a run needs to know of a node, with the labels that have the given keys.
func NewTarget(n fleet.Node, agentProblem *fleet.AgentProblem, labelKeys ...string) Target {
	record, _ := fleet.MaintenanceOf(n.Node)
	t := Target{
		Name: n.Name, Zone: n.Labels[corev1.LabelTopologyZone], Labels: map[string]string{}, Record: record,
		Ready: n.KubeletReady(), Cordoned: n.Spec.Unschedulable, agentProblem: agentProblem,
	}
	for _, key := range append([]string{corev1.LabelHostname}, labelKeys...) {
		if value, ok := n.Labels[key]; ok {
			t.Labels[key] = value
		}
	}
	return t
}
