package reporter

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

// A heartbeat schedules the write that moves our conditions' lastHeartbeatTime.
type heartbeat struct {
	period time.Duration
	next   time.Time
}

// setPeriod schedules the next heartbeat if the period is new. It counts from
// the last heartbeat that is on the Node, so that a restart writes nothing.
func (h *heartbeat) setPeriod(now time.Time, period time.Duration, node *corev1.Node) {
	if h.period == period {
		return
	}
	var age time.Duration
	if ready, ok := findCondition(node, nodeapi.ReadyCondition); ok {
		age = now.Sub(ready.LastHeartbeatTime.Time)
		if age < 0 || age > period {
			age = period // overdue, or the clock has jumped
		}
	}
	h.period, h.next = period, now.Add(withJitter(period)-age)
}

func (h *heartbeat) due(now time.Time) bool { return !now.Before(h.next) }

func (h *heartbeat) recordWrite(now time.Time) { h.next = now.Add(withJitter(h.period)) }
