package reporter

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

func TestConditionTimes(t *testing.T) {
	yesterday, earlier := start.Add(-24*time.Hour), start.Add(-time.Minute)
	reworded := healthy
	reworded.Message = "another message"
	on := func(c verdict.Condition) []corev1.NodeCondition {
		return []corev1.NodeCondition{apiCondition(c, earlier, earlier)}
	}
	for name, c := range map[string]struct {
		onNode                        []corev1.NodeCondition
		published                     corev1.NodeCondition
		heartbeat                     bool
		wantHeartbeat, wantTransition time.Time
	}{
		"a new condition starts now":                {wantHeartbeat: start, wantTransition: start},
		"one that matches is not touched":           {onNode: on(healthy), wantHeartbeat: earlier, wantTransition: earlier},
		"a heartbeat moves only the heartbeat time": {onNode: on(healthy), heartbeat: true, wantHeartbeat: start, wantTransition: earlier},
		"a new message is not a transition":         {onNode: on(reworded), wantHeartbeat: start, wantTransition: earlier},
		"a new status is a transition":              {onNode: on(failing), published: on(failing)[0], wantHeartbeat: start, wantTransition: start},
		"one that someone deleted keeps its time":   {published: apiCondition(healthy, yesterday, yesterday), wantHeartbeat: start, wantTransition: yesterday},
		"one that someone flipped keeps its time":   {onNode: on(failing), published: apiCondition(healthy, yesterday, yesterday), wantHeartbeat: start, wantTransition: yesterday},
		"one with no transition time gets one":      {onNode: []corev1.NodeCondition{apiCondition(reworded, earlier, time.Time{})}, wantHeartbeat: start, wantTransition: start},
	} {
		t.Run(name, func(t *testing.T) {
			node := newNode()
			node.Status.Conditions = c.onNode
			d := diff{node: node, plan: openPlan(), now: metav1.NewTime(start), published: map[string]corev1.NodeCondition{healthy.Type: c.published}}
			want := []corev1.NodeCondition{apiCondition(healthy, c.wantHeartbeat, c.wantTransition)}
			assert.JSONEq(t, toJSON(t, want), toJSON(t, patched(t, node, d.conditions(c.heartbeat)).Status.Conditions))
		})
	}
}

func TestOnlyOurUnplannedConditionsAreRemoved(t *testing.T) {
	node := newNode()
	for _, conditionType := range []corev1.NodeConditionType{"Ready", "nodefit.io/Dropped", "OurCustom", "TheirCustom"} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: conditionType, Status: "True"})
	}
	d := diff{node: node, plan: &verdict.Plan{}, owned: nodeapi.Owned{Conditions: []string{"OurCustom"}}}
	assert.Equal(t, []corev1.NodeCondition{{Type: "Ready", Status: "True"}, {Type: "TheirCustom", Status: "True"}}, patched(t, node, d.conditions(false)).Status.Conditions)
}

func TestLabels(t *testing.T) {
	type labels = map[string]string
	const gate = "nodefit.io/gate.gpu"
	for name, c := range map[string]struct {
		onNode, planned, want labels
		owned, wantConflicts  []string
		// wantVersion is set if the patch must fail on a Node that has changed.
		wantVersion string
	}{
		"a new label is added only if the Node is unchanged": {planned: labels{"a": "1"}, want: labels{"a": "1"}, wantVersion: "7"},
		"an empty value is added like any other":             {planned: labels{"a": ""}, want: labels{"a": ""}, wantVersion: "7"},
		"ours is changed":                                    {onNode: labels{"a": "1"}, owned: []string{"a"}, planned: labels{"a": "2"}, want: labels{"a": "2"}},
		"ours is put back":                                   {owned: []string{"a"}, planned: labels{"a": "1"}, want: labels{"a": "1"}},
		"ours is removed when it is not planned":             {onNode: labels{"a": "1", "b": "1"}, owned: []string{"a"}, want: labels{"b": "1"}},
		"someone else's is a conflict":                       {onNode: labels{"a": "1"}, planned: labels{"a": "2"}, want: labels{"a": "1"}, wantConflicts: []string{"a"}},
		"someone else's with our value is no conflict":       {onNode: labels{"a": "1"}, planned: labels{"a": "1"}, want: labels{"a": "1"}},
		"a gate's label is always ours to change":            {onNode: labels{gate: "open"}, planned: labels{gate: "closed"}, want: labels{gate: "closed"}},
		"a gate's label is always ours to remove":            {onNode: labels{gate: "open"}, want: labels{}},
	} {
		t.Run(name, func(t *testing.T) {
			node := newNode()
			node.Labels = c.onNode
			edits, conflicts := diff{node: node, plan: &verdict.Plan{Labels: c.planned}, owned: nodeapi.Owned{Labels: c.owned}}.labels()
			assert.Equal(t, c.want, patched(t, node, edits).Labels)
			assert.Equal(t, c.wantConflicts, conflicts)
			assert.Equal(t, c.wantVersion, newPatch(node, edits).Metadata.ResourceVersion)
		})
	}
}

