package request

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/advice"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/internal/agentrequest"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// ForNode prepares a request to the node that the user has named. It changes nothing.
func ForNode(ctx context.Context, c *cluster.Client, name string, options Options) (*Batch, error) {
	node, err := lookup.Node(ctx, c, name)
	if err != nil {
		return nil, err
	}
	target, err := agentrequest.Find(fleet.Read(node), options.Probe)
	if err != nil {
		return nil, withAdvice(err)
	}
	b := newBatch(c, options)
	b.addResult(target.Node)
	b.targets = append(b.targets, target)
	// Polling one Node is cheaper than watching them all, and needs no right to watch.
	b.await = func(ctx context.Context, targets []*agentrequest.Target, limit time.Duration, done func(nodeapi.Probe) bool) agentrequest.Failures {
		failures := agentrequest.Failures{}
		for _, t := range targets {
			if err := t.Await(ctx, c, limit, done); err != nil {
				failures[t.Node] = err
			}
		}
		return failures
	}
	return b, nil
}

// ForSelector prepares a request to the nodes that match a label query. It changes nothing.
// It fails if there is no such node, or if all of them lack the probe.
func ForSelector(ctx context.Context, c *cluster.Client, selector string, options Options) (*Batch, error) {
	b := newBatch(c, options)
	var skipped []error
	resourceVersion, err := c.EachNode(ctx, selector, func(node *corev1.Node) {
		n, result := fleet.Read(node), b.addResult(node.Name)
		target, err := agentrequest.Find(n, options.Probe)
		switch _, noReport := errors.AsType[*agentrequest.NoReportError](err); {
		case noReport: // it may well have the probe
			result.Fail(Failed, withAdvice(err))
		case err != nil:
			result.Set(Skipped, "it has no probe %q", options.Probe)
			skipped = append(skipped, err)
		case target.Probe.Status == nodeapi.Absent && options.Action != LiftSilence:
			result.Set(Skipped, "it has nothing for the probe %q to check", options.Probe)
			skipped = append(skipped, agentrequest.NoSuchProbe(n, options.Probe))
		default:
			b.targets = append(b.targets, target)
		}
	})
	switch {
	case err != nil:
		return nil, err
	case len(b.Report.Nodes) == 0:
		return nil, advice.NoMatch(selector)
	case len(skipped) == len(b.Report.Nodes):
		return nil, fmt.Errorf("no node that matches %q has that probe: %w", selector, skipped[0])
	}
	b.await = agentrequest.NewWatcher(c, b.targets, resourceVersion).Await
	return b, nil
}

// withAdvice adds how to get a report, if err is that the node has none.
func withAdvice(err error) error {
	if noReport, ok := errors.AsType[*agentrequest.NoReportError](err); ok {
		return fmt.Errorf("%w. %s", err, advice.ForAgent(noReport.Problem))
	}
	return err
}
