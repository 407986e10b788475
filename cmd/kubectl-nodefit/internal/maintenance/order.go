package maintenance

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/advice"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
)

// A Choice is the nodes that the user means: by name, or else by selector.
type Choice struct {
	Names    []string
	Selector string
}

// each visits every chosen node once, but none unless all the names are right.
func (choice Choice) each(ctx context.Context, c *cluster.Client, visit func(fleet.Node)) error {
	if len(choice.Names) == 0 {
		var found bool
		_, err := c.EachNode(ctx, choice.Selector, func(node *corev1.Node) { found = true; visit(fleet.Read(node)) })
		if err == nil && !found {
			return advice.NoMatch(choice.Selector)
		}
		return err
	}
	nodes := map[string]*corev1.Node{}
	for _, name := range choice.Names {
		node, err := lookup.Node(ctx, c, name)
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

// A target is a chosen node as it was when the run began.
type target struct {
	name, zone      string
	ready, cordoned bool
	unwatched       *fleet.AgentProblem
	record          fleet.Maintenance
}

func (t target) open() bool { return t.record.Phase != "" && t.record.Phase != fleet.Released }

// begun reports whether the plugin has taken the node out of service.
func (t target) begun() bool { return t.open() && t.record.Phase != fleet.Planned }

// rank puts first the nodes that are unavailable already, so that no other joins them meanwhile.
func (t target) rank() int {
	switch {
	case t.begun():
		return 0
	case t.cordoned, !t.ready:
		return 1
	}
	return 2
}

// batches splits the nodes into groups, each of which is finished before the
// next begins. The nodes of a group are in one zone, and of one rank.
func batches(targets []target) (groups [][]target) {
	targets = slices.Clone(targets)
	urgency := map[string]int{} // a zone that has been started on goes first
	for _, t := range targets {
		urgency[t.zone] = min(urgency[t.zone], t.rank()-2)
	}
	slices.SortFunc(targets, func(a, b target) int {
		return cmp.Or(a.rank()-b.rank(), urgency[a.zone]-urgency[b.zone], cmp.Compare(a.zone, b.zone), cmp.Compare(a.name, b.name))
	})
	for i, t := range targets {
		if i == 0 || t.zone != targets[i-1].zone || t.rank() != targets[i-1].rank() {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], t)
	}
	return groups
}

// admit splits nodes that are in order into those that may be out at once, and the rest.
func admit(ordered []target, limit int) (now, later []target) {
	for i, t := range ordered {
		elsewhere := slices.ContainsFunc(ordered[:i], func(out target) bool { return out.zone != t.zone })
		if !t.begun() && (i >= limit || elsewhere) {
			return ordered[:i], ordered[i:]
		}
	}
	return ordered, nil
}
