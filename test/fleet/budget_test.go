package fleet

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/lab/proxy"
)

func TestBudget(t *testing.T) {
	t.Parallel()
	cluster := lab.New(t, lab.Options{NoScheduler: true, ControllerManager: true, Controllers: "garbage-collector-controller"})
	// A percentage counts every Node, so these come before there are others.
	t.Run("three-nodes-taint-one", func(t *testing.T) { threeNodesTaintOne(t, newGroup(t, cluster, "three")) })
	t.Run("shrinking-lowers-it", func(t *testing.T) { shrinkingLowersTheBudget(t, newGroup(t, cluster, "shrinking")) })
	together(t, cluster, map[string]func(*testing.T, *group){
		"freed-slots-are-taken":        freedSlotsAreTaken,
		"crash-leaks-no-slot":          crashLeaksNoSlot,
		"lost-answers-leak-no-slot":    lostAnswersLeakNoSlot,
		"late-delete-strands-no-taint": lateDeleteStrandsNoTaint,
		"slot-outlasts-its-taint":      slotOutlastsItsTaint,
		"deleted-slot-is-noticed":      deletedSlotIsNoticed,
		"forged-slot-is-not-used":      forgedSlotIsNotUsed,
		"lowering-converges":           loweringConverges,
		"no-answer-adds-no-taint":      noAnswerAddsNoTaint,
		"pools-have-their-own":         poolsHaveTheirOwn,
		"pending-comes-under-it":       pendingComesUnderTheBudget,
		"join-taint-leaves-no-gap":     joinTaintLeavesNoGap,
		"renamed-taint-keeps-a-slot":   renamedTaintKeepsASlot,
		"refused-write-keeps-no-slot":  refusedWriteKeepsNoSlot,
		"line-follows-the-faults":      lineFollowsTheFaults,
		"slow-write-ages-no-list":      slowWriteAgesNoList,
	})
}

func failAll(nodes []*node) {
	for _, n := range nodes {
		n.fail()
	}
}

// split tells the one node that holds the taint from those that wait.
func split(nodes []*node, holders []string) (holder *node, waiters []*node) {
	i := slices.IndexFunc(nodes, func(n *node) bool { return n.Node == holders[0] })
	return nodes[i], slices.Delete(slices.Clone(nodes), i, i+1)
}

func threeNodesTaintOne(t *testing.T, g *group) {
	g.always(atMost(1))
	nodes := g.addNodes(t, 3, "")
	failAll(nodes)
	holder, waiters := split(nodes, g.settle(t, 3, 1))
	for _, n := range waiters {
		n.await(withheld(nodeapi.BudgetSpent))
		n.awaitEvent("BudgetSpent", "budget of 1 (maxTainted: 10%)")
		n.awaitPage("/metrics", `nodefit_gate_taint_withheld{gate="power",reason="BudgetSpent"} 1`)
	}

	for _, n := range []*node{holder, waiters[0]} {
		n.awaitPage("/readyz", "ok")
		before := n.await(failing)
		require.NoError(t, n.Restart(t.Context()))
		n.awaitPage("/readyz", "ok")
		assert.Equal(t, before.ResourceVersion, n.await(failing).ResourceVersion, "a restart writes nothing")
	}
}

// The cluster has 11 Nodes and then 5, counting the three of the scenario before.
func shrinkingLowersTheBudget(t *testing.T, g *group) {
	g.always(atMost(2))
	nodes := g.addNodes(t, 2, "")
	for i := range 6 {
		require.NoError(t, g.cluster.AddNode(t.Context(), lab.Node(fmt.Sprint("spare-", i), map[string]string{"group": "spare"})))
	}
	for _, n := range nodes {
		n.reconfigure(n.config("") + "heartbeat: 2s\n")
	}
	failAll(nodes)
	g.settle(t, 2, 2)
	require.NoError(t, g.cluster.Client.CoreV1().Nodes().DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "group=spare"}))
	g.settle(t, 2, 1)
}

func forgedSlotIsNotUsed(t *testing.T, g *group) {
	n := g.addNodes(t, 1, "maxTainted: 1")[0]
	_, err := g.cluster.Client.CoordinationV1().Leases(g.name).Create(t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name:        "nodefit.power.0",
			Labels:      map[string]string{nodeapi.SlotGateLabel: "power", nodeapi.SlotNodeLabel: string(n.await(recovered).UID)},
			Annotations: map[string]string{nodeapi.SlotTaintAnnotation: failedTaint},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: new("another")},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	n.fail()
	require.NoError(t, n.Restart(t.Context())) // which lists its slots
	n.await(withheld(nodeapi.BudgetSpent))
}

