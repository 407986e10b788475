package reporter

import (
	"context"
	"fmt"
	"strconv"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

// ownedBy returns the metadata of an object that belongs to a Node, and goes with it.
func ownedBy(node *corev1.Node, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:            name,
		Labels:          map[string]string{nodeapi.SlotNodeLabel: string(node.UID)},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
	}
}

// newLease returns a Lease of one set. The API server lets only one agent create
// it. The Node is its owner, so deleting the Node frees it.
func newLease(node *corev1.Node, set slotSet, name string) *coordinationv1.Lease {
	l := &coordinationv1.Lease{
		ObjectMeta: ownedBy(node, name),
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &node.Name, AcquireTime: new(metav1.NowMicro())},
	}
	l.Annotations = map[string]string{nodeapi.SlotLimitAnnotation: string(set.name)}
	if set.pool.Label != "" {
		l.Annotations[nodeapi.SlotPoolAnnotation] = set.pool.String()
	}
	return l
}

func newSlot(node *corev1.Node, set slotSet, id slotID, taintKey string) *coordinationv1.Lease {
	l := newLease(node, set, set.leaseName(id))
	key, value := set.label()
	l.Labels[key] = value
	l.Annotations[nodeapi.SlotTaintAnnotation] = taintKey
	if set.name == nodeapi.MaxDamaged {
		l.Labels[nodeapi.SlotDamagedLabel] = "true"
	}
	return l
}

// newTicket names no taint, so an agent of the first release deletes it after a rollback.
func newTicket(node *corev1.Node, set slotSet, name, gate string) *coordinationv1.Lease {
	l := newLease(node, set, name)
	l.Labels[nodeapi.TicketLabel] = set.id()
	l.Annotations[nodeapi.TicketGateAnnotation] = gate
	return l
}

func leaseOf(object *coordinationv1.Lease) lease {
	l := lease{name: object.Name, gate: object.Labels[nodeapi.SlotGateLabel], taintKey: object.Annotations[nodeapi.SlotTaintAnnotation], uid: object.UID}
	switch {
	case object.Labels[nodeapi.TicketLabel] != "":
		l.kind, l.gate = ticket, object.Annotations[nodeapi.TicketGateAnnotation]
	case object.Labels[nodeapi.SlotPoolLabel] != "":
		l.kind = poolSlot
	}
	return l
}

// leasesHeldBy picks out a node's own Leases. It checks the holder because the
// label is not proof: another node's token can put our UID in a label, but it
// cannot name us as the holder.
func leasesHeldBy(nodeName string, all []coordinationv1.Lease) (own []lease) {
	for i := range all {
		if holder := all[i].Spec.HolderIdentity; holder != nil && *holder == nodeName {
			own = append(own, leaseOf(&all[i]))
		}
	}
	return own
}

func (r *Reporter) listOwnLeases(ctx context.Context, node *corev1.Node) ([]lease, error) {
	var leases coordinationv1.LeaseList
	err := r.api.coordination.get().Namespace(r.namespace).Resource("leases").
		Param("labelSelector", nodeapi.SlotNodeLabel+"="+string(node.UID)).Do(ctx).Into(&leases)
	if err != nil {
		return nil, fmt.Errorf("list this node's Leases in %s: %w", r.namespace, err)
	}
	return leasesHeldBy(node.Name, leases.Items), nil
}

// listLeases returns the first limit Leases that have a label, by name. A limit of 0 is none.
func (r *Reporter) listLeases(ctx context.Context, key, value string, limit int) ([]leaseRow, error) {
	request := r.api.coordination.get().Namespace(r.namespace).Resource("leases").
		Param("labelSelector", key+"="+value).Param("limit", strconv.Itoa(limit))
	rows, err := listTable(ctx, request, anyVersion, "Holder")
	if err != nil {
		return nil, fmt.Errorf("list the budget's Leases in %s: %w", r.namespace, err)
	}
	leases := make([]leaseRow, len(rows))
	for i, row := range rows {
		leases[i] = leaseRow{name: row.name, holder: row.cell}
	}
	return leases, nil
}

func (r *Reporter) createLease(ctx context.Context, l *coordinationv1.Lease) (lease, error) {
	var created coordinationv1.Lease
	if err := r.api.coordination.post().Namespace(r.namespace).Resource("leases").Body(l).Do(ctx).Into(&created); err != nil {
		return lease{}, fmt.Errorf("create Lease %s/%s: %w", r.namespace, l.Name, err)
	}
	return leaseOf(&created), nil
}

func (r *Reporter) deleteLease(ctx context.Context, l lease) error {
	// Check the UID, because by now another node may hold a Lease of this name.
	options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &l.uid}}
	if err := r.api.coordination.delete().Namespace(r.namespace).Resource("leases").Name(l.name).Body(options).Do(ctx).Error(); err != nil {
		return fmt.Errorf("delete Lease %s/%s: %w", r.namespace, l.name, err)
	}
	return nil
}
