package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"nodefit.io/nodefit/cmd/nodefit-controller/internal/accept"
	"nodefit.io/nodefit/cmd/nodefit-controller/internal/deadagents"
	"nodefit.io/nodefit/cmd/nodefit-controller/internal/repair"
	"nodefit.io/nodefit/cmd/nodefit-controller/internal/slots"
	"nodefit.io/nodefit/cmd/nodefit-controller/internal/waves"
	"nodefit.io/nodefit/internal/bounded"
	"nodefit.io/nodefit/internal/yamlconf"
	"nodefit.io/nodefit/probes"
)

// maxConfigSize is also the most that a ConfigMap holds.
const maxConfigSize = 1 << 20

// Config is the config file. Each section's SetDefaults method runs before the
// file is read, and its Validate method afterwards, if the file has that section.
type Config struct {
	Leader     LeaderConfig      `yaml:"leader"`
	DeadAgents deadagents.Config `yaml:"deadAgents"`
	Slots      slots.Config      `yaml:"slots"`
	Waves      waves.Config      `yaml:"waves"`
	Repair     repair.Config     `yaml:"repair"`
	Acceptance accept.Config     `yaml:"acceptance"`
}

// LeaderConfig is the section on leader election.
type LeaderConfig struct {
	// LeaseDuration is how long the other replicas wait for a leader that has died.
	LeaseDuration time.Duration `yaml:"leaseDuration"`
}

// SetDefaults gives the value that Kubernetes' own controllers have.
func (c *LeaderConfig) SetDefaults() { c.LeaseDuration = 15 * time.Second }

// Validate asks for whole seconds, since a Lease can hold nothing finer.
func (c *LeaderConfig) Validate() error {
	if d := c.LeaseDuration; d < 2*time.Second || d > 10*time.Minute || d%time.Second != 0 {
		return probes.Invalid("leaseDuration", "must be whole seconds, from 2s to 10m")
	}
	return nil
}

// loadConfig reads a config file. An empty path gives the defaults.
func loadConfig(path string) (Config, error) {
	config := yamlconf.Defaults[Config]()
	if path == "" {
		return config, nil
	}
	data, err := bounded.ReadFile(path, maxConfigSize)
	if err != nil {
		return Config{}, err
	}
	if len(data) > maxConfigSize {
		return Config{}, fmt.Errorf("%s is larger than 1 MiB, the most that a config may be", path)
	}
	tree, err := yamlconf.Parse(data)
	if err == nil {
		err = yamlconf.Decode(tree, &config)
	}
	if err == nil {
		err = errors.Join(config.Repair.ReadFiles(filepath.Dir(path)), config.Acceptance.ReadFiles(filepath.Dir(path)))
	}
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}
