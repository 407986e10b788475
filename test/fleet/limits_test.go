package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
)

// These scenarios use counts, or percentages of their own pools, so they can share a cluster.
func TestLimits(t *testing.T) {
	t.Parallel()
	together(t, lab.New(t, lab.Options{NoScheduler: true}), map[string]func(*testing.T, *group){
		"damage-has-its-own-slots":    damageHasItsOwnSlots,
		"more-damage-lifts-no-taint":  moreDamageLiftsNoTaint,
		"gates-share-the-pool-limit":  gatesShareThePoolLimit,
		"last-working-node-is-kept":   lastWorkingNodeIsKept,
		"damaged-node-is-not-working": damagedNodeIsNotWorking,
		"two-slots-come-in-turn":      twoSlotsComeInTurn,
		"percentage-of-a-pool":        percentageOfAPool,
		"reboot-keeps-the-slot":       rebootKeepsTheSlot,
		"longest-wait-goes-first":     longestWaitGoesFirst,
		"damage-goes-first":           damageGoesFirst,
		"taken-over-stops-counting":   takenOverStopsCounting,
		"powered-off-gives-way":       poweredOffGivesWay,
	})
}

// addPool is addNodes under ruleset 2, for nodes that are one pool.
func (g *group) addPool(t *testing.T, count int, gate, more string) []*node {
	return g.addNodesWith(t, count, func(n *node) string { return n.config(gate) + "ruleset: 2\n" + more })
}

// noPoolLimit leaves only the gate's limits.
const noPoolLimit = "pools: {maxTainted: 100%}\n"

func under(limit nodeapi.LimitName) func(*corev1.Node) bool {
	return func(n *corev1.Node) bool { return tainted(n) && gateOf(n, "power").Limit == limit }
}

// awaitLine waits until so many nodes have a ticket.
func (g *group) awaitLine(t *testing.T, length int) {
	t.Helper()
	g.awaitLeases(t, nodeapi.TicketLabel, length)
}

func (g *group) awaitLeases(t *testing.T, label string, count int) {
	t.Helper()
	require.NoError(t, lab.Await(t.Context(), func(ctx context.Context) error {
		leases, err := g.leasesWith(ctx, label)
		if err == nil && len(leases) != count {
			err = fmt.Errorf("%d Leases have the label %s, not %d", len(leases), label, count)
		}
		return err
	}))
}

func damageHasItsOwnSlots(t *testing.T, g *group) {
	nodes := g.addPool(t, 4, "maxTainted: 1, maxDamaged: 1", noPoolLimit)
	failAll(nodes)
	_, waiters := split(nodes, g.settle(t, 4, 1))
	waiters[0].damage()
	waiters[0].await(under(nodeapi.MaxDamaged))
	waiters[1].damage()
	waiters[1].awaitEvent("BudgetSpent", "budget of 1 (maxDamaged: 1)")
	g.settle(t, 4, 2)
}

func moreDamageLiftsNoTaint(t *testing.T, g *group) {
	nodes := g.addPool(t, 2, "maxTainted: 1", noPoolLimit)
	first, second := nodes[0], nodes[1]
	first.damage()
	first.await(under(nodeapi.MaxDamaged))
	second.fail()
	g.awaitCount(t, 2, tainted)
	g.always(func(seen census) error {
		if !tainted(seen[second.Node]) {
			return fmt.Errorf("%s lost its taint", second.Node)
		}
		return nil
	})
	second.damage()
	g.awaitLine(t, 1)

	first.acknowledge()
	second.await(under(nodeapi.MaxDamaged))
	g.settle(t, 1, 1)
}

func anyFailedTaint(n *corev1.Node) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Value == nodeapi.FailedValue })
}

