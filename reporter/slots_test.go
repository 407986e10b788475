package reporter

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

var gpuSet = gateSlotSet("gpu", verdict.Budget{}, newNode())

// Agents of different releases share these names during an upgrade.
func TestSlotNamesAreThoseOfTheFirstRelease(t *testing.T) {
	pooled, inPool := verdict.Budget{PoolLabel: "pool"}, newNode()
	inPool.Labels["pool"] = "a"
	assert.Equal(t, "nodefit.gpu.7", gateSlotSet("gpu", verdict.Budget{}, inPool).slotName(7))
	assert.Equal(t, "nodefit.gpu.a1719b56c145a09d.7", gateSlotSet("gpu", pooled, inPool).slotName(7))
	assert.Equal(t, "nodefit.gpu.ee541afcc6283cc7.7", gateSlotSet("gpu", pooled, newNode()).slotName(7), "nodes without the label are one more pool")
}

func TestWhichHeldSlotCanBeUsed(t *testing.T) {
	for name, c := range map[string]struct {
		name, taintKey string
		want           bool
	}{
		"the last of the set":       {"nodefit.gpu.4", failedTaint.Key, true},
		"not one past the end":      {"nodefit.gpu.5", failedTaint.Key, false},
		"not another gate's":        {"nodefit.clock.0", failedTaint.Key, false},
		"not a pool's":              {"nodefit.gpu.a1719b56c145a09d.0", failedTaint.Key, false},
		"not one with no prefix":    {"0", failedTaint.Key, false},
		"not one for another taint": {"nodefit.gpu.0", "example.com/gpu", false},
	} {
		t.Run(name, func(t *testing.T) {
			held := heldSlots{slots: []slot{{name: c.name, taintKey: c.taintKey}}}
			_, found := held.findUsable(gpuSet, 5, failedTaint.Key)
			assert.Equal(t, c.want, found)
		})
	}
}

func TestResultsOfCreatingALease(t *testing.T) {
	for name, c := range map[string]struct {
		err                           error
		wantHeld, wantErr, wantRelist bool
	}{
		"created":              {wantHeld: true},
		"another node has it":  {err: fmt.Errorf("create: %w", apierrors.NewAlreadyExists(schema.GroupResource{}, "x"))},
		"denied":               {err: errForbidden, wantErr: true},
		"throttled":            {err: errThrottled, wantErr: true},
		"the response is lost": {err: errNoResponse, wantErr: true, wantRelist: true},
	} {
		t.Run(name, func(t *testing.T) {
			var held heldSlots
			held.recordList(nil)
			ours, err := held.recordCreate(gpuSlot, c.err)
			_, usable := held.findUsable(gpuSet, 5, failedTaint.Key)
			assert.Equal(t, c.wantHeld, ours)
			assert.Equal(t, c.wantHeld, usable)
			assert.Equal(t, c.wantErr, err != nil)
			assert.Equal(t, c.wantRelist, !held.listed)
		})
	}
}

func TestResultsOfDeletingALease(t *testing.T) {
	for name, c := range map[string]struct {
		err                  error
		wantHeld, wantUsable bool
	}{
		"deleted":                   {},
		"already gone":              {err: apierrors.NewNotFound(schema.GroupResource{}, "x")},
		"another node has the name": {err: apierrors.NewConflict(schema.GroupResource{}, "x", errNoResponse)},
		"denied":                    {err: errForbidden, wantHeld: true, wantUsable: true},
		"the response is lost":      {err: errNoResponse, wantHeld: true},
	} {
		t.Run(name, func(t *testing.T) {
			held := heldSlots{slots: []slot{gpuSlot}}
			err := held.recordDelete(gpuSlot, c.err)
			_, usable := held.findUsable(gpuSet, 5, failedTaint.Key)
			assert.Equal(t, c.wantHeld, err != nil)
			assert.Equal(t, c.wantHeld, len(held.slots) == 1)
			assert.Equal(t, c.wantUsable, usable)
		})
	}
}

