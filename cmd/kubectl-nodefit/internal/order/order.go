// Package order gives an agent an order about a probe, by annotating its Node,
// and waits for the agent to say that it has obeyed.
package order

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/advice"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// checkTime is how long a probe is given to show what an acknowledgement has cleared.
const checkTime = 5 * time.Second

// A Target is one probe on one node.
type Target struct {
	client *cluster.Client
	out    *screen.Screen
	node   string
	// probe is as last read.
	probe nodeapi.Probe
	// timeout is how long the agent has to answer. With none, it is not waited for.
	timeout time.Duration
}

// Find refuses a probe that the node does not run, as an order to that would do nothing.
func Find(ctx context.Context, c *cluster.Client, out *screen.Screen, name, probe string, timeout time.Duration) (*Target, error) {
	node, err := lookup.Node(ctx, c, name)
	if err != nil {
		return nil, err
	}
	n := fleet.Read(node)
	if n.Summary == nil {
		agentProblem := new(fleet.Agents).Problem(n, time.Now())
		return nil, fmt.Errorf("%s: %s. %s", n.Name, agentProblem.Message, advice.ForAgent(agentProblem))
	}
	p, ok := n.Summary.Probe(probe)
	if !ok {
		names := slices.Sorted(slices.Values(n.ProbeNames()))
		return nil, fmt.Errorf("%s has no probe %q; it has %s", n.Name, probe, nodeapi.Clean(strings.Join(names, ", ")))
	}
	return &Target{client: c, out: out, node: n.Name, probe: p, timeout: timeout}, nil
}

// Ack clears what is latched or held, and says what still stands.
func (t *Target) Ack(ctx context.Context) error {
	value := t.client.RequestID(ctx)
	if err := t.client.Annotate(ctx, t.node, nodeapi.AckPrefix+t.probe.Name, value); err != nil {
		return err
	}
	if err := t.confirm(ctx, "acknowledged", func() bool { return t.probe.Ack == value }); err != nil || t.timeout == 0 {
		return err
	}
	err := t.await(ctx, min(checkTime, t.timeout), func() bool { return t.probe.Status == nodeapi.OK || t.probe.Status == nodeapi.Absent })
	if errors.Is(err, cluster.ErrTimeout) {
		t.out.Line(`%s: %s is still %s. A cause that is still there counts again; see "kubectl nodefit explain %[1]s".`, t.node, t.probe.Name, t.probe.Status)
		return nil
	} else if err != nil {
		return err
	}
	t.out.Line("%s: %s is %s", t.node, t.probe.Name, t.probe.Status)
	return nil
}

// Silence stops the probe for a time.
func (t *Target) Silence(ctx context.Context, length time.Duration, reason string) error {
	value := nodeapi.Clean(nodeapi.Silence{Until: time.Now().Add(length), Reason: reason}.String())
	silence, err := nodeapi.ParseSilence(value) // as the agent will read it
	if err != nil {
		return err
	}
	if err := t.client.Annotate(ctx, t.node, nodeapi.SilencePrefix+t.probe.Name, value); err != nil {
		return err
	}
	return t.confirm(ctx, "silenced until "+screen.Moment(silence.Until), func() bool {
		return t.probe.Silence != nil && t.probe.Silence.Until.Equal(silence.Until)
	})
}

// Lift ends a silence early.
func (t *Target) Lift(ctx context.Context) error {
	err := t.client.EditNode(ctx, t.node, func(n *corev1.Node) { delete(n.Annotations, nodeapi.SilencePrefix+t.probe.Name) })
	if err != nil {
		return err
	}
	return t.confirm(ctx, "is not silenced", func() bool { return t.probe.Silence == nil })
}

func (t *Target) confirm(ctx context.Context, outcome string, obeyed func() bool) error {
	if t.timeout == 0 {
		t.out.Line("%s: the order for %s is on the Node; the agent was not waited for", t.node, t.probe.Name)
		return nil
	}
	err := t.await(ctx, t.timeout, obeyed)
	if errors.Is(err, cluster.ErrTimeout) {
		return fmt.Errorf(`the agent on %s has not answered in %s. The order stays on the Node for when it is back; see "kubectl nodefit explain %[1]s"`, t.node, t.timeout)
	} else if err != nil {
		return err
	}
	t.out.Line("%s: %s %s", t.node, t.probe.Name, outcome)
	return nil
}

func (t *Target) await(ctx context.Context, limit time.Duration, done func() bool) error {
	return cluster.Poll(ctx, limit, func(ctx context.Context) (bool, error) {
		node, err := t.client.Node(ctx, t.node)
		if err != nil {
			return false, err
		}
		if summary := fleet.Read(node).Summary; summary != nil {
			if p, ok := summary.Probe(t.probe.Name); ok {
				t.probe = p
			}
		}
		return done(), nil
	})
}
