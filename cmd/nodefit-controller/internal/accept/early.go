package accept

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/acceptance"
)

// judgeEarlyNodes judges the figures of nodes that were tested before they had enough peers. Such
// a node may be at work by now, and has had no second run, so it only warns. The result says whether more remain.
func (r *reconciler) judgeEarlyNodes(ctx context.Context, nodes []corev1.Node, peers func() peerIndex) (more bool) {
	judge := func(v view, record *acceptance.Record) {
		for i, test := range record.Result.Tests {
			if test.Passed() {
				r.config.Peers.compare(peers(), v.Name, record.Result, &record.Result.Tests[i], false)
			}
		}
	}
	writes := 0
	for i := range nodes {
		name := nodes[i].Name
		if !r.entries[name].awaitsPeers {
			continue
		}
		cached := viewOf(&nodes[i])
		before := cached.record.Encode()
		if judge(cached, &cached.record); cached.record.Encode() == before {
			continue
		}
		if writes == looksPerRound {
			return true
		}
		writes, r.entries[name].awaitsPeers = writes+1, false
		logError(ctx, name, "compare the node with its peers", r.editRecord(ctx, name, judge))
	}
	return false
}
