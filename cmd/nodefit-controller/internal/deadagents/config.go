package deadagents

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Config is the section "deadAgents" of the config file.
type Config struct {
	Enabled bool `yaml:"enabled"`
	// After is how long a node may be without a ready agent's pod.
	After time.Duration `yaml:"after"`
}

// SetDefaults leaves time for a rolling update to replace a pod.
func (c *Config) SetDefaults() { c.Enabled, c.After = true, 90*time.Second }

// Validate refuses a delay that no restart could meet.
func (c *Config) Validate() error {
	if c.After < time.Second {
		return probes.Invalid("after", "must be 1s or more")
	}
	return nil
}
