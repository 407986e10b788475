package fleet

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A Slot is a Lease that allows one node to have a gate's taint. A gate's budget is its number of slots.
type Slot struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Gate      string `json:"gate"`
	// Pool is "label=value" where each pool has a budget.
	Pool  string    `json:"pool,omitempty"`
	Node  string    `json:"node"`
	Taint string    `json:"taint"`
	UID   types.UID `json:"-"`
}

// ListSlots finds the slots in every namespace.
func ListSlots(ctx context.Context, c *cluster.Client) (slots []Slot, err error) {
	options := metav1.ListOptions{LabelSelector: nodeapi.SlotGateLabel + "," + nodeapi.SlotNodeLabel}
	_, err = cluster.Each(ctx, c.CoordinationV1().Leases("").List, options, func(l *coordinationv1.Lease) {
		slot := Slot{
			Namespace: l.Namespace, Name: l.Name, UID: l.UID, Gate: l.Labels[nodeapi.SlotGateLabel],
			Pool: l.Annotations[nodeapi.SlotPoolAnnotation], Taint: l.Annotations[nodeapi.SlotTaintAnnotation],
		}
		if holder := l.Spec.HolderIdentity; holder != nil {
			slot.Node = *holder
		}
		slots = append(slots, slot)
	})
	return slots, err
}

// LeakedBy reports whether a node holds the slot without having its taint, and has no live agent to give it back.
func (s Slot) LeakedBy(n Node, agentProblem *AgentProblem) bool {
	return s.Node == n.Name && agentProblem != nil && !n.HasTaint(s.Taint)
}
