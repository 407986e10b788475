package maintenance

import "time"

// Options say how a node is taken out of service. A detached wave stores them, so their JSON may only gain keys.
type Options struct {
	// Reason says why. It also identifies a wave: the same reason resumes it.
	Reason string `json:"reason"`
	// HasCommand is set if a Command does the work, and each node is released after it.
	// Otherwise a person does the work and the release.
	HasCommand bool `json:"hasCommand,omitempty"`

	// Force allows evicting pods that no controller will replace.
	Force bool `json:"force,omitempty"`
	// DeleteEmptyDirData allows evicting pods that have an emptyDir.
	DeleteEmptyDirData bool `json:"deleteEmptyDirData,omitempty"`
	// EvictionRequest tries EvictionRequests before the Eviction API.
	EvictionRequest bool `json:"evictionRequest,omitempty"`
	// RequireRoom keeps a node in service until its pods have room elsewhere.
	RequireRoom bool `json:"requireRoom,omitempty"`
	// WaitForJobs is how long a node's Jobs may run on before anything is evicted.
	WaitForJobs time.Duration `json:"waitForJobs,omitempty"`
	// Timeout limits the evictions of one node. It begins after WaitForJobs.
	Timeout time.Duration `json:"timeout"`
}

// ReleaseOptions say what a node must do before it is released. They are stored like Options.
type ReleaseOptions struct {
	// Timeout is how long the node has to come up and pass.
	Timeout time.Duration `json:"timeout"`
	// Patience is how long a probe may fail before the node is refused.
	Patience time.Duration `json:"patience"`
	// ChangePatience is how long the node may be worse than its baseline before it is refused.
	ChangePatience time.Duration `json:"changePatience"`
	// Expect names the changes that the work is meant to make: see baseline.Change.
	Expect []string `json:"expect,omitempty"`
	// AwaitReboot waits for a boot after the one in the node's record.
	AwaitReboot bool `json:"awaitReboot,omitempty"`
	// RequireTests runs the acceptance tests even if nothing else calls for them.
	RequireTests bool `json:"requireTests,omitempty"`
	// Soak is how long the node is watched once it is back in service.
	Soak time.Duration `json:"soak,omitempty"`
	// Force skips the checks.
	Force bool `json:"force,omitempty"`

	// afterOwnWork is set by a Pass. A release by hand proves nothing about the work.
	afterOwnWork bool
}
