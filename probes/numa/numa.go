// Package numa judges how the node's CPUs and memory are laid out.
package numa

import (
	"context"
	"errors"
	"io/fs"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/kubelet"
)

// Config holds the probe's settings.
type Config struct {
	Expect expectation `yaml:"expect"`
	// ImbalancePercent is how much less memory than the largest a node must have to warn.
	ImbalancePercent int `yaml:"imbalancePercent"`
}

// An expectation says what the node was built with. Zero expects nothing.
type expectation struct {
	// Nodes counts the NUMA nodes that have CPUs.
	Nodes int `yaml:"nodes"`
	// CPUs counts the online hardware threads.
	CPUs int `yaml:"cpus"`
}

// SetDefaults fills in the settings that apply without a config file.
func (c *Config) SetDefaults() { c.ImbalancePercent = 25 }

// Validate checks settings that were read from a file.
func (c *Config) Validate() error {
	switch {
	case c.Expect.Nodes < 0:
		return probes.Invalid("expect.nodes", "must not be negative")
	case c.Expect.CPUs < 0:
		return probes.Invalid("expect.cpus", "must not be negative")
	case c.ImbalancePercent < 5 || c.ImbalancePercent > 99:
		return probes.Invalid("imbalancePercent", "must be from 5 to 99")
	}
	return nil
}

type probe struct {
	host   *host.Host
	config Config
}

// New returns the numa probe.
func New(env probes.Env, config Config) probes.Probe {
	return &probe{host: env.Host, config: config}
}

func (p *probe) Check(context.Context, probes.Request) (probes.Result, error) {
	l := readLayout(p.host)
	if p.host.Replayed() && errors.Is(l.cpus.Err, fs.ErrNotExist) && l.withoutNUMA() && p.config.Expect == (expectation{}) {
		return probes.Result{Absent: true}, nil
	}
	result, judgeErr := judge(l, p.config)

	distribution, _ := kubelet.Find(p.host, "")
	switch settings, found, err := distribution.Settings(p.host); {
	case err != nil:
		result.Unread("kubelet configuration", err)
	case found:
		result.Declare("numa.topology-policy", topologyPolicy(settings))
		result.Add(judgePolicy(l, settings)...)
	}
	return result, judgeErr
}

func (p *probe) Watch(ctx context.Context, wake func()) {
	p.host.WatchDevices(ctx, wake, "cpu", "memory", "node")
}
