// Package accept runs "kubectl nodefit accept": it asks for a node's acceptance tests, and waits for their result.
package accept

import (
	"context"
	"errors"
	"fmt"
	"time"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/advice"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/apierr"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/words"
)

// Options are the command's flags.
type Options struct {
	Force, DryRun bool
	Timeout       time.Duration
}

// A Report is the command's answer.
type Report struct {
	Node   string `json:"node"`
	DryRun bool   `json:"dryRun,omitempty"`
	// Status is unknown unless the tests have passed or failed.
	Status nodeapi.Status    `json:"status"`
	Result acceptance.Result `json:"result,omitzero"`
}

// Run tells of its progress as it goes. It returns no report if the tests were refused.
func Run(ctx context.Context, c *cluster.Client, name string, o Options, progress *screen.Screen) (*Report, error) {
	node, err := lookup.Node(ctx, c, name)
	if err != nil {
		return nil, err
	}
	if err := checkTestable(ctx, c, fleet.Read(node), o); err != nil {
		return nil, fmt.Errorf("%s: %w", node.Name, err)
	}
	report := &Report{Node: node.Name, DryRun: o.DryRun, Status: nodeapi.Unknown}
	if o.DryRun {
		return report, nil
	}
	request := acceptance.Request(c.RequestID(ctx), o.Force)
	if err := c.Annotate(ctx, node.Name, nodeapi.AcceptAnnotation, request); err != nil {
		return nil, err
	}
	if o.Timeout <= 0 {
		return report, nil
	}
	switch err := report.await(ctx, c, request, o.Timeout, progress); {
	case errors.Is(err, cluster.ErrTimeout):
		return report, fmt.Errorf(`%s: there is no result after %s, and the tests are still due. See "kubectl nodefit explain %[1]s"`, node.Name, o.Timeout)
	case err != nil:
		return report, fmt.Errorf("%s: %w", node.Name, err)
	case report.Status == nodeapi.Fail:
		return report, fmt.Errorf("%s has failed its tests", node.Name)
	case report.Result.Exempt:
		return report, fmt.Errorf("%s has not been tested", node.Name)
	case report.Status == nodeapi.Unknown:
		return report, fmt.Errorf(`%s could not be tested. Its gate waits until its timeout, or for "kubectl nodefit ack %[1]s acceptance"`, node.Name)
	}
	return report, nil
}

func checkTestable(ctx context.Context, c *cluster.Client, n fleet.Node, o Options) error {
	agents, err := fleet.ListAgents(ctx, c, n.Name)
	if err != nil {
		return err
	}
	if problem := agents.Problem(n, time.Now()); problem != nil {
		return fmt.Errorf("%s. %s", problem.Message, advice.ForAgent(problem))
	}
	if _, on := n.Acceptance(); !on {
		return errors.New(`it has no acceptance gate. Set "acceptance: {enabled: true}" in the configs of its agent and of the controller`)
	}
	if o.Force {
		return nil
	}
	pods, err := fleet.PodsAtWork(ctx, c, n)
	if err == nil && len(pods) > 0 {
		err = fmt.Errorf(`the tests would disturb %s. Drain it with "kubectl nodefit maintain", or add --force`, words.Names(pods, false))
	}
	return err
}

// await also waits for the agent to have acted on the result, so that the gate agrees with what is printed.
func (r *Report) await(ctx context.Context, c *cluster.Client, request string, limit time.Duration, progress *screen.Screen) error {
	var told string
	return cluster.Poll(ctx, limit, func(ctx context.Context) (done bool, err error) {
		node, err := c.Node(ctx, r.Node)
		if apierr.IsTransient(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		n := fleet.Read(node)
		a, _ := n.Acceptance()
		record := n.Tests()
		switch {
		case node.Annotations[nodeapi.AcceptAnnotation] != request:
			return false, errors.New("someone else has asked for the tests meanwhile, so they have started again")
		case a.Request != request:
			return false, nil
		case record.Result.For == a.Demand.ID:
			r.Result, r.Status = record.Result, record.Result.Status()
			return !a.Due || !r.Result.IsConclusive(), nil
		case !a.Due:
			return false, errors.New("someone has accepted the node without its tests")
		}
		if due, found := n.TestsDue(); found && due.Message != told {
			told = due.Message
			progress.Line("%s: %s", r.Node, told)
		}
		return false, nil
	})
}
