package maintenance

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

var (
	// ErrReleased means that the node's maintenance ended while a step was working on it.
	ErrReleased = errors.New("someone has released the node meanwhile")
	// ErrNoAgent means that Release cannot check the node.
	ErrNoAgent = errors.New("no agent has reported on this node, so nothing can check it")
)

// An OtherMaintenanceError means that a node of a wave is in maintenance for a different reason.
type OtherMaintenanceError struct{ Node, Reason string }

func (e *OtherMaintenanceError) Error() string {
	return fmt.Sprintf("%s is already in maintenance for %q", e.Node, e.Reason)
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

func (e *DrainTimeoutError) Error() string { return fmt.Sprintf("not drained after %s", e.Timeout) }

// A ReleaseTimeoutError means that the node has not passed within ReleaseOptions.Timeout.
type ReleaseTimeoutError struct {
	Timeout time.Duration
	Waits   []Wait
}

func (e *ReleaseTimeoutError) Error() string { return fmt.Sprintf("not released after %s", e.Timeout) }

// A StillFailingError means that probes have failed for longer than ReleaseOptions.Patience.
type StillFailingError struct {
	Probes   []string
	Problems []fleet.Problem
}

func (e *StillFailingError) Error() string {
	return "not released, as it still fails " + nodeapi.Clean(strings.Join(e.Probes, ", "))
}