func TestASlotWhoseDeletionIsUnconfirmedIsNeverUsedAgain(t *testing.T) {
	held := heldSlots{slots: []slot{gpuSlot}}
	require.Error(t, held.recordDelete(gpuSlot, errNoResponse))
	held.recordList([]slot{gpuSlot})
	_, usable := held.findUsable(gpuSet, 5, failedTaint.Key)
	assert.False(t, usable, "the request may still be on its way")

	recreated := gpuSlot
	recreated.uid = "another"
	held.recordList([]slot{recreated})
	name, _ := held.findUsable(gpuSet, 5, failedTaint.Key)
	assert.Equal(t, gpuSlot.name, name, "a new Lease of the same name is safe")
	assert.Empty(t, held.deleteUnconfirmed)
}

func TestASearchTriesEverySlotBeforeAnyTwice(t *testing.T) {
	var search slotSearch // one search for all sizes, because a set can shrink
	for size := 500; size >= 1; size-- {
		tried := make([]bool, size)
		for range size {
			tried[search.next(size)] = true
		}
		require.NotContains(t, tried, false, "size %d", size)
	}
}

func TestOneAttemptTriesSlotsThatAreFarApart(t *testing.T) {
	var search slotSearch
	fifths := map[int]bool{}
	for range slotsPerAttempt {
		fifths[search.next(1000)/200] = true
	}
	assert.Len(t, fifths, slotsPerAttempt)
}

func TestNodesStartAtDifferentSlots(t *testing.T) {
	first := map[int]bool{}
	for range 100 {
		first[new(slotSearch).next(1000)] = true
	}
	assert.Greater(t, len(first), 50)
}

func TestWhenTheNodesAreCounted(t *testing.T) {
	percent, counted := nodeapi.Limit{N: 10, Percent: true}, nodeCount{countedAt: start}
	assert.True(t, new(nodeCount).neededFor(start, percent))
	assert.False(t, new(nodeCount).neededFor(start, nodeapi.Limit{N: 10}), "a number needs no count")
	assert.False(t, counted.neededFor(start.Add(9*time.Minute), percent))
	assert.True(t, counted.neededFor(start.Add(11*time.Minute), percent))
}

func TestCountingNodesFromOnePage(t *testing.T) {
	for name, c := range map[string]struct {
		meta    metav1.ListMeta
		want    int
		wantErr bool
	}{
		"the only page":            {want: 1},
		"more pages":               {meta: metav1.ListMeta{Continue: "x", RemainingItemCount: new(int64(99))}, want: 100},
		"more pages, but no count": {meta: metav1.ListMeta{Continue: "x"}, wantErr: true},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := totalNodes(&corev1.NodeList{ListMeta: c.meta, Items: make([]corev1.Node, 1)})
			assert.Equal(t, c.want, got)
			assert.Equal(t, c.wantErr, err != nil)
		})
	}
}

func TestALeaseNamesItsNodeGateTaintAndPool(t *testing.T) {
	node := newNode()
	node.Labels["pool"] = "a"
	lease := newLease(node, gateSlotSet("gpu", verdict.Budget{PoolLabel: "pool"}, node), 3, failedTaint.Key)
	assert.Equal(t, metav1.ObjectMeta{
		Name:            "nodefit.gpu.a1719b56c145a09d.3",
		Labels:          map[string]string{"nodefit.io/gate": "gpu", "nodefit.io/node-uid": "uid-1"},
		Annotations:     map[string]string{"nodefit.io/taint": "nodefit.io/gpu", "nodefit.io/pool": "pool=a"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: "node-1", UID: "uid-1"}},
	}, lease.ObjectMeta)
}

func TestOnlyALeaseThatNamesUsAsHolderIsOurs(t *testing.T) {
	ours := newLease(newNode(), gpuSet, 3, failedTaint.Key)
	ours.UID = gpuSlot.uid
	theirs, unheld := ours.DeepCopy(), ours.DeepCopy()
	theirs.Spec.HolderIdentity, unheld.Spec.HolderIdentity = new("node-2"), nil
	assert.Equal(t, []slot{gpuSlot}, slotsHeldBy("node-1", []coordinationv1.Lease{*theirs, *ours, *unheld}))
}
