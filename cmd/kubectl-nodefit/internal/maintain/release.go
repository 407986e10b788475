package maintain

import (
	"context"
	"errors"
	"time"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/wave"
)

// A Release is one run of "release".
type Release struct {
	maintenance.ReleaseOptions
	lookup.Selection
	// TakeOver releases a node that another run is at work on.
	TakeOver bool
	DryRun   bool
}

// Execute puts nodes back in service, one after another. One that is refused does not stop the rest.
func (r Release) Execute(ctx context.Context, c *cluster.Client, out Printer) error {
	var nodes []string
	err := r.EachNode(ctx, c, func(n fleet.Node) {
		// A recheck makes every gate pending for a moment, which a selector must not do to a whole pool.
		if _, inProgress := fleet.MaintenanceOf(n.Node); inProgress || len(r.Names) > 0 {
			nodes = append(nodes, n.Name)
		}
	})
	if err != nil {
		return err
	}
	if len(nodes) == 0 {
		out.Progress(say(Finished, "None of these nodes is in maintenance."))
	}
	owners := maintenance.NewOwners(c)
	var errs []error
	for _, node := range nodes {
		if err := r.releaseNode(ctx, c, out, owners, node); err != nil {
			out.Print(Event{Event: maintenance.FailureOf(node, err), DryRun: r.DryRun})
			errs = append(errs, Advise(err))
		}
	}
	if !r.DryRun {
		owners.RemoveDead(ctx)
	}
	return errors.Join(errs...)
}

func (r Release) releaseNode(ctx context.Context, c *cluster.Client, out Printer, owners maintenance.Owners, name string) error {
	node, err := c.Node(ctx, name)
	if err != nil {
		return err
	}
	n := fleet.Read(node)
	target := maintenance.NewTarget(n, nil)
	if r.mustAskOwner(target.Record) {
		if err := owners.Check(ctx, target); err != nil {
			return err
		}
	}
	if r.DryRun {
		err = r.forecast(ctx, c, out, n)
	} else {
		err = r.release(ctx, maintenance.NewWorker(c, name, target.Record.Owner, out.Progress), target.Record)
	}
	if err != nil {
		return &wave.NodeError{Node: name, Err: err}
	}
	return nil
}

// mustAskOwner is false where no work can be cut short: the run has stopped at the node, or has not come to it.
// Only a node that is named is called off, though. A selector must not empty someone else's wave.
func (r Release) mustAskOwner(m fleet.Maintenance) bool {
	calledOffByName := m.Phase == fleet.Planned && len(r.Names) > 0
	return !r.TakeOver && !r.Force && m.Failure == "" && !calledOffByName
}

func (r Release) release(ctx context.Context, w *maintenance.Worker, m fleet.Maintenance) error {
	if (r.TakeOver || r.Force) && m.InProgress() {
		if err := w.Disown(ctx); err != nil {
			return err
		}
	}
	return UntilDone(ctx, func() (bool, error) { return w.Release(ctx, r.ReleaseOptions) })
}

func (r Release) forecast(ctx context.Context, c *cluster.Client, out Printer, n fleet.Node) error {
	agents, err := fleet.ListAgents(ctx, c, n.Name)
	if err != nil {
		return err
	}
	event, err := maintenance.ForecastRelease(n, agents, r.ReleaseOptions, time.Now())
	if err == nil {
		out.Print(Event{Event: event, DryRun: true})
	}
	return err
}
