package maintenance

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/fleet"
)

// conditions give the status that each of some Node conditions should have.
type conditions map[corev1.NodeConditionType]bool

// setConditions does nothing to a node that is no longer this run's, or is back in service.
func (w *Worker) setConditions(ctx context.Context, message string, wanted conditions) error {
	return w.client.EditNodeStatus(ctx, w.node, func(node *corev1.Node) {
		if m, err := w.ownRecord(node); err == nil && m.Phase != fleet.Soaking {
			wanted.apply(node, message, metav1.Now())
		}
	})
}

// apply sets the conditions on a Node, but leaves one that someone else has made True.
func (wanted conditions) apply(node *corev1.Node, message string, now metav1.Time) {
	for kind, isTrue := range wanted {
		next := corev1.NodeCondition{
			Type: kind, Status: corev1.ConditionFalse, Reason: fleet.MaintenanceReason, Message: message,
			LastHeartbeatTime: now, LastTransitionTime: now,
		}
		if isTrue {
			next.Status = corev1.ConditionTrue
		}
		all := node.Status.Conditions
		switch i := slices.IndexFunc(all, func(c corev1.NodeCondition) bool { return c.Type == kind }); {
		case i < 0:
			node.Status.Conditions = append(all, next)
		case all[i].Status != next.Status && (all[i].Reason == fleet.MaintenanceReason || isTrue):
			all[i] = next
		}
	}
}

// removeConditions removes the conditions that apply has set.
func removeConditions(node *corev1.Node) {
	node.Status.Conditions = slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Reason == fleet.MaintenanceReason })
}
