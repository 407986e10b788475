package maintenance

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/baseline"
	"nodefit.io/nodefit/internal/fleet"
)

var (
	// ErrReleased, ErrTaken and ErrDeleted mean that the node is no longer this run's. See IsLost.
	ErrReleased = errors.New("someone has released the node meanwhile")
	ErrTaken    = errors.New("another run has taken the node meanwhile")
	ErrDeleted  = errors.New("the Node has been deleted, and its maintenance with it")

	// ErrUncordoned stops a drain, or work that has not started, because pods may come back.
	ErrUncordoned = errors.New("someone has uncordoned the node meanwhile")
	// ErrNoAgent means that Release cannot check the node.
	ErrNoAgent = errors.New("no agent has reported on this node, so nothing can check it")
	// ErrCannotTest means that ReleaseOptions.RequireTests cannot be met.
	ErrCannotTest = errors.New("its tests are required, and its acceptance gate is switched off or silenced")
	// ErrRebooted ends a soak.
	ErrRebooted = errors.New("it has rebooted since it was put back in service")
)

// IsLost reports whether an error means that the node is no longer this run's to work on.
func IsLost(err error) bool {
	return errors.Is(err, ErrReleased) || errors.Is(err, ErrTaken) || errors.Is(err, ErrDeleted)
}

// FailureOf returns the event that tells of an error.
func FailureOf(node string, err error) Event {
	event := Event{Node: node, Kind: Failed, Error: err.Error()}
	if regression, ok := errors.AsType[*RegressionError](err); ok {
		event.Changes = regression.Changes
	}
	return event
}

// An OtherMaintenanceError means that a node of a wave is in maintenance for a different reason.
type OtherMaintenanceError struct{ Node, Reason string }

func (e *OtherMaintenanceError) Error() string {
	return fmt.Sprintf("%s is already in maintenance for %q", e.Node, e.Reason)
}

// An OwnedError means that a node belongs to another run, which is still at work.
type OwnedError struct {
	Node   string
	Record fleet.Maintenance
}

func (e *OwnedError) Error() string {
	switch m := e.Record; m.Owner.Kind {
	case fleet.ByRepair:
		return fmt.Sprintf("the controller is at work on %s, for %q", e.Node, m.Reason)
	case fleet.ByWave:
		return fmt.Sprintf("%s belongs to the detached wave %q", e.Node, m.Reason)
	default:
		return fmt.Sprintf("%s belongs to a command of %s that is still running, for %q", e.Node, cmp.Or(m.By, "someone"), m.Reason)
	}
}

// A RefusedError means that Drain has found a pod that the options do not allow it to evict.
type RefusedError struct{ Hazard Hazard }

func (e *RefusedError) Error() string {
	return fmt.Sprintf("pod %s may not be evicted: %s", e.Hazard.Pod, e.Hazard.Kind)
}

// A DrainTimeoutError means that pods are still on the node after Options.Timeout.
type DrainTimeoutError struct {
	Timeout time.Duration
	// Waits is empty if it is not known what holds the pods up.
	Waits []Wait
}

func (e *DrainTimeoutError) Error() string {
	return fmt.Sprintf("not drained after %s, waiting for %s", e.Timeout, cmp.Or(DescribeWaits(e.Waits), "the evictions"))
}

// A ReleaseTimeoutError means that the node has not passed within ReleaseOptions.Timeout.
type ReleaseTimeoutError struct {
	Timeout time.Duration
	Waits   []Wait
}

func (e *ReleaseTimeoutError) Error() string {
	return fmt.Sprintf("not released: after %s, still waiting for %s", e.Timeout, DescribeWaits(e.Waits))
}

// timeoutError prefers to name a regression, which more time is unlikely to mend.
func timeoutError(timeout time.Duration, waits []Wait) error {
	if i := slices.IndexFunc(waits, func(w Wait) bool { return w.For == ForBaseline }); i >= 0 {
		return &RegressionError{Changes: waits[i].Changes}
	}
	if slices.ContainsFunc(waits, func(w Wait) bool { return w.For == ForTests }) {
		return &UntestedError{Why: fmt.Sprintf("after %s, still waiting for %s", timeout, DescribeWaits(waits))}
	}
	return &ReleaseTimeoutError{Timeout: timeout, Waits: waits}
}

// An UntestedError means that the node's acceptance tests have neither passed nor failed. It is no sign of a fault.
type UntestedError struct{ Why string }

func (e *UntestedError) Error() string { return "not released, as it has not been tested: " + e.Why }

// A StillFailingError means that probes have failed for longer than ReleaseOptions.Patience.
type StillFailingError struct {
	Probes   []string
	Problems []fleet.Problem
	// InService is set if it was found in a soak.
	InService bool
}

func (e *StillFailingError) Error() string {
	if e.InService {
		return "since it was put back in service, it fails " + describeFailure(e.Probes, e.Problems)
	}
	return "not released, as it still fails " + describeFailure(e.Probes, e.Problems)
}

// A RegressionError means that the node has been worse than its baseline for longer than ReleaseOptions.ChangePatience.
type RegressionError struct{ Changes []baseline.Change }

func (e *RegressionError) Error() string {
	return "it is worse than before the work: " + baseline.Describe(e.Changes)
}
