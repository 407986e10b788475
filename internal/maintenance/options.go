package maintenance

import (
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
)

// Options say how the nodes of a wave are taken out of service.
type Options struct {
	// Reason says why. It also identifies the wave: the same reason resumes it.
	Reason         string
	MaxUnavailable nodeapi.Limit
	// HasCommand is set if a Command does the work, and each node is released after it.
	// Otherwise a person does the work and the release.
	HasCommand bool
	// Again repeats the Command on nodes that were last maintained for the same reason.
	Again bool

	// Force allows evicting pods that no controller will replace.
	Force bool
	// DeleteEmptyDirData allows evicting pods that have an emptyDir.
	DeleteEmptyDirData bool
	// EvictionRequest tries EvictionRequests before the Eviction API.
	EvictionRequest bool
	// WaitForJobs is how long a node's Jobs may run on before anything is evicted.
	WaitForJobs time.Duration
	// Timeout limits the evictions of one node. It begins after WaitForJobs.
	Timeout time.Duration
}

// ReleaseOptions say what a node must do before it is released.
type ReleaseOptions struct {
	// Timeout is how long the node has to come up and pass.
	Timeout time.Duration
	// Patience is how long a probe may fail before the node is refused.
	Patience time.Duration
	// AwaitReboot waits for a boot after the one in the node's record.
	AwaitReboot bool
	// Force skips the checks.
	Force bool
}
