package reporter

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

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
			held := heldLeases{leases: []lease{{name: c.name, taintKey: c.taintKey}}}
			_, found := held.findUsable(occupied(5, held.rowsIn(gpuSet, "node-1")...), failedTaint.Key)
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
			var held heldLeases
			held.recordList(nil)
			ours, err := held.recordCreate(gpuSlot, c.err)
			_, usable := held.findUsable(occupied(5, held.rowsIn(gpuSet, "node-1")...), failedTaint.Key)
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
			held := heldLeases{leases: []lease{gpuSlot}}
			err := held.recordDelete(gpuSlot, c.err)
			_, usable := held.findUsable(occupied(5, held.rowsIn(gpuSet, "node-1")...), failedTaint.Key)
			assert.Equal(t, c.wantHeld, err != nil)
			assert.Equal(t, c.wantHeld, len(held.leases) == 1)
			assert.Equal(t, c.wantUsable, usable)
		})
	}
}

func TestASlotWhoseDeletionIsUnconfirmedIsNeverUsedAgain(t *testing.T) {
	held := heldLeases{leases: []lease{gpuSlot}}
	require.Error(t, held.recordDelete(gpuSlot, errNoResponse))
	held.recordList([]lease{gpuSlot})
	_, usable := held.findUsable(occupied(5, held.rowsIn(gpuSet, "node-1")...), failedTaint.Key)
	assert.False(t, usable, "the request may still be on its way")

	recreated := gpuSlot
	recreated.uid = "another"
	held.recordList([]lease{recreated})
	name, _ := held.findUsable(occupied(5, held.rowsIn(gpuSet, "node-1")...), failedTaint.Key)
	assert.Equal(t, gpuSlot.name, name, "a new Lease of the same name is safe")
	assert.Empty(t, held.deleteUnconfirmed)
}
