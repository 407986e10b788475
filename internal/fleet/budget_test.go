package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBudgetsCountSlotsAndGatesThatWantOne(t *testing.T) {
	pooled, unlimited := closedNode("pooled"), closedNode("unlimited")
	pooled.Labels = map[string]string{"rack": "7"}
	pooled.Summary.Gates[0].PoolLabel, pooled.Summary.Gates[0].MaxTainted = "rack", "2"
	unlimited.Summary.Gates[0].Name, unlimited.Summary.Gates[0].MaxTainted = "system", "100%"

	budgets := Budgets{}
	budgets.AddSlot(Slot{Gate: "hardware"})
	budgets.AddSlot(Slot{Gate: "clock"})
	for _, n := range []Node{tainted(closedNode("tainted")), closedNode("withheld"), pooled, unlimited} {
		budgets.AddClosedGate(n, n.Summary.Gates[0])
	}
	assert.Equal(t, []*Budget{
		{Gate: "clock", Used: 1},
		{Gate: "hardware", Used: 1, MaxTainted: "10%", Limit: new(3), Wanted: 1},
		{Gate: "hardware", Pool: "rack=7", MaxTainted: "2", Limit: new(2), Wanted: 1},
	}, budgets.List(25))
}

func TestASlotLeaksOnlyWithNeitherTaintNorAgent(t *testing.T) {
	slot, silent := Slot{Node: "a", Taint: "nodefit.io/hardware"}, &AgentProblem{Reason: AgentSilent}
	assert.True(t, slot.LeakedBy(healthyNode("a"), silent))
	assert.False(t, slot.LeakedBy(healthyNode("a"), nil))
	assert.False(t, slot.LeakedBy(tainted(healthyNode("a")), silent))
	assert.False(t, slot.LeakedBy(healthyNode("b"), silent))
}
