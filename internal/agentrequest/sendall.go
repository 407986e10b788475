package agentrequest

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"nodefit.io/nodefit/internal/cluster"
)

// senders is how many Nodes are written at once.
const senders = 8

// Failures holds an error for each node that has one, by the node's name.
type Failures map[string]error

// SendAll puts a request on every target's Node. One failure does not stop the others.
func SendAll(ctx context.Context, c *cluster.Client, targets []*Target, r Request) Failures {
	var (
		group    errgroup.Group
		mu       sync.Mutex
		failures = Failures{}
	)
	group.SetLimit(senders)
	for _, t := range targets {
		group.Go(func() error {
			if err := t.Send(ctx, c, r); err != nil {
				mu.Lock()
				defer mu.Unlock()
				failures[t.Node] = err
			}
			return nil
		})
	}
	_ = group.Wait() // the errors are in failures
	return failures
}