// Each gate alone would allow every node.
func gatesShareThePoolLimit(t *testing.T, g *group) {
	g.always(func(seen census) error {
		if n := seen.count(anyFailedTaint); n > 2 {
			return fmt.Errorf("%d of the pool's 4 nodes are tainted", n)
		}
		return nil
	})
	nodes := g.addPool(t, 4, "maxTainted: 4}\n  cooling: {probes: [sensor], maxTainted: 4", "pools: {label: group}\n")
	failAll(nodes)
	g.awaitCount(t, 2, func(n *corev1.Node) bool { return tainted(n) && lab.HasTaint(n, "nodefit.io/cooling") })
	g.awaitCount(t, 2, func(n *corev1.Node) bool { return !tainted(n) && gateOf(n, "power").Limit == nodeapi.PoolMaxTainted })
	g.awaitLine(t, 4)
	g.awaitLeases(t, nodeapi.SlotGateLabel, 4)
}

func lastWorkingNodeIsKept(t *testing.T, g *group) {
	nodes := g.addPool(t, 3, "maxTainted: 9", "pools: {label: group, maxTainted: 9}\nheartbeat: 2s\n")
	failAll(nodes)
	_, others := split(nodes, g.settle(t, 3, 2))
	spared := others[slices.IndexFunc(others, func(n *node) bool { return !tainted(n.await(failing)) })]

	spared.powerOff(0)
	g.settle(t, 3, 1)
}

func damagedNodeIsNotWorking(t *testing.T, g *group) {
	nodes := g.addPool(t, 2, "maxTainted: 9", "pools: {label: group}\n")
	broken, last := nodes[0], nodes[1]
	broken.damage()
	broken.await(under(nodeapi.MaxDamaged))
	last.fail()
	last.await(withheld(nodeapi.BudgetSpent))

	broken.acknowledge()
	last.await(tainted)
}

// The pool's slot and the gate's are never free at the same time.
func twoSlotsComeInTurn(t *testing.T, g *group) {
	const pools = "ruleset: 2\npools: {label: group, maxTainted: 1}\n"
	waiter := g.addNodesWith(t, 1, func(n *node) string { return n.config("maxTainted: 1") + pools })[0]
	g.register(t, g.name+"-idle")
	slots := g.cluster.Client.CoordinationV1().Leases(g.name)
	waiter.fail()
	waiter.await(tainted)
	held, err := g.leasesWith(t.Context(), "")
	require.NoError(t, err)
	require.Len(t, held, 2)
	poolSlot, gateSlot := held[0], held[1]
	waiter.heal()
	g.settle(t, 0, 0)
	occupy := func(slot coordinationv1.Lease) {
		delete(slot.Labels, nodeapi.SlotNodeLabel)
		_, err := slots.Create(t.Context(), &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: slot.Name, Labels: slot.Labels},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new(g.name + "-idle")},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	waitsFor := func(limit nodeapi.LimitName) {
		waiter.await(func(n *corev1.Node) bool { return !tainted(n) && gateOf(n, "power").Limit == limit })
	}

	occupy(poolSlot)
	waiter.fail()
	waitsFor(nodeapi.PoolMaxTainted)
	g.awaitLeases(t, nodeapi.SlotGateLabel, 0)
	occupy(gateSlot)
	require.NoError(t, slots.Delete(t.Context(), poolSlot.Name, metav1.DeleteOptions{}))
	waitsFor(nodeapi.MaxTainted)
	g.awaitLine(t, 1)
	reserved, err := slots.Get(t.Context(), poolSlot.Name, metav1.GetOptions{})
	require.NoError(t, err)

	require.NoError(t, slots.Delete(t.Context(), gateSlot.Name, metav1.DeleteOptions{}))
	waiter.await(tainted)
	used, err := slots.Get(t.Context(), poolSlot.Name, metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, reserved.UID, used.UID, "no other node could have taken it in between")
}

func percentageOfAPool(t *testing.T, g *group) {
	nodes := g.addPool(t, 2, "maxTainted: 25%, poolLabel: group", noPoolLimit+"heartbeat: 2s\n")
	for i := range 3 {
		g.register(t, fmt.Sprint("idle-", i))
	}
	failAll(nodes)
	g.settle(t, 2, 2)
	require.NoError(t, g.cluster.Client.CoreV1().Nodes().Delete(t.Context(), "idle-0", metav1.DeleteOptions{}))
	g.settle(t, 2, 1)
}

