package facts

import (
	"context"
	"strings"
	"time"

	"nodefit.io/nodefit/probes"
)

// nodeTimeout keeps an unreachable API server from delaying the host's own facts.
const nodeTimeout = 3 * time.Second

func declareKubelet(ctx context.Context, res *probes.Result, cluster probes.Cluster) error {
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	node, err := cluster.Node(ctx)
	if err != nil {
		return err
	}
	res.Declare("kubelet.*", "")
	for _, feature := range node.DeclaredFeatures {
		res.DeclareBool("kubelet."+strings.ReplaceAll(feature, "/", "."), true)
	}
	return nil
}