func freedSlotsAreTaken(t *testing.T, g *group) {
	g.always(atMost(1))
	nodes := g.addNodes(t, 4, "maxTainted: 1")
	failAll(nodes)
	holder, nodes := split(nodes, g.settle(t, 4, 1))

	holder.heal()
	holder, nodes = split(nodes, g.settle(t, 3, 1))

	require.NoError(t, g.cluster.Annotate(t.Context(), holder.Node, nodeapi.ModeAnnotation, "observe"))
	g.eventually(t, func(seen census) error { return atMost(0)(census{"": seen[holder.Node]}) })
	holder, nodes = split(nodes, g.settle(t, 3, 1))

	// Only the garbage collector is left to free this one.
	holder.Kill()
	require.NoError(t, g.cluster.Client.CoreV1().Nodes().Delete(t.Context(), holder.Node, metav1.DeleteOptions{}))
	assert.Equal(t, []string{nodes[0].Node}, g.settle(t, 2, 1))
}

func crashLeaksNoSlot(t *testing.T, g *group) {
	n := g.addNodes(t, 1, "maxTainted: 3")[0]
	crashAt := func(matches func(*http.Request) bool, f proxy.Fault, cause func()) {
		n.proxy.Inject(matches, f)
		cause()
		require.NoError(t, lab.Await(t.Context(), func(context.Context) error {
			if n.alive() {
				return fmt.Errorf("%s has not made the request", n.Node)
			}
			return nil
		}))
		n.proxy.Mend()
		assert.False(t, tainted(n.await(func(*corev1.Node) bool { return true })))
		leases, err := g.leases(t.Context())
		require.NoError(t, err)
		require.Len(t, leases, 1, "the crash leaves a slot with no taint")
	}

	crashAt(proxy.Calls(http.MethodPost, "leases"), proxy.Crash(n.Process), n.fail)
	require.NoError(t, n.Restart(t.Context()))
	g.settle(t, 1, 1)

	agent := n.Process
	crashAt(proxy.Calls(http.MethodDelete, "leases"), func(http.ResponseWriter, *http.Request, http.Handler) { agent.Kill() }, n.heal)
	require.NoError(t, n.Restart(t.Context()))
	g.settle(t, 0, 0)
}

func lostAnswersLeakNoSlot(t *testing.T, g *group) {
	n := g.addNodes(t, 1, "maxTainted: 3")[0]
	n.proxy.Inject(proxy.IsWrite, proxy.LoseAnswer)
	n.fail()
	g.settle(t, 1, 1)
	n.heal()
	g.settle(t, 0, 0)
}

// A request that the agent has given up on may still be on its way.
func lateDeleteStrandsNoTaint(t *testing.T, g *group) {
	n := g.addNodes(t, 1, "maxTainted: 2")[0]
	n.fail()
	g.settle(t, 1, 1)

	late := make(chan *http.Request, 1)
	n.proxy.Inject(proxy.Calls(http.MethodDelete, "leases"), func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		body, _ := io.ReadAll(r.Body)
		copied := r.Clone(t.Context())
		copied.Body = io.NopCloser(bytes.NewReader(body))
		select {
		case late <- copied:
		default:
		}
		proxy.Drop(w, r, nil)
	})
	n.heal()
	n.await(recovered)
	require.NoError(t, lab.Await(t.Context(), func(context.Context) error {
		if len(late) == 0 {
			return fmt.Errorf("%s has not tried to free its slot", n.Node)
		}
		return nil
	}))
	n.fail()
	n.await(tainted)

	answer := httptest.NewRecorder()
	n.proxy.Forward.ServeHTTP(answer, <-late)
	require.Equal(t, http.StatusOK, answer.Code)
	g.settle(t, 1, 1)
}

// The taint comes back, as by an older agent's hand, while the watch is down.
func slotOutlastsItsTaint(t *testing.T, g *group) {
	n := g.addNodes(t, 1, "maxTainted: 1")[0]
	n.fail()
	g.settle(t, 1, 1)
	taints := n.await(tainted).Spec.Taints
	lifts := proxy.First(1, func(r *http.Request) bool {
		return r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, n.Node)
	})
	n.proxy.Inject(proxy.Anything, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if proxy.IsListOrWatch(r) {
			proxy.Drop(w, r, nil)
		}
		if r.Method == http.MethodDelete {
			node, err := g.cluster.GetNode(t.Context(), n.Node)
			assert.False(t, err == nil && tainted(node), "the slot is freed under a taint")
		}
		if !lifts(r) {
			forward.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		forward.ServeHTTP(answer, r)
		assert.NoError(t, g.cluster.UpdateNode(t.Context(), n.Node, func(n *corev1.Node) { n.Spec.Taints = taints }))
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	})
	n.proxy.CloseClientConnections()
	n.heal()
	g.settle(t, 0, 0)
}

func deletedSlotIsNoticed(t *testing.T, g *group) {
	n := g.addNodes(t, 1, "maxTainted: 1")[0]
	n.fail()
	g.settle(t, 1, 1)
	require.NoError(t, g.cluster.Client.CoordinationV1().Leases(g.name).Delete(t.Context(), "nodefit.power.0", metav1.DeleteOptions{}))
	n.reconfigure(n.config("maxTainted: 1") + "heartbeat: 2s\n")
	g.settle(t, 1, 1)
}

