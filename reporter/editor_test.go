package reporter

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

// A testEditor is an editor with a Node to edit and a clock that the test sets.
type testEditor struct {
	*editor
	t      *testing.T
	now    time.Time
	node   *corev1.Node
	events []verdict.Event
}

func newTestEditor(t *testing.T, node *corev1.Node) *testEditor {
	e := &testEditor{t: t, now: start, node: node}
	e.editor = newEditor(true, func(events ...verdict.Event) { e.events = append(e.events, events...) })
	return e
}

// publish makes the status edits and then the taint edits, and names the entries written.
func (e *testEditor) publish(plan *verdict.Plan) []string {
	e.t.Helper()
	e.startSync(e.now, plan, e.node)
	return slices.Concat(e.apply(e.statusEdits(e.diff(e.now, plan, e.node), false)), e.apply(e.taintEdits(e.diff(e.now, plan, e.node))))
}

func (e *testEditor) apply(edits []edit, err error) []string {
	e.t.Helper()
	require.NoError(e.t, err)
	e.node = patched(e.t, e.node, edits)
	e.recordWrite(e.now, edits)
	return entriesOf(edits)
}

func (e *testEditor) finishAttempt(a attempt) {
	e.budget.recordAttempt(e.now, e.budget.claims["gpu"], e.node, a)
}

func readSummary(t *testing.T, node *corev1.Node) *nodeapi.Summary {
	t.Helper()
	summary, err := nodeapi.ReadSummary(node.Annotations)
	require.NoError(t, err)
	require.NotNil(t, summary)
	return summary
}

func planWithLabel(key, value string) *verdict.Plan {
	plan := openPlan()
	plan.Labels[key] = value
	return plan
}

func TestTheAnnotationIsWrittenFirstAndListsWhatIsOurs(t *testing.T) {
	e := newTestEditor(t, newNode())
	assert.Equal(t, []string{"annotation nodefit.io/state", "condition nodefit.io/GPUReady", "label nodefit.io/gate.gpu"}, e.publish(openPlan()))
	summary := readSummary(t, e.node)
	assert.Equal(t, nodeapi.Owned{Conditions: []string{healthy.Type}, Labels: []string{"nodefit.io/gate.gpu"}}, summary.Owns)
	assert.True(t, summary.InPod)
	assert.NotEmpty(t, summary.Agent)
}

