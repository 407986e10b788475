package fleet

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

func TestATaintThatTheHistoryHasMissedCameNoEarlierThanTheMode(t *testing.T) {
	hour := func(n int) time.Time { return time.Date(2030, 1, 1, n, 0, 0, 0, time.UTC) }
	for name, tc := range map[string]struct {
		mode  nodeapi.Mode
		other nodeapi.HistoryEntry
		want  time.Time
	}{
		"enforcing all along":    {nodeapi.Enforce, nodeapi.HistoryEntry{Kind: nodeapi.ConfigEntry, Time: hour(1)}, hour(2)},
		"a later config":         {nodeapi.Enforce, nodeapi.HistoryEntry{Kind: nodeapi.ConfigEntry, Time: hour(3)}, hour(3)},
		"the annotation removed": {nodeapi.Enforce, nodeapi.HistoryEntry{Kind: nodeapi.ObserveEntry, Time: hour(2), Ended: hour(4)}, hour(4)},
		"about to be lifted":     {nodeapi.Observe, nodeapi.HistoryEntry{Kind: nodeapi.ObserveEntry, Time: hour(2)}, time.Time{}},
	} {
		closed := nodeapi.HistoryEntry{Kind: nodeapi.ClosedEntry, Gate: "drill", Time: hour(2)}
		text, err := json.Marshal(nodeapi.History{Version: nodeapi.HistoryVersion, Entries: []nodeapi.HistoryEntry{closed, tc.other}})
		require.NoError(t, err)
		node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "nodefit.io/drill"}}}}
		node.Annotations = map[string]string{nodeapi.HistoryAnnotation: string(text)}
		n := Read(node)
		n.Summary = &nodeapi.Summary{Mode: tc.mode, FailedPrefix: nodeapi.Prefix}
		h, err := n.History()
		require.NoError(t, err)
		assert.Equal(t, tc.want, h.Entries[0].Tainted, name)
	}
}
