package reporter

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

// writesIn tries a write of one class every 100 ms, and counts those that are allowed.
func writesIn(w *writeRate, from time.Time, length time.Duration, class writeClass) (writes int) {
	for try := range int(length / (100 * time.Millisecond)) {
		now := from.Add(time.Duration(try) * 100 * time.Millisecond)
		w.startSync(now, &nodeapi.Summary{})
		if w.admit(now, class) {
			w.spend(now)
			writes++
		}
	}
	return writes
}

func TestWritesComeInOneBurstAndThenSlowly(t *testing.T) {
	for class, burst := range map[writeClass]int{routineWrite: 40, urgentWrite: 80} {
		var w writeRate
		assert.Equal(t, burst+11, writesIn(&w, start, time.Minute, class))
		assert.Equal(t, 12, writesIn(&w, start.Add(time.Minute), time.Minute, class))
		assert.True(t, w.limited(start.Add(2*time.Minute)))
		assert.Equal(t, start.Add(2*time.Minute), w.nextChange(start.Add(2*time.Minute)), "the write that was held back is made")
		assert.False(t, w.limited(start.Add(5*time.Minute)))
	}
}

func TestRoutineWritesCannotDelayAnUrgentOne(t *testing.T) {
	var w writeRate
	writesIn(&w, start, time.Hour, routineWrite)
	assert.Equal(t, 30, writesIn(&w, start.Add(time.Hour), 3*time.Second, urgentWrite))
}

func TestATaintFollowsItsConditionWithoutWaiting(t *testing.T) {
	var w writeRate
	writesIn(&w, start, time.Minute, urgentWrite)
	now := w.retryAt
	w.startSync(now, &nodeapi.Summary{})
	assert.True(t, w.admit(now, urgentWrite))
	w.spend(now)
	assert.True(t, w.admit(now, urgentWrite))
}

func TestRequestsGiveWritesBackButNotWithoutLimit(t *testing.T) {
	var w writeRate
	writesIn(&w, start, time.Minute, urgentWrite)
	now := start.Add(time.Minute)
	for try := range 100 {
		w.startSync(now, &nodeapi.Summary{Recheck: fmt.Sprint(try)})
	}
	assert.Equal(t, now.Add(-requestAllowance*writeInterval), w.allowedAt(urgentWrite))
}

func TestSwitchingAnAcknowledgedProbeOffAndOnGivesNothingBack(t *testing.T) {
	var w writeRate
	on := &nodeapi.Summary{Probes: []nodeapi.Probe{{Name: "memory", Ack: "1"}}}
	w.startSync(start, on)
	before := w.allowedAt(urgentWrite)
	w.startSync(start.Add(time.Minute), &nodeapi.Summary{})
	w.startSync(start.Add(2*time.Minute), on)
	assert.Equal(t, before, w.allowedAt(urgentWrite))
}

func TestWhichWritesAreUrgent(t *testing.T) {
	e := newTestEditor(t, newNode())
	e.publish(openPlan())
	reworded := openPlan()
	reworded.Conditions[0].Message = "still no fault found"
	unknown := openPlan()
	unknown.Conditions[0].Status = "Unknown"
	for name, c := range map[string]struct {
		plan *verdict.Plan
		want writeClass
	}{
		"a feature": {planWithLabel("example.com/a", "1"), routineWrite},
		"a message": {reworded, routineWrite},
		"a status":  {unknown, urgentWrite},
		"a gate":    {planWithLabel("nodefit.io/gate.gpu", "pending"), urgentWrite},
	} {
		d := e.diff(start, c.plan, e.node)
		edits, err := e.statusEdits(d, false)
		assert.NoError(t, err)
		assert.Equal(t, c.want, classify(d, edits), name)
	}
	d := e.diff(start, openPlan(), e.node)
	assert.Equal(t, urgentWrite, classify(d, d.taints([]nodeapi.Taint{failedTaint})))
}
