package maintenance

import (
	"bytes"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
)

// editRecord changes the record and the Node in one write, so that they never disagree.
func (w *Worker) editRecord(ctx context.Context, change func(*fleet.Maintenance, *corev1.Node)) error {
	var inProgress bool
	err := w.client.EditNode(ctx, w.node, func(node *corev1.Node) {
		var m fleet.Maintenance
		if m, inProgress = fleet.MaintenanceOf(node); inProgress {
			change(&m, node)
			m.Record(node)
		}
	})
	if err == nil && !inProgress {
		return ErrReleased
	}
	return err
}

// cordon cordons a Node. One that someone has uncordoned since its drain goes
// back to draining, because pods may have come to it.
func cordon(m *fleet.Maintenance, node *corev1.Node) {
	if m.Phase == fleet.Planned || !node.Spec.Unschedulable {
		m.Phase, m.Cordoned = fleet.Draining, !node.Spec.Unschedulable
	}
	node.Spec.Unschedulable = true
}

// endMaintenance ends the record, and lifts the cordon if it is ours. It returns the event that says so.
func endMaintenance(node *corev1.Node, now time.Time) Event {
	m, inProgress := fleet.MaintenanceOf(node)
	var outcome Event
	switch {
	case !inProgress:
		outcome.Kind = NotInMaintenance
	case m.Phase == fleet.Planned, m.Phase == fleet.Draining:
		// No work was done, so leave no record that would make a later wave skip the node.
		outcome.Kind = CalledOff
		delete(node.Annotations, fleet.MaintenanceAnnotation)
	default:
		outcome.Kind = Released
		fleet.Maintenance{Reason: m.Reason, By: m.By, Phase: fleet.Released, Since: now.UTC()}.Record(node)
	}
	switch {
	case !node.Spec.Unschedulable:
	case inProgress && ownsCordon(m, node):
		node.Spec.Unschedulable, outcome.Cordon = false, CordonLifted
	default:
		outcome.Cordon = CordonKept
	}
	return outcome
}

// ownsCordon reports whether the cordon is still the one that Cordon placed.
// Anyone who has lifted it and placed it again, or applied it too, shows in managedFields.
func ownsCordon(m fleet.Maintenance, node *corev1.Node) bool {
	return m.Cordoned && !slices.ContainsFunc(node.ManagedFields, func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager != cluster.FieldManager && e.FieldsV1 != nil && bytes.Contains(e.FieldsV1.GetRawBytes(), []byte(`"f:unschedulable"`))
	})
}

// bootID prefers the kubelet's boot ID to the agent's, because the kubelet reports a reboot first.
func bootID(node *corev1.Node) string {
	if id := node.Status.NodeInfo.BootID; id != "" {
		return id
	}
	if summary := fleet.Read(node).Summary; summary != nil {
		return summary.BootID
	}
	return ""
}
