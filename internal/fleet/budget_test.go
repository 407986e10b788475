package fleet

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

// describe gives each budget as "name pool: used of limit (as configured), wanted".
func describe(budgets []*Budget) (lines []string) {
	for _, b := range budgets {
		limit := "?"
		if b.Limit != nil {
			limit = fmt.Sprint(*b.Limit)
		}
		lines = append(lines, fmt.Sprintf("%s %s: %d of %s (%s), %d", b.Name(), b.Pool, b.Used, limit, b.MaxTainted, b.Wanted))
	}
	return lines
}

func TestBudgetsCountSlotsAndGatesThatWantOne(t *testing.T) {
	pooled, unlimited := closedNode("pooled"), closedNode("unlimited")
	pooled.Labels = map[string]string{"rack": "7"}
	pooled.Summary.Gates[0].PoolLabel, pooled.Summary.Gates[0].MaxTainted = "rack", "2"
	unlimited.Summary.Gates[0].Name, unlimited.Summary.Gates[0].MaxTainted = "system", "100%"

	budgets := NewBudgets()
	budgets.AddSlot(Slot{Gate: "hardware", Kind: nodeapi.MaxTainted})
	budgets.AddSlot(Slot{Gate: "clock", Kind: nodeapi.MaxTainted})
	for _, n := range []Node{tainted(closedNode("tainted")), closedNode("withheld"), pooled, unlimited} {
		budgets.AddNode(n, n.Summary.Gates)
	}
	assert.Equal(t, []string{"clock : 1 of ? (), 0", "hardware : 1 of 3 (10%), 1", "hardware rack=7: 0 of 2 (2), 1"}, describe(budgets.List(25)))
}

func TestDamageAndPoolsHaveBudgetsOfTheirOwn(t *testing.T) {
	budgets := NewBudgets()
	for _, slot := range []Slot{
		{Name: "nodefit.hardware.damaged.0", Gate: "hardware", Kind: nodeapi.MaxDamaged},
		{Name: "nodefit.hardware.damaged.0-1", Gate: "hardware", Kind: nodeapi.MaxDamaged},
		{Name: "nodefit.all.pool.x.1", Pool: "pool=gpu", Kind: nodeapi.PoolMaxTainted},
		{Name: "nodefit.all.pool.x.waiting.1.2.3", Pool: "pool=gpu", Kind: nodeapi.PoolMaxTainted, Ticket: true},
	} {
		budgets.AddSlot(slot)
	}
	for i := range 7 {
		n := closedNode(fmt.Sprint(i))
		g := &n.Summary.Gates[0]
		g.Damaged, g.MaxDamaged, g.Pools.MaxTainted = i == 0, "1", "50%"
		if i < 5 {
			n.Labels = map[string]string{"pool": "gpu"}
		}
		budgets.AddNode(n, n.Summary.Gates)
	}
	assert.Equal(t, []string{
		"hardware : 0 of 1 (10%), 6", "hardware (damaged) : 1 of 1 (1), 1", "pool : 0 of 1 (50%), 2", "pool pool=gpu: 1 of 3 (50%), 4",
	}, describe(budgets.List(7)))
	assert.Equal(t, "pool pool=gpu: 1 of ? (50%), 4", describe(budgets.List(70))[3], "a selector may have hidden some of the pool")
}

func TestASlotLeaksOnlyWithNeitherTaintNorAgent(t *testing.T) {
	slot, silent := Slot{Node: "a", Gate: "hardware", Taint: "nodefit.io/hardware"}, &AgentProblem{Reason: AgentSilent}
	assert.True(t, slot.LeakedBy(healthyNode("a"), silent))
	assert.False(t, slot.LeakedBy(healthyNode("a"), nil))
	assert.False(t, slot.LeakedBy(tainted(healthyNode("a")), silent))
	assert.False(t, slot.LeakedBy(healthyNode("b"), silent))

	rebooting := healthyNode("a")
	rebooting.Spec.Taints = []corev1.Taint{{Key: "readiness.k8s.io/nodefit-hardware"}}
	assert.False(t, slot.LeakedBy(rebooting, silent))
	inPool := Slot{Node: "a", Taint: "nodefit.io/clock"}
	assert.False(t, inPool.LeakedBy(tainted(healthyNode("a")), silent))
	assert.True(t, inPool.LeakedBy(healthyNode("a"), silent))
}
