package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/test/lab"
)

func TestWritesHaveBounds(t *testing.T) {
	t.Parallel()
	together(t, lab.New(t, lab.Options{NoScheduler: true}), map[string]func(*testing.T, *group){
		"endless-changes-are-slowed":  endlessChangesAreSlowed,
		"full-node-keeps-the-failure": fullNodeKeepsTheFailure,
	})
}

// Another writer's condition, which a gate requires, never stops changing.
func endlessChangesAreSlowed(t *testing.T, g *group) {
	n := g.addNodes(t, 1, "maxTainted: 100%, conditions: [Theirs]")[0]
	set := func(status string) error {
		patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Theirs","status":%q}]}}`, status)
		_, err := g.cluster.Client.CoreV1().Nodes().PatchStatus(t.Context(), n.Node, patch)
		return err
	}
	status, opposite := "True", map[string]string{"True": "False", "False": "True"}
	require.NoError(t, lab.Await(t.Context(), func(ctx context.Context) error {
		status = opposite[status]
		if page, _ := n.Get(ctx, "/metrics"); !strings.Contains(page, "\nnodefit_writes_rate_limited 1") {
			return errors.Join(errors.New("the limit has not been hit"), set(status))
		}
		return nil
	}))
	n.awaitEvent("WriteRateLimited", "written about once in 5s")

	require.NoError(t, set("False"))
	n.await(func(node *corev1.Node) bool { return tainted(node) && summaryOf(node).RateLimited })
	require.NoError(t, set("True"))
	n.await(recovered)
}

func fullNodeKeepsTheFailure(t *testing.T, g *group) {
	n := g.addNodes(t, 1, "maxTainted: 1")[0]
	room := 256 << 10
	for key, value := range n.await(recovered).Annotations {
		room -= len(key) + len(value)
	}
	require.NoError(t, g.cluster.Annotate(t.Context(), n.Node, "theirs", strings.Repeat("x", room-100)))
	n.damage()
	n.await(func(node *corev1.Node) bool {
		memory, _ := summaryOf(node).Probe("memory")
		return tainted(node) && summaryOf(node).Shortened && len(memory.Findings) == 1 && memory.Findings[0].Reason == "UncorrectedMemoryError"
	})
}
