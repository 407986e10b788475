package reporter

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

var (
	gpuSlot = lease{name: "nodefit.gpu.3", gate: "gpu", taintKey: failedTaint.Key, uid: "lease-3"}

	gotSlot  = attempt{slots: []string{gpuSlot.name}, limit: nodeapi.MaxTainted}
	allTaken = attempt{limit: nodeapi.MaxTainted, full: &fullSet{slotSet: gpuSet, size: 5}}
	noAnswer = attempt{limit: nodeapi.MaxTainted, err: errNoResponse}
)

// budgetAfter returns the budget of a closed gpu gate after some attempts, and their Events.
func budgetAfter(node *corev1.Node, attempts ...attempt) (b *budget, events []verdict.Event) {
	b = newBudget()
	updateClaims(b, start, closedPlan(), node)
	for _, a := range attempts {
		events = append(events, b.recordAttempt(start, b.claims["gpu"], node, a)...)
	}
	return b, events
}

func TestWhatAttemptsDecide(t *testing.T) {
	type taints = []nodeapi.Taint
	for name, c := range map[string]struct {
		onNode       taints
		attempts     []attempt
		wantTaints   taints
		wantWithheld nodeapi.Withheld
		wantEvents   []string
	}{
		"no taint is added before an answer":             {},
		"join and pending taints stay until an answer":   {onNode: taints{joinTaint, pendingTaint, foreignTaint}, wantTaints: taints{joinTaint, pendingTaint}},
		"a failed taint stays until an answer":           {onNode: taints{pendingTaint, failedTaint}, wantTaints: taints{failedTaint}},
		"a slot allows the taint":                        {onNode: taints{pendingTaint}, attempts: []attempt{gotSlot}, wantTaints: taints{failedTaint}},
		"a full budget removes the pending taint":        {onNode: taints{pendingTaint}, attempts: []attempt{allTaken}, wantWithheld: nodeapi.BudgetSpent, wantEvents: []string{"BudgetSpent"}},
		"a full budget is reported once":                 {attempts: []attempt{allTaken, allTaken, noAnswer, allTaken}, wantWithheld: nodeapi.BudgetSpent, wantEvents: []string{"BudgetSpent"}},
		"a slot that comes free allows the taint":        {attempts: []attempt{allTaken, gotSlot}, wantTaints: taints{failedTaint}, wantEvents: []string{"BudgetSpent"}},
		"a slot that is lost removes the taint":          {onNode: taints{failedTaint}, attempts: []attempt{gotSlot, allTaken}, wantWithheld: nodeapi.BudgetSpent, wantEvents: []string{"BudgetSpent"}},
		"two errors change nothing":                      {onNode: taints{pendingTaint}, attempts: []attempt{noAnswer, noAnswer}, wantTaints: taints{pendingTaint}},
		"three errors make the budget unavailable":       {onNode: taints{pendingTaint}, attempts: []attempt{noAnswer, noAnswer, noAnswer}, wantWithheld: nodeapi.BudgetUnavailable, wantEvents: []string{"BudgetUnavailable"}},
		"an unavailable budget is reported once":         {attempts: []attempt{noAnswer, noAnswer, noAnswer, noAnswer}, wantWithheld: nodeapi.BudgetUnavailable, wantEvents: []string{"BudgetUnavailable"}},
		"only errors in a row count":                     {attempts: []attempt{noAnswer, noAnswer, allTaken, noAnswer, noAnswer}, wantWithheld: nodeapi.BudgetSpent, wantEvents: []string{"BudgetSpent"}},
		"errors never remove a taint that is on":         {onNode: taints{failedTaint}, attempts: []attempt{noAnswer, noAnswer, noAnswer, noAnswer}, wantTaints: taints{failedTaint}},
		"errors withhold a granted taint that is not on": {attempts: []attempt{gotSlot, noAnswer, noAnswer, noAnswer}, wantWithheld: nodeapi.BudgetUnavailable, wantEvents: []string{"BudgetUnavailable"}},
		"a new reason is reported":                       {attempts: []attempt{noAnswer, noAnswer, noAnswer, allTaken}, wantWithheld: nodeapi.BudgetSpent, wantEvents: []string{"BudgetUnavailable", "BudgetSpent"}},
	} {
		t.Run(name, func(t *testing.T) {
			node := newNode(c.onNode...)
			b, events := budgetAfter(node, c.attempts...)
			assert.Equal(t, c.wantTaints, b.allowedTaints(closedPlan(), node))
			assert.Equal(t, c.wantWithheld, withheldOf(b, "gpu"))
			assert.Equal(t, c.wantEvents, reasonsOf(events))
		})
	}
}

