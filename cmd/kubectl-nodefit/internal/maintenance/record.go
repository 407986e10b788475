package maintenance

import (
	"bytes"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
)

// conditions say which of the Node's lifecycle conditions are true.
type conditions map[corev1.NodeConditionType]bool

// publish sets conditions, but leaves one that someone else has made true.
func (w *worker) publish(ctx context.Context, message string, set conditions) error {
	return w.client.EditNodeStatus(ctx, w.node, func(node *corev1.Node) {
		for kind, holds := range set {
			now := metav1.Now()
			next := corev1.NodeCondition{
				Type: kind, Status: corev1.ConditionFalse, Reason: fleet.MaintenanceReason, Message: message,
				LastHeartbeatTime: now, LastTransitionTime: now,
			}
			if holds {
				next.Status = corev1.ConditionTrue
			}
			all := node.Status.Conditions
			switch i := slices.IndexFunc(all, func(c corev1.NodeCondition) bool { return c.Type == kind }); {
			case i < 0:
				node.Status.Conditions = append(all, next)
			case all[i].Status != next.Status && (all[i].Reason == fleet.MaintenanceReason || holds):
				all[i] = next
			}
		}
	})
}

// withdraw removes the conditions that publish has set.
func (w *worker) withdraw(ctx context.Context) error {
	return w.client.EditNodeStatus(ctx, w.node, func(node *corev1.Node) {
		node.Status.Conditions = slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Reason == fleet.MaintenanceReason })
	})
}

// advance changes the record and the Node in one write, so that they never disagree.
func (w *worker) advance(ctx context.Context, change func(*fleet.Maintenance, *corev1.Node)) error {
	var open bool
	err := w.client.EditNode(ctx, w.node, func(node *corev1.Node) {
		var m fleet.Maintenance
		if m, open = fleet.MaintenanceOf(node); open {
			change(&m, node)
			m.Record(node)
		}
	})
	if err == nil && !open {
		return errReleased
	}
	return err
}

// ownsCordon reports whether the cordon is still the one that the plugin placed.
// Whoever has lifted it and placed it again, or applied it too, is in managedFields.
func ownsCordon(m fleet.Maintenance, node *corev1.Node) bool {
	return m.Cordoned && !slices.ContainsFunc(node.ManagedFields, func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager != cluster.FieldManager && e.FieldsV1 != nil && bytes.Contains(e.FieldsV1.GetRawBytes(), []byte(`"f:unschedulable"`))
	})
}
