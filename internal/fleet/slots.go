package fleet

import (
	"cmp"
	"context"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A Slot is a Lease that allows one node to be tainted, or a ticket in the line for one.
type Slot struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Gate is empty for a ticket, and for a slot of pools.maxTainted.
	Gate   string            `json:"gate"`
	Kind   nodeapi.LimitName `json:"kind"`
	Ticket bool              `json:"ticket,omitempty"`
	// Pool is "label=value" where each pool has a budget.
	Pool  string    `json:"pool,omitempty"`
	Node  string    `json:"node"`
	Taint string    `json:"taint"`
	UID   types.UID `json:"-"`
}

// ListSlots finds the slots and tickets in every namespace.
func ListSlots(ctx context.Context, c *cluster.Client) (slots []Slot, err error) {
	options := metav1.ListOptions{LabelSelector: nodeapi.SlotNodeLabel}
	_, err = cluster.Each(ctx, c.CoordinationV1().Leases("").List, options, func(l *coordinationv1.Lease) {
		slot := Slot{
			Namespace: l.Namespace, Name: l.Name, UID: l.UID, Gate: l.Labels[nodeapi.SlotGateLabel],
			Pool: l.Annotations[nodeapi.SlotPoolAnnotation], Taint: l.Annotations[nodeapi.SlotTaintAnnotation],
			Kind: cmp.Or(nodeapi.LimitName(l.Annotations[nodeapi.SlotLimitAnnotation]), nodeapi.MaxTainted), Ticket: l.Labels[nodeapi.TicketLabel] != "",
		}
		if holder := l.Spec.HolderIdentity; holder != nil {
			slot.Node = *holder
		}
		slots = append(slots, slot)
	})
	return slots, err
}

// BudgetName is the Name of the Budget that the slot belongs to.
func (s Slot) BudgetName() string { return budgetName(s.Gate, s.Kind) }

// number is the end of the Lease's name, without its count of takeovers.
func (s Slot) number() string {
	number, _, _ := strings.Cut(s.Name[strings.LastIndex(s.Name, ".")+1:], "-")
	return number
}

// LeakedBy reports whether a node holds the slot without having its taint, and has no live agent
// to give it back. A slot is kept through a reboot, so the gate's pending taint counts too.
func (s Slot) LeakedBy(n Node, agentProblem *AgentProblem) bool {
	if s.Node != n.Name || agentProblem == nil || s.Ticket {
		return false
	}
	if n.Summary != nil && slices.ContainsFunc(n.Summary.Gates, func(g nodeapi.Gate) bool {
		return n.TaintState(g) == DevicesTainted && (s.Gate == "" || s.Gate == g.Name)
	}) {
		return false
	}
	return !slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
		if s.Gate == "" { // any gate may use a pool's slot
			return strings.HasPrefix(t.Key, n.FailedPrefix()) || strings.HasPrefix(t.Key, n.JoinTaint()+"-")
		}
		return t.Key == s.Taint || t.Key == n.JoinTaint()+"-"+s.Gate
	})
}
