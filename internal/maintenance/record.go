package maintenance

import (
	"bytes"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/baseline"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// EditRecord changes the record and the Node in one write, so that they never
// disagree. It writes nothing if this run no longer owns the node, or if change fails.
func (w *Worker) EditRecord(ctx context.Context, change func(*fleet.Maintenance, *corev1.Node) error) error {
	return w.editNode(ctx, func(node *corev1.Node) error {
		m, err := w.ownRecord(node)
		if err != nil {
			return err
		}
		err = change(&m, node)
		m.Record(node)
		return err
	})
}

// editNode is cluster.Client.EditNode for a change that may fail.
func (w *Worker) editNode(ctx context.Context, change func(*corev1.Node) error) error {
	var refusal error
	err := w.client.EditNode(ctx, w.node, func(node *corev1.Node) {
		changed := node.DeepCopy()
		if refusal = change(changed); refusal == nil {
			*node = *changed
		}
	})
	switch {
	case apierrors.IsNotFound(err):
		return ErrDeleted
	case err != nil:
		return err
	}
	return refusal
}

func (w *Worker) ownRecord(node *corev1.Node) (fleet.Maintenance, error) {
	switch m, inProgress := fleet.MaintenanceOf(node); {
	case !inProgress:
		return fleet.Maintenance{}, ErrReleased
	case m.Owner != w.owner:
		return fleet.Maintenance{}, ErrTaken
	default:
		return m, nil
	}
}

// adopt returns the record of a node that has the record present, and is planned anew.
// If again is set, work after which the node failed is to be done once more.
func adopt(present, planned fleet.Maintenance, again bool) fleet.Maintenance {
	otherWork := present.Reason != planned.Reason
	if !present.InProgress() || otherWork && !present.IsOut() {
		return planned
	}
	if otherWork || again && present.ChecksFailed {
		present.ChecksFailed = false
		if present.Phase == fleet.Worked || present.Phase == fleet.Soaking {
			present.Phase = fleet.Drained
		}
	}
	if present.Owner != planned.Owner || present.Failure != "" {
		present.Retry()
	}
	present.Reason, present.By, present.Owner, present.Earlier = planned.Reason, planned.By, planned.Owner, nil
	return present
}

// cordon cordons a Node, and takes its baseline if it is leaving service. One that someone
// has uncordoned since its drain goes back to draining, because pods may have come to it.
func cordon(m *fleet.Maintenance, node *corev1.Node, expect []string) {
	if n := fleet.Read(node); m.Phase == fleet.Planned && n.Summary != nil {
		b := baseline.Take(n)
		b.Since, b.Expect = m.Since, expect
		b.Record(node)
	}
	if m.Phase == fleet.Planned || !node.Spec.Unschedulable {
		m.Phase, m.Cordoned = fleet.Draining, !node.Spec.Unschedulable
	}
	node.Spec.Unschedulable = true
}

// expectMore adds to the changes that a node's baseline expects, if it has one.
func expectMore(node *corev1.Node, m fleet.Maintenance, expect []string) {
	if b, _ := baseline.Of(node, m); b != nil && len(expect) > 0 { // Release reports one that cannot be read
		b.Expect = slices.Compact(slices.Sorted(slices.Values(append(b.Expect, expect...))))
		b.Record(node)
	}
}

// endMaintenance ends the record, or lets it soak, and lifts the cordon if it is ours. It returns the event that says so.
func endMaintenance(node *corev1.Node, o ReleaseOptions, now time.Time) (outcome Event) {
	m, inProgress := fleet.MaintenanceOf(node)
	switch {
	case !node.Spec.Unschedulable:
	case inProgress && ownsCordon(m, node):
		node.Spec.Unschedulable, outcome.Cordon = false, CordonLifted
	default:
		outcome.Cordon = CordonKept
	}
	// A node that stays cordoned has no load, so a soak would show nothing.
	mustSoak := m.Phase == fleet.Worked && o.Soak > 0
	if inProgress && mustSoak && outcome.Cordon != CordonKept {
		m.Phase, m.Cordoned, m.SoakUntil, m.BootID = fleet.Soaking, false, now.Add(o.Soak).UTC(), BootID(node)
		m.Record(node)
		outcome.Kind = Released
		return outcome
	}
	delete(node.Annotations, nodeapi.BaselineAnnotation)
	delete(node.Labels, nodeapi.TurnLabel)
	switch {
	case !inProgress:
		return Event{Kind: NotInMaintenance, Cordon: outcome.Cordon}
	case m.Phase == fleet.Planned, m.Phase == fleet.Draining:
		// No work was done, so leave no record that would make a later wave skip the node.
		outcome.Kind = CalledOff
		delete(node.Annotations, fleet.MaintenanceAnnotation)
	default:
		outcome.Kind = Released
		proven := o.afterOwnWork && !m.ChecksFailed && !mustSoak
		fleet.Maintenance{Reason: m.Reason, By: m.By, Phase: fleet.Released, Since: now.UTC(), Owner: m.Owner, Proven: proven}.Record(node)
	}
	if m.Earlier != nil {
		m.Earlier.Record(node)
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

// BootID prefers the kubelet's boot ID to the agent's, because the kubelet reports a reboot first.
func BootID(node *corev1.Node) string {
	if id := node.Status.NodeInfo.BootID; id != "" {
		return id
	}
	if summary := fleet.Read(node).Summary; summary != nil {
		return summary.BootID
	}
	return ""
}
