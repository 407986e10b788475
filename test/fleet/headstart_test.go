package fleet

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab/proxy"
)

// An agent asks for its slot while it is still writing the condition.

func refusedWriteKeepsNoSlot(t *testing.T, g *group) {
	n := g.addNodes(t, 1, "maxTainted: 2")[0]
	n.awaitPage("/readyz", "ok")
	slotSeen, refuse := context.WithCancel(t.Context())
	n.proxy.Inject(proxy.Calls(http.MethodPatch, "nodes"), func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		<-slotSeen.Done()
		proxy.Forbid(w, r, forward)
	})
	n.damage()
	g.awaitLeases(t, nodeapi.SlotGateLabel, 1)
	refuse()
	g.awaitLeases(t, nodeapi.SlotGateLabel, 0)

	n.proxy.Mend()
	n.await(tainted)
	g.awaitLeases(t, nodeapi.SlotGateLabel, 1)
}

// The node that fails last is the one whose Node has gone unwritten for longest.
func lineFollowsTheFaults(t *testing.T, g *group) {
	nodes := g.addNodes(t, 3, "maxTainted: 1")
	require.NoError(t, g.cluster.Annotate(t.Context(), nodes[1].Node, "example.com/touched", "true"))
	for _, n := range nodes {
		n.damage()
		n.await(func(node *corev1.Node) bool { return tainted(node) || gateOf(node, "power").Withheld != "" })
	}
	tickets, err := g.leasesWith(t.Context(), nodeapi.TicketLabel)
	require.NoError(t, err)
	require.Len(t, tickets, 2)
	assert.Equal(t, nodes[1].Node, *tickets[0].Spec.HolderIdentity)
}

// A pool is listed only after the write, which is slow in a storm. Its slots may all go meanwhile.
func slowWriteAgesNoList(t *testing.T, g *group) {
	nodes := g.addPool(t, 3, "maxTainted: 9", "pools: {label: group, maxTainted: 1}\n")
	slow, quick := nodes[0], nodes[1]
	slow.awaitPage("/readyz", "ok")
	poolFull, markPoolFull := context.WithCancel(t.Context())
	var conflicts atomic.Int64
	slow.proxy.Inject(proxy.IsWrite, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		r.Body = io.NopCloser(bytes.NewReader(body))
		switch {
		case r.Method == http.MethodPatch && bytes.Contains(body, []byte(nodeapi.Closed)):
			<-poolFull.Done()
		case r.Method == http.MethodPost && bytes.Contains(body, []byte(nodeapi.SlotPoolLabel)):
			conflicts.Add(1)
		}
		forward.ServeHTTP(w, r)
	})
	slow.fail()
	g.awaitLeases(t, nodeapi.SlotGateLabel, 1)
	quick.fail()
	quick.await(tainted)
	markPoolFull()
	slow.await(withheld(nodeapi.BudgetSpent))
	assert.Zero(t, conflicts.Load(), "it asked for a slot that had long been taken")
}
