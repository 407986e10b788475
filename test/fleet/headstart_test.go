package fleet

import (
	"context"
	"net/http"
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
