package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/advice"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/agentrequest"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
)

// A requester sends the requests of "ack" and "silence" to an agent, and prints the answer.
type requester struct {
	client *cluster.Client
	out    *screen.Screen
	target *agentrequest.Target
	// timeout is how long the agent has to confirm. If it is 0, nothing is waited for.
	timeout time.Duration
}

// probeCommand gives a command the arguments NODE PROBE, and the flag --timeout.
func (p *plugin) probeCommand(cmd *cobra.Command, run func(context.Context, requester) error) *cobra.Command {
	var timeout time.Duration
	answerTimeoutFlag(cmd, &timeout)
	cmd.Args = exactArgs("node", "probe")
	cmd.ValidArgsFunction = p.completeEach(nodeNames, probeNames)
	cmd.RunE = p.withCluster(func(ctx context.Context, c *cluster.Client, args []string) error {
		node, err := lookup.Node(ctx, c, args[0])
		if err != nil {
			return err
		}
		target, err := agentrequest.Find(fleet.Read(node), args[1])
		if noReport, ok := errors.AsType[*agentrequest.NoReportError](err); ok {
			return fmt.Errorf("%w. %s", err, advice.ForAgent(noReport.Problem))
		} else if err != nil {
			return err
		}
		return run(ctx, requester{client: c, out: p.out, target: target, timeout: max(0, timeout)})
	})
	return cmd
}

// send sends a request, and prints outcome once the agent has confirmed it.
func (r requester) send(ctx context.Context, request agentrequest.Request, outcome string) error {
	t := r.target
	if err := t.Send(ctx, r.client, request); err != nil {
		return err
	}
	if r.timeout == 0 {
		r.out.Line("%s: the order for %s is on the Node; the agent was not waited for", t.Node, t.Probe.Name)
		return nil
	}
	err := t.Await(ctx, r.client, r.timeout, request.ConfirmedBy)
	switch timedOut := errors.Is(err, cluster.ErrTimeout); {
	case timedOut && t.Unusable != nil:
		return fmt.Errorf(`the agent on %s has not confirmed the order in %s, and may be unable to: %s. The order stays on the Node; see "kubectl nodefit explain %[1]s"`,
			t.Node, r.timeout, t.Unusable.Message)
	case timedOut:
		return fmt.Errorf(`the agent on %s has not answered in %s. The order stays on the Node for when it is back; see "kubectl nodefit explain %[1]s"`, t.Node, r.timeout)
	case err != nil:
		return err
	}
	r.out.Line("%s: %s %s", t.Node, t.Probe.Name, outcome)
	return nil
}
