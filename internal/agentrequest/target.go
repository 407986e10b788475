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
	// Probe is as the agent last reported it, or as its condition shows if that report is stale.
	Probe nodeapi.Probe
	// Unusable is set while the state annotation is stale, missing or unreadable.
	Unusable *fleet.AgentProblem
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
		return nil, &NoReportError{Node: n.Name, Problem: n.AnnotationProblem(time.Now())}
	}
	t := &Target{Node: n.Name, Probe: nodeapi.Probe{Name: probe}}
	if !t.update(n) {
		return nil, NoSuchProbe(n, probe)
	}
	return t, nil
}

// NoSuchProbe is the error for a probe that a node does not have. It lists those that the node has.
func NoSuchProbe(n fleet.Node, probe string) error {
	names := slices.Sorted(slices.Values(n.ProbeNames()))
	return fmt.Errorf("%s has no probe %q; it has %s", n.Name, probe, nodeapi.Clean(strings.Join(names, ", ")))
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
		return t.update(fleet.Read(node)) && done(t.Probe), nil
	})
}

// update reads the probe again, and reports whether the Node tells anything of it.
func (t *Target) update(n fleet.Node) bool {
	t.Unusable = n.AnnotationProblem(time.Now())
	p, ok := n.Verdicts(t.Unusable).Probe(t.Probe.Name)
	if ok {
		t.Probe = p
	}
	return ok
}
