package pods

import (
	"cmp"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/cri"
	"nodefit.io/nodefit/probes/internal/setting"
)

// minWorkloads is the fewest stuck workloads that can say anything about the node.
const minWorkloads = 2

// Config holds the probe's settings. A path that is left empty is found by distribution, or in
// the kubelet's config.
type Config struct {
	// StuckAfter is how long a pod must wait for a sandbox to be stuck.
	StuckAfter time.Duration `yaml:"stuckAfter"`
	// Workloads is how many unrelated workloads must have a stuck pod for the node to fail.
	Workloads int `yaml:"workloads"`
	// KubeletRoot is the kubelet's root folder.
	KubeletRoot string `yaml:"kubeletRoot"`
	// RuntimeSocket is the container runtime's CRI socket.
	RuntimeSocket string `yaml:"runtimeSocket"`
	// PodLogsDir and CgroupRoot are the kubelet's settings of the same names.
	PodLogsDir string `yaml:"podLogsDir"`
	CgroupRoot string `yaml:"cgroupRoot"`
}

// SetDefaults fills in the defaults.
func (c *Config) SetDefaults() {
	c.StuckAfter = 2 * time.Minute
	c.Workloads = 3
}

// Validate checks the settings.
func (c *Config) Validate() error {
	if c.StuckAfter <= 0 {
		return probes.Invalid("stuckAfter", "must be longer than 0s")
	}
	if c.Workloads < minWorkloads {
		return probes.Invalid("workloads", "must be at least %d, so that one bad pod cannot fail the node", minWorkloads)
	}
	if err := cri.ValidateSocket(c.RuntimeSocket); err != nil {
		return probes.Invalid("runtimeSocket", "%v", err)
	}
	return cmp.Or(
		setting.OptionalPath("kubeletRoot", c.KubeletRoot),
		setting.OptionalPath("podLogsDir", c.PodLogsDir),
		setting.OptionalPath("cgroupRoot", c.CgroupRoot),
	)
}
