// Package parts makes the report of "kubectl nodefit inventory".
package parts

import (
	"context"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/inventory"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/words"
)

// A Report has the nodes with a part that matches.
type Report struct {
	Nodes []Node `json:"nodes"`
	// Unlisted are the nodes whose parts are not known, and so were not searched.
	Unlisted []string `json:"unlisted,omitempty"`
}

// A Node is one machine, and those of its parts that match.
type Node struct {
	Name    string               `json:"name"`
	Machine nodeapi.Part         `json:"machine,omitzero"`
	Parts   []nodeapi.ListedPart `json:"parts"`
}

// Read searches the selected nodes.
func Read(ctx context.Context, c *cluster.Client, selection lookup.Selection, filter inventory.Filter) (*Report, error) {
	r := &Report{Nodes: []Node{}}
	return r, selection.EachNode(ctx, c, func(n fleet.Node) {
		if len(n.Parts()) == 0 {
			r.Unlisted = append(r.Unlisted, n.Name)
		} else if matching := filter.Apply(n.Parts()); len(matching) > 0 {
			r.Nodes = append(r.Nodes, Node{Name: n.Name, Machine: n.Parts().Machine(), Parts: matching})
		}
	})
}

// Print implements [screen.Report].
func (r *Report) Print(s *screen.Screen, wide bool) {
	rows := [][]string{append([]string{"NODE", "MACHINE SERIAL"}, inventory.Heading()...)}
	for _, n := range r.Nodes {
		for _, part := range n.Parts {
			rows = append(rows, append([]string{n.Name, n.Machine.Serial}, inventory.Row(part)...))
		}
	}
	if len(r.Nodes) > 0 {
		s.Table(rows)
	}
	if len(r.Unlisted) > 0 {
		s.Line("No agent has listed the parts of %s: %s.", words.Count(len(r.Unlisted), "node"), words.Names(r.Unlisted, wide))
	}
}
