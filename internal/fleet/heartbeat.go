package fleet

import (
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
)

// usualHeartbeat is the agent's default. It stands in where the state annotation is missing or unreadable.
const usualHeartbeat = 30 * time.Minute

// LastHeartbeat is by the agent's own clock. It is zero if there has been none.
func (n Node) LastHeartbeat() time.Time {
	return n.Condition(nodeapi.ReadyCondition).LastHeartbeatTime.UTC()
}

// LastWrite is when the agent last wrote any of its conditions, by its own clock.
func (n Node) LastWrite() time.Time {
	last := n.LastHeartbeat()
	for _, c := range n.probeConditions() {
		if c.LastHeartbeatTime.After(last) {
			last = c.LastHeartbeatTime.UTC()
		}
	}
	return last
}

// MaxHeartbeatAge is the age past which a heartbeat is overdue. It allows for the
// agent's jitter of a tenth, a slow write, and clocks that differ a little.
func (n Node) MaxHeartbeatAge() time.Duration {
	period := usualHeartbeat
	if n.Summary != nil {
		period = n.Summary.Heartbeat.Duration()
	}
	return period + period/10 + min(2*period, 2*time.Minute)
}

// DescribeSilence words an overdue heartbeat.
func DescribeSilence(lastHeartbeat time.Time) string {
	if lastHeartbeat.IsZero() {
		return "there is no " + nodeapi.ReadyCondition + " condition"
	}
	return "no heartbeat since " + lastHeartbeat.Format(time.RFC3339)
}
