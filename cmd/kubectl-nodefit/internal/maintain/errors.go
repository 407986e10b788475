package maintain

import (
	"errors"
	"fmt"
	"strings"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/wave"
)

// Advise adds to a failure what the user can do next.
func Advise(err error) error {
	if e, ok := errors.AsType[*wave.NodeError](err); ok {
		return adviseOnNode(e.Node, e.Err)
	}
	if e, ok := errors.AsType[*maintenance.OtherMaintenanceError](err); ok {
		return fmt.Errorf(`%w. Give that --reason to carry on with it, or "kubectl nodefit release %s" first. --take-over keeps it out of service, as yours`, err, e.Node)
	}
	if e, ok := errors.AsType[*maintenance.OwnedError](err); ok && e.Record.Owner.Kind == fleet.ByWave {
		return fmt.Errorf(`%w. See "kubectl nodefit waves", or take the node from it with --take-over`, err)
	} else if ok {
		return fmt.Errorf("%w. Let it finish, or take the node from it with --take-over", err)
	}
	return err
}

func adviseOnNode(node string, err error) error {
	if _, ok := errors.AsType[*maintenance.DrainTimeoutError](err); ok {
		return fmt.Errorf("%s: %w. The node stays cordoned: run this again to carry on, "+
			`or "kubectl nodefit release %[1]s" to call it off, with --force if the node is faulty`, node, err)
	}
	if e, ok := errors.AsType[*maintenance.RefusedError](err); ok {
		h := DescribeHazard(e.Hazard, 0) // no hazard that refuses mentions the timeout
		return fmt.Errorf("%s: %s %s", node, h.Subject, h.Message)
	}
	if _, ok := errors.AsType[*maintenance.ReleaseTimeoutError](err); ok {
		return fmt.Errorf(`%s: %w. See "kubectl nodefit explain %[1]s"; "kubectl nodefit release --force" skips the checks`, node, err)
	}
	if _, ok := errors.AsType[*maintenance.UntestedError](err); ok {
		return fmt.Errorf(`%s: %w. Run this again, or take the node untested with "kubectl nodefit ack %[1]s acceptance"`, node, err)
	}
	if _, ok := errors.AsType[*maintenance.StillFailingError](err); ok {
		return fmt.Errorf(`%s: %w. See "kubectl nodefit explain %[1]s"`, node, err)
	}
	if e, ok := errors.AsType[*maintenance.RegressionError](err); ok {
		var names []string
		for _, c := range e.Changes {
			names = append(names, c.Name)
		}
		return fmt.Errorf("%s: %w. If that is meant, add --expect-change %s", node, err, nodeapi.Clean(strings.Join(names, ",")))
	}
	if errors.Is(err, maintenance.ErrNoAgent) {
		return fmt.Errorf("%s: not released: %w. Install nodefit, or release it with --force", node, err)
	}
	return fmt.Errorf("%s: %w", node, err)
}
