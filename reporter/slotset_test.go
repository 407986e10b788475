package reporter

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

var gpuSet = gateSet(nodeapi.MaxTainted, nodeapi.Limit{N: 10, Percent: true}, "gpu", "", newNode())

// Agents of different releases share these names during an upgrade.
func TestSlotNamesNeverChange(t *testing.T) {
	inPool := newNode()
	inPool.Labels["pool"] = "a"
	for want, set := range map[string]slotSet{
		"nodefit.gpu.7":                          gateSet(nodeapi.MaxTainted, gpuSet.limit, "gpu", "", inPool),
		"nodefit.gpu.a1719b56c145a09d.7":         gateSet(nodeapi.MaxTainted, gpuSet.limit, "gpu", "pool", inPool),
		"nodefit.gpu.ee541afcc6283cc7.7":         gateSet(nodeapi.MaxTainted, gpuSet.limit, "gpu", "pool", newNode()),
		"nodefit.gpu.damaged.7":                  gateSet(nodeapi.MaxDamaged, gpuSet.limit, "gpu", "", inPool),
		"nodefit.gpu.damaged.a1719b56c145a09d.7": gateSet(nodeapi.MaxDamaged, gpuSet.limit, "gpu", "pool", inPool),
		"nodefit.all.pool.a1719b56c145a09d.7":    poolSet(gpuSet.limit, verdict.Pools{}, inPool),
	} {
		assert.Equal(t, want, set.leaseName(slotID{number: 7}))
	}
}

func TestWhichLimitsATaintComesUnder(t *testing.T) {
	type limits = []nodeapi.LimitName
	both := limits{nodeapi.MaxTainted, nodeapi.PoolMaxTainted}
	for name, c := range map[string]struct {
		plan   *verdict.Plan
		change func(*verdict.PlannedTaint, *corev1.Node)
		want   limits
	}{
		"a threshold":                {pooledPlan(), func(*verdict.PlannedTaint, *corev1.Node) {}, both},
		"damage":                     {pooledPlan(), func(t *verdict.PlannedTaint, _ *corev1.Node) { t.Damaged = true }, limits{nodeapi.MaxDamaged}},
		"damage with no maxDamaged":  {pooledPlan(), func(t *verdict.PlannedTaint, _ *corev1.Node) { t.Damaged, t.Budget.MaxDamaged = true, nil }, limits{nodeapi.MaxTainted}},
		"a gate of 100%":             {pooledPlan(), func(t *verdict.PlannedTaint, _ *corev1.Node) { t.Budget.Max.N = 100 }, limits{nodeapi.PoolMaxTainted}},
		"taken over":                 {pooledPlan(), func(_ *verdict.PlannedTaint, n *corev1.Node) { takenOver(n) }, nil},
		"taken over under ruleset 1": {closedPlan(), func(_ *verdict.PlannedTaint, n *corev1.Node) { takenOver(n) }, limits{nodeapi.MaxTainted}},
		"only cordoned":              {pooledPlan(), func(_ *verdict.PlannedTaint, n *corev1.Node) { n.Spec.Unschedulable = true }, both},
		"uncordoned in maintenance":  {pooledPlan(), func(_ *verdict.PlannedTaint, n *corev1.Node) { takenOver(n).Spec.Unschedulable = false }, both},
		"cordoned after a release": {pooledPlan(), func(_ *verdict.PlannedTaint, n *corev1.Node) {
			takenOver(n).Annotations[nodeapi.MaintenanceAnnotation] = `{"phase":"released"}`
		}, both},
	} {
		t.Run(name, func(t *testing.T) {
			node := newNode()
			c.change(&c.plan.Taints[0], node)
			var got limits
			for _, set := range needsOf(c.plan.Taints[0], c.plan.Pools, node).sets {
				got = append(got, set.name)
			}
			assert.Equal(t, c.want, got)
		})
	}
}