func loweringConverges(t *testing.T, g *group) {
	g.always(atMost(3))
	nodes := g.addNodes(t, 4, "maxTainted: 3")
	failAll(nodes)
	g.settle(t, 4, 3)
	for _, limit := range []int{1, 0, 2} {
		for _, n := range nodes {
			n.reconfigure(n.config(fmt.Sprint("maxTainted: ", limit)))
		}
		g.settle(t, 4, limit)
	}
}

func noAnswerAddsNoTaint(t *testing.T, g *group) {
	nodes := g.addNodes(t, 2, "maxTainted: 2")
	old, fresh := nodes[0], nodes[1]
	old.fail()
	g.settle(t, 1, 1)

	g.allowLeases(t, false)
	require.NoError(t, old.Restart(t.Context()))
	fresh.fail()
	fresh.await(withheld(nodeapi.BudgetUnavailable))
	fresh.awaitEvent("BudgetUnavailable", "forbidden")
	fresh.awaitPage("/metrics", `nodefit_gate_taint_withheld{gate="power",reason="BudgetUnavailable"} 1`)
	old.awaitPage("/readyz", "ok")
	assert.True(t, tainted(old.await(failing)), "a taint that is on stays")
	old.heal()
	old.await(recovered)

	fresh.proxy.Inject(proxy.Calls(http.MethodPost, "leases"), proxy.Drop)
	g.allowLeases(t, true)
	g.settle(t, 1, 0)
	fresh.proxy.Mend()
	assert.Equal(t, []string{fresh.Node}, g.settle(t, 1, 1))
}

func poolsHaveTheirOwn(t *testing.T, g *group) {
	nodes := g.addNodes(t, 5, "maxTainted: 1, poolLabel: rack")
	for i, rack := range []string{"a", "a", "b", "b"} { // the fifth is in none
		nodes[i].update(func(n *corev1.Node) { n.Labels["rack"] = rack })
	}
	g.always(func(seen census) error {
		for _, rack := range []string{"a", "b", ""} {
			if seen.count(func(n *corev1.Node) bool { return tainted(n) && n.Labels["rack"] == rack }) > 1 {
				return fmt.Errorf("two nodes of rack %q are tainted", rack)
			}
		}
		return nil
	})
	failAll(nodes)
	holder, _ := split(nodes, g.settle(t, 5, 3))

	// A node that moves takes a slot of its new pool, and frees that of its old.
	holder.update(func(n *corev1.Node) { n.Labels["rack"] = "c" })
	g.settle(t, 5, 4)
}

// neverUngated holds if every node is kept from pods, or says that the budget is spent.
func neverUngated(nodes census) error {
	for name, n := range nodes {
		if !tainted(n) && !lab.HasTaint(n, pendingTaint) && !lab.HasTaint(n, lab.JoinTaint.Key) && !withheld(nodeapi.BudgetSpent)(n) {
			return fmt.Errorf("%s is open to pods", name)
		}
	}
	return nil
}

func pendingComesUnderTheBudget(t *testing.T, g *group) {
	g.always(atMost(1))
	g.always(neverUngated)
	for i := range 3 {
		n, name := g.newNode(t), fmt.Sprint("pending-", i)
		n.fail()
		g.register(t, name, lab.JoinTaint)
		n.start(name, n.config("maxTainted: 1, pendingTimeout: 3s"), nil)
		// One busy moment of the API server is no reason to let pods in.
		n.proxy.Inject(proxy.First(1, proxy.Calls(http.MethodPost, "leases")), proxy.Throttle(1))
	}
	g.settle(t, 3, 1)
	g.eventually(t, func(nodes census) error {
		if n := nodes.count(func(n *corev1.Node) bool { return len(n.Spec.Taints) == 0 }); n != 2 {
			return fmt.Errorf("%d nodes take pods", n)
		}
		return nil
	})
}

// The gate closes before the agent has been able to write anything.
func joinTaintLeavesNoGap(t *testing.T, g *group) {
	g.always(neverUngated)
	n := g.newNode(t)
	n.fail()
	g.register(t, g.name, lab.JoinTaint)
	way, access := proxy.New(t, g.user)
	way.Inject(proxy.IsWrite, proxy.Drop)
	n.start(g.name, n.config("maxTainted: 1, pendingTimeout: 1s"), access)
	n.awaitPage("/metrics", `nodefit_gate_state{gate="power",state="closed"} 1`)
	way.Mend()
	g.settle(t, 1, 1)
}

func renamedTaintKeepsASlot(t *testing.T, g *group) {
	n := g.addNodes(t, 1, "maxTainted: 1")[0]
	n.fail()
	g.settle(t, 1, 1)
	n.reconfigure(n.config("maxTainted: 1") + "taints: {failedPrefix: example.com/}\n")
	n.await(func(n *corev1.Node) bool { return lab.HasTaint(n, "example.com/power") && !tainted(n) })

	// An agent that cannot ask the budget has only the Lease to tell it what rests there.
	leases, err := g.leases(t.Context())
	require.NoError(t, err)
	require.Len(t, leases, 1)
	assert.True(t, strings.HasPrefix(leases[0].Annotations[nodeapi.SlotTaintAnnotation], "example.com/"))
}
