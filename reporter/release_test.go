package reporter

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

func TestWhatIsKeptWhenThePlanChanges(t *testing.T) {
	inPool := lease{kind: poolSlot, name: "nodefit.all.pool.x.0", taintKey: failedTaint.Key}
	waiting := lease{kind: ticket, name: "nodefit.gpu.waiting.1.7.x", gate: "gpu"}
	all := []lease{gpuSlot, inPool, waiting}
	pendingPlan := openPlan()
	pendingPlan.Taints = []verdict.PlannedTaint{{Taint: pendingTaint, Gate: "gpu"}}
	noConfig := &verdict.Plan{Taints: []verdict.PlannedTaint{{Taint: failedTaint}}, TaintKeys: []string{failedTaint.Key}}
	for name, c := range map[string]struct {
		plan         *verdict.Plan
		node         *corev1.Node
		wantReleased []lease
	}{
		"a reboot keeps everything":                  {pendingPlan, newNode(pendingTaint), nil},
		"a new agent keeps everything until it asks": {pooledPlan(), newNode(), nil},
		"passing keeps slots while the taint is on":  {openPlan(), newNode(failedTaint), []lease{waiting}},
		"passing keeps nothing once it is off":       {openPlan(), newNode(), all},
		"no config keeps the slots of its taint":     {noConfig, newNode(failedTaint), []lease{waiting}},
		"a node that is taken over keeps nothing":    {pooledPlan(), takenOver(newNode(failedTaint)), all},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBudget()
			updateClaims(b, start, c.plan, c.node)
			b.held.recordList(all)
			assert.ElementsMatch(t, c.wantReleased, b.unneededLeases(c.node))
		})
	}
}

func TestAPoolSlotStaysWhileAnyGateUsesIt(t *testing.T) {
	clockTaint := nodeapi.Taint{Key: "nodefit.io/clock", Value: "failed"}
	inPool := lease{kind: poolSlot, name: "nodefit.all.pool.x.0", taintKey: failedTaint.Key}
	b, plan, node := newBudget(), pooledPlan(), newNode(clockTaint)
	plan.Taints[0].Taint, plan.Taints[0].Gate = clockTaint, "clock"
	updateClaims(b, start, plan, node)
	b.held.recordList([]lease{inPool})
	b.recordAttempt(start, b.claims["clock"], node, attempt{slots: []string{"nodefit.clock.0", inPool.name}})
	assert.Empty(t, b.unneededLeases(node), "the gate that took it has passed")

	passed := openPlan()
	passed.TaintKeys = append(passed.TaintKeys, clockTaint.Key)
	updateClaims(b, start, passed, node)
	assert.Empty(t, b.unneededLeases(node), "the other gate's taint is still on")
	assert.Equal(t, []lease{inPool}, b.unneededLeases(newNode()))
}

func TestWhichSlotsAreReleased(t *testing.T) {
	second := lease{name: "nodefit.gpu.4", gate: "gpu", taintKey: failedTaint.Key}
	oldKey := lease{name: "nodefit.gpu.1", gate: "gpu", taintKey: "example.com/gpu"}
	for name, c := range map[string]struct {
		node       *corev1.Node
		attempts   []attempt
		recovered  bool
		held, want []lease
	}{
		"not the one that was granted":              {node: newNode(), attempts: []attempt{gotSlot}, held: []lease{gpuSlot}},
		"not one that the next attempt may use":     {node: newNode(), held: []lease{gpuSlot}},
		"a second slot for the same taint":          {node: newNode(failedTaint), attempts: []attempt{gotSlot}, held: []lease{second, gpuSlot}, want: []lease{second}},
		"after recovery, not while the taint is on": {node: newNode(failedTaint), attempts: []attempt{gotSlot}, recovered: true, held: []lease{gpuSlot}},
		"after recovery, once the taint is off":     {node: newNode(), attempts: []attempt{gotSlot}, recovered: true, held: []lease{gpuSlot}, want: []lease{gpuSlot}},
		"when withheld, not while the taint is on":  {node: newNode(failedTaint), attempts: []attempt{allTaken}, held: []lease{gpuSlot}},
		"when withheld, once the taint is off":      {node: newNode(), attempts: []attempt{allTaken}, held: []lease{gpuSlot}, want: []lease{gpuSlot}},
		"for an old key, not while its taint is on": {node: newNode(nodeapi.Taint{Key: oldKey.taintKey}), attempts: []attempt{gotSlot}, held: []lease{oldKey}},
		"for an old key, once its taint is off":     {node: newNode(failedTaint), held: []lease{oldKey}, want: []lease{oldKey}},
	} {
		t.Run(name, func(t *testing.T) {
			b, _ := budgetAfter(c.node, c.attempts...)
			b.held.recordList(c.held)
			if c.recovered {
				updateClaims(b, start, openPlan(), c.node)
			}
			assert.ElementsMatch(t, c.want, b.unneededLeases(c.node))
		})
	}
}

func TestAFailedReleaseIsRetriedWithGrowingDelays(t *testing.T) {
	b := newBudget()
	assert.True(t, b.releaseDue(start))
	assert.True(t, b.recordRelease(start, errNoResponse), "the first failure is logged")
	assert.False(t, b.recordRelease(start, errNoResponse), "the second is not")
	assertDelay(t, b.nextRetry(), time.Second, 2*time.Second)
	assert.False(t, b.releaseDue(start))
	assert.True(t, b.releaseDue(b.nextRetry()))

	b.recordRelease(start, nil)
	assert.Zero(t, b.nextRetry())
	assert.True(t, b.recordRelease(start, errNoResponse), "a success starts the count again")
}

func TestAnAnsweredAttemptEndsTheWaitForARelease(t *testing.T) {
	b, _ := budgetAfter(newNode())
	b.recordRelease(start, errNoResponse)
	b.recordAttempt(start, b.claims["gpu"], newNode(), noAnswer)
	assert.False(t, b.releaseDue(start))
	b.recordAttempt(start, b.claims["gpu"], newNode(), allTaken)
	assert.True(t, b.releaseDue(start))
}
