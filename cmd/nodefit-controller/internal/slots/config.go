package slots

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Config is the section "slots" of the config file.
type Config struct {
	Enabled bool `yaml:"enabled"`
	// UnreachableAfter is how long a node must be unreachable before it loses its Leases.
	UnreachableAfter time.Duration `yaml:"unreachableAfter"`
}

// SetDefaults gives the time after which the agents take a slot over themselves.
func (c *Config) SetDefaults() { c.Enabled, c.UnreachableAfter = true, 30*time.Minute }

// Validate refuses a zero, which might be meant as "never".
func (c *Config) Validate() error {
	if c.UnreachableAfter < time.Second {
		return probes.Invalid("unreachableAfter", "must be 1s or more")
	}
	return nil
}