func rebootKeepsTheSlot(t *testing.T, g *group) {
	nodes := g.addNodes(t, 2, "maxTainted: 1")
	holder, waiter := nodes[0], nodes[1]
	holder.fail()
	g.settle(t, 1, 1)
	before, err := g.leases(t.Context())
	require.NoError(t, err)
	waiter.fail()
	g.awaitLine(t, 1)

	require.NoError(t, holder.Reboot(t.Context()))
	holder.await(func(n *corev1.Node) bool { return lab.HasTaint(n, pendingTaint) && !tainted(n) })
	holder.awaitPage("/readyz", "ok")
	after, err := g.leases(t.Context())
	require.NoError(t, err)
	assert.Equal(t, before, after)

	holder.heal()
	assert.Equal(t, []string{waiter.Node}, g.settle(t, 1, 1))
}

// The waiter cannot ask while the slot is freed, and the newcomer asks at once.
func longestWaitGoesFirst(t *testing.T, g *group) {
	nodes := g.addNodes(t, 3, "maxTainted: 1")
	holder, waiter, newcomer := nodes[0], nodes[1], nodes[2]
	holder.fail()
	g.settle(t, 1, 1)
	waiter.fail()
	g.awaitLine(t, 1)
	waiter.Kill()
	holder.heal()
	g.settle(t, 1, 0)

	newcomer.fail()
	newcomer.await(withheld(nodeapi.BudgetSpent))
	require.NoError(t, waiter.Restart(t.Context()))
	assert.Equal(t, []string{waiter.Node}, g.settle(t, 2, 1))
}

// Under ruleset 1, damage shares maxTainted.
func damageGoesFirst(t *testing.T, g *group) {
	nodes := g.addNodes(t, 3, "maxTainted: 1")
	holder, waiter, broken := nodes[0], nodes[1], nodes[2]
	holder.fail()
	g.settle(t, 1, 1)
	waiter.fail()
	g.awaitLine(t, 1)
	broken.damage()
	g.awaitLine(t, 2)
	holder.heal()
	assert.Equal(t, []string{broken.Node}, g.settle(t, 2, 1))
}

func takenOverStopsCounting(t *testing.T, g *group) {
	nodes := g.addPool(t, 3, "maxDamaged: 1", noPoolLimit)
	alive, dead, last := nodes[0], nodes[1], nodes[2]
	alive.damage()
	alive.await(under(nodeapi.MaxDamaged))
	alive.takeOver()
	alive.await(under(""))

	dead.damage()
	dead.await(under(nodeapi.MaxDamaged))
	dead.Kill()
	dead.takeOver()
	last.damage()
	last.await(under(nodeapi.MaxDamaged))

	alive.release()
	alive.await(withheld(nodeapi.BudgetSpent))
}

func poweredOffGivesWay(t *testing.T, g *group) {
	nodes := g.addPool(t, 3, "maxTainted: 1", noPoolLimit)
	off, offInLine, next := nodes[0], nodes[1], nodes[2]
	off.fail()
	g.settle(t, 1, 1)
	offInLine.fail()
	g.awaitLine(t, 1)
	offInLine.powerOff(0)
	off.powerOff(20 * time.Minute)
	next.fail()
	next.await(withheld(nodeapi.BudgetSpent)) // it may be rebooting

	off.powerOff(31 * time.Minute)
	require.NoError(t, next.Restart(t.Context())) // saves the minute until its next look
	next.await(tainted)
	slots, err := g.leases(t.Context())
	require.NoError(t, err)
	require.Len(t, slots, 2)
	assert.True(t, strings.HasSuffix(slots[1].Name, "power.0-1"), slots[1].Name)

	off.powerOn()
	require.NoError(t, off.Restart(t.Context()))
	assert.Equal(t, []string{next.Node}, g.settle(t, 3, 1))
}