func TestBudgetEventsGiveTheCause(t *testing.T) {
	_, events := budgetAfter(newNode(), allTaken, noAnswer, noAnswer, noAnswer)
	assert.Equal(t, []verdict.Event{
		{Type: verdict.Warning, Reason: "BudgetSpent", Message: "gate gpu is closed, but its taint is withheld: no slot is free for it in the budget of 5 (maxTainted: 10%)"},
		{Type: verdict.Warning, Reason: "BudgetUnavailable", Message: "gate gpu is closed, but its taint is withheld: the budget cannot be consulted: connection reset"},
	}, events)
}

func TestATaintWithNoLimitNeedsNoSlot(t *testing.T) {
	b, plan := newBudget(), closedPlan()
	plan.Taints[0].Budget = nil
	updateClaims(b, start, plan, newNode())
	assert.Equal(t, []nodeapi.Taint{failedTaint}, b.allowedTaints(plan, newNode()))
	assert.Zero(t, b.nextRetry())
}

func TestAPlanWithoutAConfigKeepsTaintsButAddsNone(t *testing.T) {
	plan := &verdict.Plan{Taints: []verdict.PlannedTaint{{Taint: failedTaint}}}
	assert.Equal(t, []nodeapi.Taint{failedTaint}, newBudget().allowedTaints(plan, newNode(failedTaint)))
	assert.Empty(t, newBudget().allowedTaints(plan, newNode()))
}

func TestEachGateHasItsOwnClaim(t *testing.T) {
	node, plan := newNode(), closedPlan()
	plan.Taints = append(plan.Taints, verdict.PlannedTaint{Taint: nodeapi.Taint{Key: "nodefit.io/clock"}, Gate: "clock", Budget: plan.Taints[0].Budget})
	b := newBudget()
	updateClaims(b, start, plan, node)
	claims := b.sortedClaims()
	b.recordAttempt(start, claims[0], node, allTaken)
	b.recordAttempt(start, claims[1], node, gotSlot)
	assert.Equal(t, []nodeapi.Taint{failedTaint}, b.allowedTaints(plan, node))
	assert.Equal(t, nodeapi.BudgetSpent, withheldOf(b, "clock"))
	assertDelay(t, b.nextRetry(), time.Second, 2*time.Second)
}

func TestWhenTheNextAttemptIsDue(t *testing.T) {
	for name, c := range map[string]struct {
		attempts    []attempt
		least, most time.Duration
	}{
		"the first is at once":             {},
		"the second is soon":               {[]attempt{allTaken}, time.Second, 2 * time.Second},
		"the delay doubles":                {[]attempt{allTaken, noAnswer, allTaken}, 4 * time.Second, 8 * time.Second},
		"the delay has a limit":            {slices.Repeat([]attempt{allTaken}, 20), time.Minute, 2 * time.Minute},
		"a slot resets the delay":          {[]attempt{allTaken, allTaken, gotSlot, allTaken}, time.Second, 2 * time.Second},
		"the front of the line asks often": {slices.Repeat([]attempt{{full: &fullSet{nearFront: true}}}, 20), 15 * time.Second, 17 * time.Second},
		"a long list slows a waiter":       {[]attempt{{full: &fullSet{nearFront: true}, rows: 2000}}, 100 * time.Second, 110 * time.Second},
		"a slot is confirmed":              {[]attempt{gotSlot}, time.Minute, 66 * time.Second},
		"a long list slows that too":       {[]attempt{{slots: gotSlot.slots, rows: 2400}}, 10 * time.Minute, 11 * time.Minute},
		"Retry-After extends the delay":    {[]attempt{{err: errThrottled}}, 60 * time.Second, 66 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			b, _ := budgetAfter(newNode(), c.attempts...)
			due := b.nextRetry()
			assertDelay(t, due, c.least, c.most)
			assert.False(t, b.claims["gpu"].attemptDue(due.Add(-1)))
			assert.True(t, b.claims["gpu"].attemptDue(due))
		})
	}
}