func TestALabelIsKnownToBeOurs(t *testing.T) {
	for name, c := range map[string]struct {
		restart, deleteAnnotation, managedFields, wantRemoved bool
	}{
		"from the annotation, after a restart":        {restart: true, wantRemoved: true},
		"from memory, if the annotation is deleted":   {deleteAnnotation: true, wantRemoved: true},
		"from managedFields, if both of those happen": {restart: true, deleteAnnotation: true, managedFields: true, wantRemoved: true},
		"but never without a record":                  {restart: true, deleteAnnotation: true},
	} {
		t.Run(name, func(t *testing.T) {
			e := newTestEditor(t, newNode())
			e.publish(planWithLabel("a", "1"))
			if c.restart {
				e = newTestEditor(t, e.node)
			}
			if c.deleteAnnotation {
				delete(e.node.Annotations, nodeapi.StateAnnotation)
			}
			if c.managedFields {
				e.node.ManagedFields = []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{"f:a":{}}}}`)}}
			}
			assert.Equal(t, c.wantRemoved, slices.Contains(e.publish(openPlan()), "label a"))
		})
	}
}

func TestALabelThatWeFailedToAddIsNotOurs(t *testing.T) {
	e, plan := newTestEditor(t, newNode()), planWithLabel("a", "ours")
	d := e.diff(e.now, plan, e.node)
	_, err := e.statusEdits(d, false)
	require.NoError(t, err)
	e.recordFailure(d)

	e.node.Labels["a"] = "theirs"
	e.publish(plan)
	assert.Equal(t, "theirs", e.node.Labels["a"])
}

func TestALabelThatWeRemovedIsNoLongerOurs(t *testing.T) {
	e := newTestEditor(t, newNode())
	e.publish(planWithLabel("a", "ours"))
	e.publish(openPlan())
	e.node.Labels["a"] = "theirs"
	assert.Empty(t, e.publish(openPlan()))
}

func TestAnEntryStaysOursWhileItsRemovalIsDenied(t *testing.T) {
	old := planWithLabel("a", "1")
	old.Conditions = append(old.Conditions, verdict.Condition{Type: "Custom", Status: "True"})
	old.Taints = []verdict.PlannedTaint{{Taint: nodeapi.Taint{Key: "nodefit.io/old", Effect: "NoSchedule"}, Gate: "old"}}
	e := newTestEditor(t, newNode())
	e.publish(old)
	owned := readSummary(t, e.node).Owns
	onlyAnnotationIsAllowed := func(edits []edit, err error) {
		require.Equal(t, []string{"annotation nodefit.io/state"}, e.apply(edits[:1], err))
		for _, removal := range edits[1:] {
			e.writeBackoff.recordDenial(e.now, removal)
		}
	}
	onlyAnnotationIsAllowed(e.statusEdits(e.diff(e.now, openPlan(), e.node), false))
	onlyAnnotationIsAllowed(e.taintEdits(e.diff(e.now, openPlan(), e.node)))

	assert.Equal(t, []string{"annotation nodefit.io/state"}, e.publish(openPlan()))
	assert.Equal(t, owned, readSummary(t, e.node).Owns)

	e.now = start.Add(2 * deniedRetry)
	assert.Subset(t, e.publish(openPlan()), []string{"condition Custom", "label a", "taint nodefit.io/old"})
}

func TestALabelConflictIsReportedOnceEachTimeItStarts(t *testing.T) {
	e, plan := newTestEditor(t, newNode()), planWithLabel("a", "ours")
	e.node.Labels["a"] = "theirs"
	e.publish(plan)
	e.publish(plan)
	assert.Equal(t, []verdict.Event{{Type: verdict.Warning, Reason: "LabelConflict", Message: `label a was set by someone else, so it is left as "theirs" and not set to "ours"`}}, e.events)
	e.publish(openPlan())
	e.publish(plan)
	assert.Len(t, e.events, 2)
}

func TestADeletedConditionComesBackWithItsTransitionTime(t *testing.T) {
	e := newTestEditor(t, newNode())
	e.publish(openPlan())
	e.now, e.node.Status.Conditions = start.Add(time.Hour), nil
	e.publish(openPlan())
	assert.Equal(t, start, e.node.Status.Conditions[0].LastTransitionTime.UTC())
}

func TestAnEntryThatIsAlwaysUndoneIsReportedAndLeftForAWhile(t *testing.T) {
	for name, undo := range map[string]func(*corev1.Node){
		"label nodefit.io/gate.gpu":     func(node *corev1.Node) { clear(node.Labels) },
		"condition nodefit.io/GPUReady": func(node *corev1.Node) { node.Status.Conditions = nil },
		"annotation nodefit.io/state":   func(node *corev1.Node) { clear(node.Annotations) },
	} {
		t.Run(name, func(t *testing.T) {
			e, plan := newTestEditor(t, newNode()), openPlan()
			for range 5 {
				plan.Uptime += time.Second
				assert.Contains(t, e.publish(plan), name)
				undo(e.node)
			}
			assert.Empty(t, e.publish(plan))
			require.Equal(t, []string{"WriteContested"}, reasonsOf(e.events))
			assert.Contains(t, e.events[0].Message, name)
			assert.Contains(t, e.publish(closedPlan()), name, "a real change does not wait")
		})
	}
}

func TestFrequentHeartbeatsAreNotContested(t *testing.T) {
	e := newTestEditor(t, newNode())
	e.publish(openPlan())
	for range 2 * contestedAfter {
		e.now = e.now.Add(time.Second)
		assert.Equal(t, []string{"condition nodefit.io/GPUReady"}, e.apply(e.statusEdits(e.diff(e.now, openPlan(), e.node), true)))
	}
	assert.Empty(t, e.events)
}

func TestAPlanWithoutAConfigLeavesTheAnnotationAlone(t *testing.T) {
	e := newTestEditor(t, newNode())
	assert.Equal(t, []string{"condition nodefit.io/GPUReady"}, e.publish(&verdict.Plan{Conditions: []verdict.Condition{failing}}))
}

func TestAWithheldTaintLeavesTheRestTrueAndSaysWhy(t *testing.T) {
	e, plan := newTestEditor(t, newNode(pendingTaint)), closedPlan()
	e.publish(plan)
	e.finishAttempt(allTaken)
	e.publish(plan)

	assert.Empty(t, e.node.Spec.Taints)
	assert.Equal(t, "closed", e.node.Labels["nodefit.io/gate.gpu"])
	assert.Equal(t, failing, fromAPICondition(e.node.Status.Conditions[0]))
	assert.Equal(t, nodeapi.BudgetSpent, readSummary(t, e.node).Gates[0].Withheld)
	assert.Equal(t, closedPlan(), plan, "the plan is shared, and must not be modified")
	assert.Empty(t, newTestEditor(t, e.node).publish(plan), "a restart writes nothing")
}

func (e *testEditor) denyFailedTaint() {
	e.writeBackoff.recordDenial(e.now, edit{entry: taintEntry(failedTaint.Key), value: failedTaint.String()})
}

func TestADeniedTaintIsShownAsWithheldOnlyInEnforceMode(t *testing.T) {
	e, plan := newTestEditor(t, newNode()), closedPlan()
	e.denyFailedTaint()
	assert.Equal(t, nodeapi.WriteDenied, e.summary(plan).Gates[0].Withheld)
	plan.Summary.Mode = nodeapi.Observe
	assert.Empty(t, e.summary(plan).Gates[0].Withheld)
}

func TestADeniedTaintGivesUpItsSlot(t *testing.T) {
	e, plan := newTestEditor(t, newNode()), closedPlan()
	e.publish(plan)
	e.budget.held.recordList([]lease{gpuSlot})
	e.finishAttempt(gotSlot)
	e.withholdDeniedTaints(e.now, plan)
	assert.Empty(t, e.budget.unneededLeases(e.node))

	e.denyFailedTaint()
	e.withholdDeniedTaints(e.now, plan)
	assert.Equal(t, []lease{gpuSlot}, e.budget.unneededLeases(e.node))
	assertDelay(t, e.budget.nextRetry(), 15*time.Second, 17*time.Second)

	e.finishAttempt(gotSlot)
	e.denyFailedTaint()
	e.withholdDeniedTaints(e.now, plan)
	assertDelay(t, e.budget.nextRetry(), 5*time.Minute, 5*time.Minute+30*time.Second)
}

func TestAnOldDenialDoesNotMakeAClaimRetryAtOnce(t *testing.T) {
	e, plan := newTestEditor(t, newNode()), closedPlan()
	e.publish(plan)
	e.denyFailedTaint()
	e.now = start.Add(time.Hour)
	e.finishAttempt(gotSlot)
	e.withholdDeniedTaints(e.now, plan)
	assert.Equal(t, e.now.Add(firstDeniedRetry), e.budget.nextRetry())
}

// The delay is random, so the test tries many times.
func TestADeniedTaintIsWrittenAsSoonAsItHasASlotAgain(t *testing.T) {
	for range 30 {
		e, plan := newTestEditor(t, newNode()), closedPlan()
		e.publish(plan)
		e.finishAttempt(gotSlot)
		e.denyFailedTaint()
		e.withholdDeniedTaints(e.now, plan)

		e.now = e.budget.nextRetry()
		e.finishAttempt(gotSlot)
		require.Contains(t, e.publish(plan), "taint nodefit.io/gpu")
	}
}

// Each write that fails merges what is owned with the annotation's list again.
func TestOwnedKeysDoNotPileUp(t *testing.T) {
	owned := nodeapi.Owned{Conditions: []string{"a", "b"}, Taints: []string{"c"}, Labels: nodeapi.KeySet{"d"}}
	assert.Equal(t, owned, union(owned, owned))
}