func TestTaints(t *testing.T) {
	type taints = []nodeapi.Taint
	evicting := nodeapi.Taint{Key: failedTaint.Key, Value: "failed", Effect: "NoExecute"}
	droppedGate := nodeapi.Taint{Key: "nodefit.io/dropped", Value: "failed", Effect: "NoSchedule"}
	for name, c := range map[string]struct {
		onNode, wanted, want taints
		owned                []string
	}{
		"ours is added beside someone else's":             {onNode: taints{foreignTaint}, wanted: taints{failedTaint}, want: taints{foreignTaint, failedTaint}},
		"ours is removed from beside someone else's":      {onNode: taints{failedTaint, foreignTaint}, want: taints{foreignTaint}},
		"the last taint is removed":                       {onNode: taints{failedTaint}},
		"failed replaces pending":                         {onNode: taints{pendingTaint}, wanted: taints{failedTaint}, want: taints{failedTaint}},
		"a new effect replaces the old":                   {onNode: taints{failedTaint}, wanted: taints{evicting}, want: taints{evicting}},
		"a second effect on our key is removed":           {onNode: taints{failedTaint, evicting}, wanted: taints{failedTaint}, want: taints{failedTaint}},
		"the taint of a dropped gate is removed":          {onNode: taints{droppedGate}, owned: []string{droppedGate.Key}},
		"a join taint that the plan has not seen is kept": {onNode: taints{joinTaint, failedTaint}, want: taints{joinTaint}},
	} {
		t.Run(name, func(t *testing.T) {
			node := newNode(c.onNode...)
			edits := diff{node: node, plan: openPlan(), owned: nodeapi.Owned{Taints: c.owned}}.taints(c.wanted)
			assert.Equal(t, c.want, taintsOf(patched(t, node, edits)))
			assert.Equal(t, "7", newPatch(node, edits).Metadata.ResourceVersion, "the whole list is written, so the Node must be unchanged")
			assert.Equal(t, c.onNode, taintsOf(node), "the cached Node must not be modified")
		})
	}
}

func TestTaintsAreAddedBeforeAnyIsRemoved(t *testing.T) {
	edits := diff{node: newNode(pendingTaint), plan: closedPlan()}.taints([]nodeapi.Taint{failedTaint})
	assert.Equal(t, []string{"taint nodefit.io/gpu", "taint readiness.k8s.io/nodefit-gpu"}, entriesOf(edits))
}

func TestOnlyAnEvictingTaintHasATime(t *testing.T) {
	node := newNode()
	edits := diff{node: node, plan: closedPlan(), now: metav1.NewTime(start)}.taints([]nodeapi.Taint{{Key: "a", Effect: "NoExecute"}, {Key: "b", Effect: "NoSchedule"}})
	assert.JSONEq(t, `[{"key":"a","effect":"NoExecute","timeAdded":"2030-01-01T12:00:00Z"},{"key":"b","effect":"NoSchedule"}]`, toJSON(t, patched(t, node, edits).Spec.Taints))
}

func TestAPatchHoldsOnlyTheUIDAndTheEdits(t *testing.T) {
	node := newNode(foreignTaint)
	node.Labels = map[string]string{"theirs": "1", "nodefit.io/gate.old": "open"}
	edits, _ := diff{node: node, plan: openPlan()}.labels()
	assert.JSONEq(t, `{"metadata":{"uid":"uid-1","labels":{"nodefit.io/gate.gpu":"open","nodefit.io/gate.old":null}}}`, toJSON(t, newPatch(node, edits)))
}

func TestOwnedEntries(t *testing.T) {
	node := newNode(joinTaint, pendingTaint, foreignTaint)
	node.Labels = map[string]string{"old": "1", "theirs": "1"}
	node.Status.Conditions = []corev1.NodeCondition{{Type: "Ready"}, {Type: "Old"}}
	plan := closedPlan()
	plan.Labels = map[string]string{"new": "1", "theirs": "1"}
	plan.TaintKeys = append(plan.TaintKeys, joinTaint.Key)
	d := diff{node: node, plan: plan, owned: nodeapi.Owned{Conditions: []string{"Gone", "Old"}, Labels: []string{"gone", "old"}}}

	assert.Equal(t, nodeapi.Owned{Conditions: []string{"Old", failing.Type}, Labels: []string{"new", "old"}, Taints: []string{failedTaint.Key, pendingTaint.Key}},
		d.ownedAfter(nil), "what is planned, and what is ours and still on the Node")
	removals := []edit{{entry: conditionEntry("Old")}, {entry: labelEntry("old")}, {entry: taintEntry(pendingTaint.Key)}}
	assert.Equal(t, nodeapi.Owned{Conditions: []string{failing.Type}, Labels: []string{"new"}, Taints: []string{failedTaint.Key}},
		d.ownedAfter(removals), "only what is planned")
}

func TestAnnotationIsWrittenOnlyWhenMoreThanItsTimeChanges(t *testing.T) {
	node, plan := newNode(), openPlan()
	plan.Uptime = time.Hour
	recorded := *plan.Summary
	recorded.At = 5
	d := diff{node: node, plan: plan, recorded: &recorded}

	edits, _, err := d.annotation(*plan.Summary)
	require.NoError(t, err)
	assert.Empty(t, edits)

	edits, _, err = d.annotation(*closedPlan().Summary)
	require.NoError(t, err)
	written := readSummary(t, patched(t, node, edits))
	assert.Equal(t, nodeapi.Closed, written.Gates[0].State)
	assert.Equal(t, nodeapi.Seconds(3600), written.At)
}
