package accept

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

func TestWhichNodesStartARun(t *testing.T) {
	now := time.Unix(1e9, 0)
	due := func(v *view) { v.agent.Due, v.agent.Demand.ID = true, "1" }
	requested := func(v *view) { due(v); v.agent.Request = "1" }
	notRun := func(ago time.Duration) func(*view) {
		return func(v *view) {
			due(v)
			v.record = acceptance.Record{Tried: now.Add(-ago), Result: acceptance.Result{For: "1", Tests: []acceptance.Test{couldNotTest("burn", "no image")}}}
		}
	}
	drained := func(v *view) {
		v.Spec.Unschedulable = true
		fleet.Maintenance{Phase: fleet.Drained}.Record(v.Node.Node)
	}
	gate := func(g nodeapi.Gate) func(*view) { return func(v *view) { v.Summary.Gates = []nodeapi.Gate{g} } }
	type changes []func(*view)

	for name, c := range map[string]struct {
		changes changes
		starts  bool
	}{
		"idle, and never tested":       {starts: true},
		"tested an hour ago":           {changes: changes{func(v *view) { v.record.Tried = now.Add(-time.Hour) }}},
		"with a closed gate":           {changes: changes{gate(nodeapi.Gate{State: nodeapi.Closed})}},
		"still starting":               {changes: changes{func(v *view) { v.agent.Held = true }}},
		"without the gate":             {changes: changes{func(v *view) { v.gateIsOn = false }}},
		"due":                          {changes: changes{due}, starts: true},
		"due, during a driver upgrade": {changes: changes{requested, gate(nodeapi.Gate{State: nodeapi.Pending, ForWork: true})}},
		"due, in maintenance":          {changes: changes{due, drained}},
		"asked for, in maintenance":    {changes: changes{requested, drained}, starts: true},
		"not run a moment ago":         {changes: changes{notRun(time.Minute)}},
		"not run a while ago":          {changes: changes{notRun(6 * time.Minute)}, starts: true},
		"not run, and let in":          {changes: changes{notRun(6 * time.Minute), func(v *view) { v.agent.Demand.Overdue = true }}},
	} {
		node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}}
		v := view{Node: fleet.Node{Node: node, Summary: &nodeapi.Summary{}}, gateIsOn: true}
		for _, change := range c.changes {
			change(&v)
		}
		config := defaults
		config.Retest.Every = 24 * time.Hour
		assert.Equal(t, c.starts, config.isTime(v.need(), v.record.Tried, now) && v.obstacle() == "", name)
	}
}