func TestARecheckConfirmsAGrantedClaimAtOnce(t *testing.T) {
	node, later := newNode(failedTaint), start.Add(time.Second)
	b, _ := budgetAfter(node, gotSlot)
	b.held.recordList([]lease{gpuSlot})
	b.clusterSize = nodeCount{nodes: 50, countedAt: later}
	assert.False(t, b.claims["gpu"].attemptDue(later))

	b.recheck(later)
	assert.True(t, b.claims["gpu"].attemptDue(later))
	assert.False(t, b.held.listed, "the Lease may have been deleted")
	assert.True(t, b.clusterSize.stale(later), "the cluster may have shrunk")
	assert.Equal(t, []nodeapi.Taint{failedTaint}, b.allowedTaints(closedPlan(), node))
}

func TestAWaitingClaimKeepsItsSchedule(t *testing.T) {
	b, _ := budgetAfter(newNode(), allTaken)
	due := b.nextRetry()
	b.recheck(start)
	b.recordTaintDenied("gpu", start.Add(time.Hour))
	assert.Equal(t, due, b.nextRetry())
}

func TestAClaimStartsAgainOnlyWhenItsSlotsMayDiffer(t *testing.T) {
	for name, c := range map[string]struct {
		change    func(*verdict.PlannedTaint, *corev1.Node)
		wantAgain bool
	}{
		"another label": {func(_ *verdict.PlannedTaint, n *corev1.Node) { n.Labels["zone"] = "b" }, false},
		"the effect":    {func(t *verdict.PlannedTaint, _ *corev1.Node) { t.Effect = "NoExecute" }, false},
		"the limit":     {func(t *verdict.PlannedTaint, _ *corev1.Node) { t.Budget.Max.N = 1 }, true},
		"the taint key": {func(t *verdict.PlannedTaint, _ *corev1.Node) { t.Key = "example.com/gpu" }, true},
		"damage":        {func(t *verdict.PlannedTaint, _ *corev1.Node) { t.Damaged = true }, true},
		"the pool":      {func(_ *verdict.PlannedTaint, n *corev1.Node) { n.Labels["pool"] = "b" }, true},
	} {
		t.Run(name, func(t *testing.T) {
			b, node, plan := newBudget(), newNode(), closedPlan()
			plan.Taints[0].Budget.PoolLabel = "pool"
			updateClaims(b, start, plan, node)
			b.recordAttempt(start, b.claims["gpu"], node, gotSlot)
			b.clusterSize.countedAt = start

			c.change(&plan.Taints[0], node)
			updateClaims(b, start, plan, node)
			assert.Equal(t, c.wantAgain, b.claims["gpu"].state() == claimUndecided)
			assert.Equal(t, c.wantAgain, b.clusterSize.stale(start))
		})
	}
}

func TestAfterARestartATaintIsWithheldOnlyIfItIsNotOn(t *testing.T) {
	summary := closedPlan().Summary
	summary.Gates[0].Withheld = nodeapi.BudgetSpent
	for want, node := range map[nodeapi.Withheld]*corev1.Node{nodeapi.BudgetSpent: newNode(), "": newNode(failedTaint)} {
		node.Annotations[nodeapi.StateAnnotation] = toJSON(t, summary)
		b, _ := budgetAfter(node)
		assert.Equal(t, want, withheldOf(b, "gpu"))
		assert.True(t, b.claims["gpu"].attemptDue(start))
	}
}

func TestTheSetThatWasFullIsAskedFirst(t *testing.T) {
	b, node := newBudget(), newNode()
	updateClaims(b, start, pooledPlan(), node)
	c := b.claims["gpu"]
	assert.Equal(t, nodeapi.MaxTainted, c.setsInOrder()[0].name)
	events := b.recordAttempt(start, c, node, attempt{limit: nodeapi.PoolMaxTainted, full: &fullSet{slotSet: c.sets[1], size: 2}})
	assert.Equal(t, nodeapi.PoolMaxTainted, c.setsInOrder()[0].name)
	assert.Contains(t, events[0].Message, "budget of 2 (pools.maxTainted: 50%, among the nodes with no pool label)")
}

func withheldOf(b *budget, gate string) nodeapi.Withheld {
	reason, _ := b.outcome(gate)
	return reason
}
