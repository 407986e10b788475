// Package faults reads the histories on the Nodes: one for "kubectl nodefit history", and the
// fleet's for "kubectl nodefit report".
package faults

import (
	"context"
	"fmt"
	"time"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/history"
	"nodefit.io/nodefit/internal/nodeapi"
)

// noHistory says why a Node may have none.
const noHistory = "its agent is missing or too old, or the admission policy refuses " + nodeapi.HistoryAnnotation

// A NodeHistory is one node's history.
type NodeHistory struct {
	nodeapi.History
	// Unwatched says why no live agent is adding to it.
	Unwatched *fleet.AgentProblem `json:"unwatched,omitempty"`
}

// ReadNode returns the entries that had not ended by some time.
func ReadNode(ctx context.Context, c *cluster.Client, name string, since time.Time) (*NodeHistory, error) {
	node, err := lookup.Node(ctx, c, name)
	if err != nil {
		return nil, err
	}
	n := fleet.Read(node)
	h, err := n.History()
	if err != nil {
		return nil, fmt.Errorf(`%s: %w. Use the plugin of the agent's release, or run "nodefit history" on the node`, n.Name, err)
	} else if h.Version == 0 {
		return nil, fmt.Errorf("%s has no history: %s", n.Name, noHistory)
	}
	agents, err := fleet.ListAgents(ctx, c, n.Name)
	if err != nil {
		return nil, err
	}
	if h.Entries = history.Since(h.Entries, since); h.Dropped.Before(since) {
		h.Dropped = time.Time{}
	}
	return &NodeHistory{History: h, Unwatched: agents.Problem(n, time.Now())}, nil
}

// Print implements [screen.Report].
func (h *NodeHistory) Print(s *screen.Screen, _ bool) {
	if len(h.Entries) == 0 {
		s.Line("Nothing has happened on %s in that time.", h.Node)
	} else {
		s.Table(history.Table(h.Entries))
	}
	if !h.Dropped.IsZero() {
		s.Line(`Failures up to %s did not all fit. "nodefit history" on the node has more.`, h.Dropped.UTC().Format(time.RFC3339))
	}
	if h.Unwatched != nil {
		s.Line("It may end early: %s.", h.Unwatched.Message)
	}
}
