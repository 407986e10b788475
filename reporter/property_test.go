package reporter

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomPlan draws from few names, so that one plan often changes or drops the
// entries of the one before. It may want the label "theirs", which is taken.
func randomPlan(r *rand.Rand) *verdict.Plan {
	plan := &verdict.Plan{Labels: map[string]string{}, Summary: openPlan().Summary}
	for _, conditionType := range []string{"nodefit.io/A", "nodefit.io/B", "Custom"} {
		if pick(r, true, false) {
			plan.Conditions = append(plan.Conditions, verdict.Condition{Type: conditionType, Status: pick(r, "True", "False"), Reason: pick(r, "X", "Y"), Message: pick(r, "m", "n")})
		}
	}
	for _, key := range []string{"nodefit.io/gate.a", "example.com/b", "c", "theirs"} {
		if pick(r, true, false) {
			plan.Labels[key] = pick(r, "", "1", "2")
		}
	}
	for _, gate := range []string{"a", "b"} {
		if key := pick(r, "", "nodefit.io/"+gate, "readiness.k8s.io/nodefit-"+gate); key != "" {
			plan.Taints = append(plan.Taints, verdict.PlannedTaint{Gate: gate, Taint: nodeapi.Taint{Key: key, Value: "x", Effect: pick(r, "NoSchedule", "NoExecute")}})
		}
	}
	return plan
}

// nodeOfOthers has one entry of each kind that is not ours.
func nodeOfOthers() *corev1.Node {
	node := newNode(foreignTaint)
	node.Labels["theirs"] = "1"
	node.Annotations["theirs"] = "1"
	node.Status.Conditions = []corev1.NodeCondition{apiCondition(verdict.Condition{Type: "Ready", Status: "True"}, start, start)}
	return node
}

// disturb sometimes restarts the agent, or deletes entries as another writer might.
// It does one at a time, so that some record of what is ours always remains.
func disturb(r *rand.Rand, e *testEditor) {
	switch r.IntN(6) {
	case 0:
		e.editor = newEditor(true, e.recordEvents)
	case 1:
		delete(e.node.Annotations, nodeapi.StateAnnotation)
	case 2:
		delete(e.node.Labels, "c")
		e.node.Spec.Taints, e.node.Status.Conditions = nodeOfOthers().Spec.Taints, nodeOfOthers().Status.Conditions
	}
}

// afterRandomPlans publishes many series of plans, and calls check after each plan.
func afterRandomPlans(t *testing.T, check func(t *testing.T, e *testEditor, plan *verdict.Plan)) {
	for seed := range uint64(15) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, e := rand.New(rand.NewPCG(seed, 0)), newTestEditor(t, nodeOfOthers())
			for range 12 {
				disturb(r, e)
				e.now = e.now.Add(time.Minute)
				plan := randomPlan(r)
				e.publish(plan)
				check(t, e, plan)
			}
		})
	}
}

func TestPublishingAPlanAgainWritesNothing(t *testing.T) {
	afterRandomPlans(t, func(t *testing.T, e *testEditor, plan *verdict.Plan) {
		require.Empty(t, newTestEditor(t, e.node).publish(plan), "after a restart")
		require.Empty(t, e.publish(plan))
	})
}

func TestOtherWritersEntriesNeverChange(t *testing.T) {
	theirs := nodeOfOthers()
	afterRandomPlans(t, func(t *testing.T, e *testEditor, _ *verdict.Plan) {
		require.Equal(t, "1", e.node.Labels["theirs"])
		require.Equal(t, "1", e.node.Annotations["theirs"])
		require.Contains(t, e.node.Spec.Taints, theirs.Spec.Taints[0])
		ready, _ := findCondition(e.node, "Ready")
		require.JSONEq(t, toJSON(t, theirs.Status.Conditions[0]), toJSON(t, ready))
	})
}

func TestOurEntriesAreExactlyThePlan(t *testing.T) {
	afterRandomPlans(t, func(t *testing.T, e *testEditor, plan *verdict.Plan) {
		var conditions []verdict.Condition
		for _, c := range e.node.Status.Conditions {
			if c.Type != "Ready" {
				conditions = append(conditions, fromAPICondition(c))
			}
		}
		require.ElementsMatch(t, plan.Conditions, conditions)

		var planned []nodeapi.Taint
		for _, taint := range plan.Taints {
			planned = append(planned, taint.Taint)
		}
		require.ElementsMatch(t, planned, slices.DeleteFunc(taintsOf(e.node), func(t nodeapi.Taint) bool { return t == foreignTaint }))

		plan.Labels["theirs"] = "1"
		require.Equal(t, plan.Labels, e.node.Labels)
	})
}

// Whatever the attempts return, and however late the taint is written, the node
// must hold a slot for as long as it has the taint.
func TestATaintAlwaysHasASlot(t *testing.T) {
	stepsTainted := 0
	for seed := range uint64(200) {
		r, b, node, plan := rand.New(rand.NewPCG(seed, 0)), newBudget(), newNode(), openPlan()
		for step := range 60 {
			now := start.Add(time.Duration(step) * time.Minute)
			updateClaims(b, now, plan, node)
			switch c := b.claims["gpu"]; r.IntN(6) {
			case 0:
				plan = pick(r, openPlan(), closedPlan(), closedPlan())
			case 1:
				node = newNode(b.allowedTaints(plan, node)...)
			case 2:
				if c != nil && c.attemptDue(now) {
					a := pick(r, allTaken, noAnswer, gotSlot)
					if a.slots != nil {
						b.held.recordList([]lease{gpuSlot})
					}
					b.recordAttempt(now, c, node, a)
				}
			case 3:
				for _, s := range b.unneededLeases(node) {
					require.NoError(t, b.held.recordDelete(s, nil))
				}
			case 4:
				b.recheck(now)
			case 5:
				b.recordTaintDenied("gpu", now.Add(deniedRetry))
			}
			if hasTaint(node, failedTaint.Key) {
				stepsTainted++
				require.NotEmpty(t, b.held.leases, "seed %d, step %d", seed, step)
			}
		}
	}
	require.Greater(t, stepsTainted, 100, "the test must reach the state that it checks")
}
