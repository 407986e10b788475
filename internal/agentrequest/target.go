package agentrequest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A Target is one probe on one node.
type Target struct {
	Node string
	// Probe is as the agent last reported it.
	Probe nodeapi.Probe
}

// A NoReportError means that the node has no readable report, so its probes are not known.
type NoReportError struct {
	Node    string
	Problem *fleet.AgentProblem
}

func (e *NoReportError) Error() string { return e.Node + ": " + e.Problem.Message }

// Find returns a node's probe. It fails if the node does not run that probe, because a request would do nothing.
func Find(n fleet.Node, probe string) (*Target, error) {
	if n.Summary == nil {
		return nil, &NoReportError{Node: n.Name, Problem: new(fleet.Agents).Problem(n, time.Now())}
	}
	p, ok := n.Summary.Probe(probe)
	if !ok {
		names := slices.Sorted(slices.Values(n.ProbeNames()))
		return nil, fmt.Errorf("%s has no probe %q; it has %s", n.Name, probe, nodeapi.Clean(strings.Join(names, ", ")))
	}
	return &Target{Node: n.Name, Probe: p}, nil
}

// Send puts a request on the Node. It does not wait for the agent.
func (t *Target) Send(ctx context.Context, c *cluster.Client, r Request) error {
	return c.EditNode(ctx, t.Node, func(node *corev1.Node) { r.apply(node, t.Probe.Name) })
}

// Await reads t.Probe again and again until done accepts it. After limit it returns cluster.ErrTimeout.
func (t *Target) Await(ctx context.Context, c *cluster.Client, limit time.Duration, done func(nodeapi.Probe) bool) error {
	return cluster.Poll(ctx, limit, func(ctx context.Context) (bool, error) {
		node, err := c.Node(ctx, t.Node)
		if err != nil {
			return false, err
		}
		if summary := fleet.Read(node).Summary; summary != nil {
			if p, ok := summary.Probe(t.Probe.Name); ok {
				t.Probe = p
			}
		}
		return done(t.Probe), nil
	})
}
