package reporter

import (
	"context"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

// newLease returns the Lease that takes a slot. The API server lets only one
// agent create it. The Node is its owner, so deleting the Node frees the slot.
func newLease(node *corev1.Node, set slotSet, number int, taintKey string) *coordinationv1.Lease {
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name:            set.slotName(number),
			Labels:          map[string]string{nodeapi.SlotGateLabel: set.gate, nodeapi.SlotNodeLabel: string(node.UID)},
			Annotations:     map[string]string{nodeapi.SlotTaintAnnotation: taintKey},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &node.Name, AcquireTime: new(metav1.NowMicro())},
	}
	if set.pool != "" {
		lease.Annotations[nodeapi.SlotPoolAnnotation] = set.pool
	}
	return lease
}

func slotOf(lease *coordinationv1.Lease) slot {
	return slot{name: lease.Name, gate: lease.Labels[nodeapi.SlotGateLabel], taintKey: lease.Annotations[nodeapi.SlotTaintAnnotation], uid: lease.UID}
}

// slotsHeldBy picks out a node's own slots. It checks the holder because the
// label is not proof: another node's token can put our UID in a label, but it
// cannot name us as the holder.
func slotsHeldBy(nodeName string, leases []coordinationv1.Lease) (slots []slot) {
	for i := range leases {
		if holder := leases[i].Spec.HolderIdentity; holder != nil && *holder == nodeName {
			slots = append(slots, slotOf(&leases[i]))
		}
	}
	return slots
}

func (r *Reporter) listSlots(ctx context.Context, node *corev1.Node) ([]slot, error) {
	var leases coordinationv1.LeaseList
	err := r.api.coordination.get().Namespace(r.namespace).Resource("leases").
		Param("labelSelector", nodeapi.SlotNodeLabel+"="+string(node.UID)).Do(ctx).Into(&leases)
	if err != nil {
		return nil, fmt.Errorf("list this node's Leases in %s: %w", r.namespace, err)
	}
	return slotsHeldBy(node.Name, leases.Items), nil
}

func (r *Reporter) createSlot(ctx context.Context, lease *coordinationv1.Lease) (slot, error) {
	var created coordinationv1.Lease
	if err := r.api.coordination.post().Namespace(r.namespace).Resource("leases").Body(lease).Do(ctx).Into(&created); err != nil {
		return slot{}, fmt.Errorf("create Lease %s/%s: %w", r.namespace, lease.Name, err)
	}
	return slotOf(&created), nil
}

func (r *Reporter) deleteSlot(ctx context.Context, s slot) error {
	// Check the UID, because by now another node may hold a Lease of this name.
	options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &s.uid}}
	if err := r.api.coordination.delete().Namespace(r.namespace).Resource("leases").Name(s.name).Body(options).Do(ctx).Error(); err != nil {
		return fmt.Errorf("delete Lease %s/%s: %w", r.namespace, s.name, err)
	}
	return nil
}
