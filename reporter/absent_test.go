package reporter

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhichHoldersAreAbsent(t *testing.T) {
	ready := func(status corev1.ConditionStatus, age time.Duration) *corev1.Node {
		node := newNode()
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.NewTime(start.Add(-age))}}
		return node
	}
	for name, c := range map[string]struct {
		node *corev1.Node
		want bool
	}{
		"deleted":                   {nil, true},
		"taken over":                {takenOver(newNode()), true},
		"off for half an hour":      {ready(corev1.ConditionUnknown, 30*time.Minute), true},
		"in a slow reboot":          {ready(corev1.ConditionUnknown, 20*time.Minute), false},
		"not ready, but reachable":  {ready(corev1.ConditionFalse, time.Hour), false},
		"ready":                     {ready(corev1.ConditionTrue, time.Hour), false},
		"without a Ready condition": {newNode(), false},
	} {
		assert.Equal(t, c.want, isAbsent(start, c.node, absentAfter), name)
	}
}

func TestAFewHoldersAreLookedAtInTurn(t *testing.T) {
	holders := []string{"a", "b", "c", "d", "e", "f"}
	var front, back absentHolders
	first := front.toLookAt(start, holders, true)
	assert.Empty(t, front.toLookAt(start.Add(59*time.Second), holders, true))
	assert.ElementsMatch(t, holders, append(first, front.toLookAt(start.Add(time.Minute), holders, true)...))

	assert.Empty(t, back.toLookAt(start, holders, false))
	assert.Len(t, back.toLookAt(start.Add(10*time.Minute), holders, false), 3)
}

func TestAbsenceIsForgotten(t *testing.T) {
	var holders absentHolders
	holders.record(start, "a", true)
	assert.True(t, holders.has(start, "a"))
	assert.False(t, holders.has(start.Add(6*time.Minute), "a"))
	holders.record(start, "a", false)
	assert.False(t, holders.has(start, "a"))
}
