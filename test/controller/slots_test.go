package controller

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
)

// The lab's cluster has no garbage collector, so a Lease that goes was freed by an agent or the controller.

func newSlotsController(t *testing.T) *lab.Controller {
	return cluster.NewController(t, lab.ControllerOptions{Config: "deadAgents: {enabled: false}\nslots: {unreachableAfter: 1s}\n", Namespace: newNamespace(t)})
}

// failingNode has a real agent whose gate is closed. The gate has one slot.
func failingNode(t *testing.T, c *lab.Controller, gate, moreConfig string) *node {
	n := newNode(t)
	n.startAgent(nil, lab.AgentOptions{Flags: []string{"--namespace", c.Namespace}, Config: fmt.Sprintf(`
mode: enforce
damping: {failAfter: 0s}
pools: {maxTainted: 100%%}
custom:
  fan: {file: {path: /fan}}
gates:
  %s: {probes: [fan], maxTainted: 1}
%s`, gate, moreConfig)})
	return n
}

// loseKubelet marks the node unreachable from the next second on, which is after all that its agent has written so far.
func (n *node) loseKubelet() {
	n.setCondition("Ready", corev1.ConditionUnknown, time.Now().Add(time.Second))
}

// addLease gives the node a Lease of the budget, as its agent would. kind is the label of a slot or of a ticket.
func (n *node) addLease(namespace, kind, nodeUID string) *coordinationv1.Lease {
	n.t.Helper()
	lease, err := cluster.Client.CoordinationV1().Leases(namespace).Create(n.t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: randomName("nodefit."), Labels: map[string]string{nodeapi.SlotNodeLabel: nodeUID, kind: "other"}},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &n.name},
	}, metav1.CreateOptions{})
	require.NoError(n.t, err)
	return lease
}

func (n *node) uid() string { return string(n.get().UID) }

func awaitFreed(t *testing.T, lease *coordinationv1.Lease) {
	t.Helper()
	require.NoError(t, lab.Await(t.Context(), func(ctx context.Context) error {
		if _, err := cluster.Client.CoordinationV1().Leases(lease.Namespace).Get(ctx, lease.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("the Lease %s is still there (%w)", lease.Name, err)
		}
		return nil
	}))
}

// assertKept waits until the controller has freed the ticket of a node that was lost later, and then looks for the Lease.
func assertKept(t *testing.T, c *lab.Controller, lease *coordinationv1.Lease) {
	t.Helper()
	later := newNode(t)
	ticket := later.addLease(c.Namespace, nodeapi.TicketLabel, later.uid())
	later.setCondition("Ready", corev1.ConditionUnknown, time.Now().Add(2*time.Second))
	awaitFreed(t, ticket)
	got, err := cluster.Client.CoordinationV1().Leases(lease.Namespace).Get(t.Context(), lease.Name, metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, lease.UID, got.UID)
}

// awaitSlot waits until the node is tainted, and returns its gate's one slot.
func (n *node) awaitSlot(c *lab.Controller, gate string) *coordinationv1.Lease {
	n.t.Helper()
	n.await(hasTaint(nodeapi.Prefix + gate))
	lease, err := cluster.Client.CoordinationV1().Leases(c.Namespace).Get(n.t.Context(), "nodefit."+gate+".0", metav1.GetOptions{})
	require.NoError(n.t, err)
	require.Equal(n.t, n.name, *lease.Spec.HolderIdentity)
	return lease
}

func TestSlots(t *testing.T) {
	c := newSlotsController(t)

	t.Run("a deleted Node loses its slot", func(t *testing.T) {
		t.Parallel()
		n := failingNode(t, c, "deleted", "ruleset: 2")
		slot := n.awaitSlot(c, "deleted")
		n.agent.Kill()
		assertKept(t, c, slot) // a dead agent is no reason
		require.NoError(t, cluster.Client.CoreV1().Nodes().Delete(t.Context(), n.name, metav1.DeleteOptions{}))
		awaitFreed(t, slot)
	})

	t.Run("a Node of the same name is another Node", func(t *testing.T) {
		t.Parallel()
		n := newNode(t)
		elsewhere := n.addLease(newNamespace(t), nodeapi.SlotGateLabel, "an-earlier-uid")
		awaitFreed(t, n.addLease(c.Namespace, nodeapi.SlotGateLabel, "an-earlier-uid"))
		assertKept(t, c, elsewhere)
	})

	t.Run("an unreachable node keeps its taint, and another gets its slot", func(t *testing.T) {
		t.Parallel()
		lost := failingNode(t, c, "lost", "ruleset: 2")
		slot := lost.awaitSlot(c, "lost")
		lost.agent.Kill()
		lost.loseKubelet()
		awaitFreed(t, slot)
		failingNode(t, c, "lost", "ruleset: 2").awaitSlot(c, "lost")
		assert.True(t, lab.HasTaint(lost.get(), "nodefit.io/lost"))
	})

	t.Run("an agent that outlives its kubelet keeps its slot until it dies", func(t *testing.T) {
		t.Parallel()
		n := failingNode(t, c, "alive", "ruleset: 2\nheartbeat: 2s")
		slot := n.awaitSlot(c, "alive")
		n.setCondition("Ready", corev1.ConditionUnknown, time.Now().Add(-time.Hour))
		assertKept(t, c, slot)
		n.agent.Kill()
		awaitFreed(t, slot)
	})
}

func TestUnderRuleset1AnUnreachableNodeKeepsItsSlot(t *testing.T) {
	c := newSlotsController(t)
	old := failingNode(t, c, "old", "ruleset: 1")
	oldSlot := old.awaitSlot(c, "old")

	// This node was lost before the fleet was rolled back.
	rolledBack := newNode(t)
	rolledBack.editSummary(func(s *nodeapi.Summary) { s.Ruleset = 2 })
	rolledBackSlot := rolledBack.addLease(c.Namespace, nodeapi.SlotGateLabel, rolledBack.uid())
	rolledBack.loseKubelet()
	assertKept(t, c, rolledBackSlot)

	old.agent.Kill()
	old.loseKubelet()
	awaitFreed(t, rolledBackSlot) // no agent of ruleset 1 is left to take it
	assertKept(t, c, oldSlot)
	awaitMetric(t, c, `slots_freed_total{cause="unreachable"} 3`) // with the tickets of assertKept
}
