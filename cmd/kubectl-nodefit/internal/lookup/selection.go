package lookup

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/advice"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
)

// A Selection is the nodes that the user means: those named, or else those that match the selector.
type Selection struct {
	Names    []string
	Selector string
}

// EachNode visits every selected node once, in order of name. If any name is wrong, it visits none.
func (s Selection) EachNode(ctx context.Context, c *cluster.Client, visit func(fleet.Node)) error {
	if len(s.Names) == 0 {
		var found bool
		_, err := c.EachNode(ctx, s.Selector, func(node *corev1.Node) {
			found = true
			visit(fleet.Read(node))
		})
		if err == nil && !found {
			return advice.NoMatch(s.Selector)
		}
		return err
	}
	nodes := map[string]*corev1.Node{}
	for _, name := range s.Names {
		node, err := Node(ctx, c, name)
		if err != nil {
			return err
		}
		nodes[node.Name] = node
	}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		visit(fleet.Read(nodes[name]))
	}
	return nil
}
