package reporter

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

func nodeWithHeartbeat(age time.Duration) *corev1.Node {
	node := newNode()
	node.Status.Conditions = []corev1.NodeCondition{apiCondition(verdict.Condition{Type: nodeapi.ReadyCondition}, start.Add(-age), time.Time{})}
	return node
}

func TestTheFirstHeartbeat(t *testing.T) {
	for name, c := range map[string]struct {
		node *corev1.Node
		want time.Duration
	}{
		"on a new Node is a whole period away":            {newNode(), 30 * time.Minute},
		"after a restart keeps the earlier schedule":      {nodeWithHeartbeat(10 * time.Minute), 20 * time.Minute},
		"is soon if it is overdue":                        {nodeWithHeartbeat(24 * time.Hour), 0},
		"is soon if the last one seems to be yet to come": {nodeWithHeartbeat(-24 * time.Hour), 0},
	} {
		t.Run(name, func(t *testing.T) {
			var h heartbeat
			h.setPeriod(start, 30*time.Minute, c.node)
			assertDelay(t, h.next, c.want, c.want+3*time.Minute)
		})
	}
}

func TestOnlyAWriteOrANewPeriodMovesTheHeartbeat(t *testing.T) {
	var h heartbeat
	h.setPeriod(start, 30*time.Minute, newNode())
	first := h.next
	h.setPeriod(start.Add(20*time.Minute), 30*time.Minute, newNode())
	assert.False(t, h.due(first.Add(-1)))
	assert.True(t, h.due(first))

	h.recordWrite(start.Add(time.Hour))
	assertDelay(t, h.next, 90*time.Minute, 93*time.Minute)

	h.setPeriod(start, 10*time.Minute, nodeWithHeartbeat(time.Minute))
	assertDelay(t, h.next, 9*time.Minute, 10*time.Minute)
}
