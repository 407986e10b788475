package maintain

import (
	"cmp"
	"errors"
	"fmt"

	"nodefit.io/nodefit/internal/maintenance"
)

// nodeError words a step's failure, and adds what the user can do next.
func nodeError(node string, err error) error {
	if e, ok := errors.AsType[*maintenance.DrainTimeoutError](err); ok {
		return fmt.Errorf("%s: %w, waiting for %s. The node stays cordoned: run this again to carry on, "+
			`or "kubectl nodefit release %[1]s" to call it off, with --force if the node is faulty`, node, err, cmp.Or(describeWaits(e.Waits), "the evictions"))
	}
	if e, ok := errors.AsType[*maintenance.RefusedError](err); ok {
		h := describeHazard(e.Hazard, 0) // no hazard that refuses mentions the timeout
		return fmt.Errorf("%s: %s %s", node, h.Subject, h.Message)
	}
	if e, ok := errors.AsType[*maintenance.ReleaseTimeoutError](err); ok {
		return fmt.Errorf(`%s: not released: after %s, still waiting for %s. See "kubectl nodefit explain %[1]s"; `+
			`"kubectl nodefit release --force" skips the checks`, node, e.Timeout, describeWaits(e.Waits))
	}
	if e, ok := errors.AsType[*maintenance.StillFailingError](err); ok {
		return fmt.Errorf(`%s: not released, as it still fails %s. See "kubectl nodefit explain %[1]s"`, node, describeFailure(e.Probes, e.Problems))
	}
	if errors.Is(err, maintenance.ErrNoAgent) {
		return fmt.Errorf("%s: not released: %w. Install nodefit, or release it with --force", node, err)
	}
	return fmt.Errorf("%s: %w", node, err)
}
