package maintain

import (
	"context"
	"errors"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
)

// Release puts nodes back in service, one after another. One that is refused does not stop the rest.
func Release(ctx context.Context, c *cluster.Client, out *screen.Screen, selection lookup.Selection, o maintenance.ReleaseOptions) error {
	var nodes []string
	err := selection.EachNode(ctx, c, func(n fleet.Node) {
		// A recheck makes every gate pending for a moment, which a selector must not do to a whole pool.
		if _, inProgress := fleet.MaintenanceOf(n.Node); inProgress || len(selection.Names) > 0 {
			nodes = append(nodes, n.Name)
		}
	})
	if err != nil {
		return err
	}
	if len(nodes) == 0 {
		out.Line("None of these nodes is in maintenance.")
	}
	var errs []error
	for _, node := range nodes {
		w := maintenance.NewWorker(c, node, printer{Screen: out}.event)
		if err := untilDone(ctx, func() (bool, error) { return w.Release(ctx, o) }); err != nil {
			errs = append(errs, nodeError(node, err))
		}
	}
	return errors.Join(errs...)
}
