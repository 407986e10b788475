package reporter

import (
	"testing"

	"github.com/stretchr/testify/assert"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

func TestALeaseNamesItsNodeGateTaintAndPool(t *testing.T) {
	node := newNode()
	node.Labels["pool"] = "a"
	slot := newSlot(node, gateSet(nodeapi.MaxTainted, gpuSet.limit, "gpu", "pool", node), slotID{number: 3}, failedTaint.Key)
	assert.Equal(t, metav1.ObjectMeta{
		Name:            "nodefit.gpu.a1719b56c145a09d.3",
		Labels:          map[string]string{"nodefit.io/gate": "gpu", "nodefit.io/node-uid": "uid-1"},
		Annotations:     map[string]string{"nodefit.io/taint": "nodefit.io/gpu", "nodefit.io/pool": "pool=a", "nodefit.io/limit": "maxTainted"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: "node-1", UID: "uid-1"}},
	}, slot.ObjectMeta)
}

func TestOnlyALeaseThatNamesUsAsHolderIsOurs(t *testing.T) {
	ours := newSlot(newNode(), gpuSet, slotID{number: 3}, failedTaint.Key)
	ours.UID = gpuSlot.uid
	theirs, unheld := ours.DeepCopy(), ours.DeepCopy()
	theirs.Spec.HolderIdentity, unheld.Spec.HolderIdentity = new("node-2"), nil
	assert.Equal(t, []lease{gpuSlot}, leasesHeldBy("node-1", []coordinationv1.Lease{*theirs, *ours, *unheld}))
}
