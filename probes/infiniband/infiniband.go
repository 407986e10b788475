// Package infiniband judges the node's RDMA adapters: InfiniBand, RoCE and
// whatever else the kernel lists with them.
package infiniband

import (
	"context"
	"errors"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// Config holds the probe's settings.
type Config struct {
	Expect expectation `yaml:"expect"`
	// BootGrace is how long after boot the ports may take to become active.
	BootGrace time.Duration `yaml:"bootGrace"`
	// Flaps is how often a port must lose its link to be flapping.
	Flaps probes.Rate `yaml:"flaps"`
	// Errors is how many damaged symbols, or packets, a port must receive to be suspect.
	Errors probes.Rate `yaml:"errors"`
	// Recoveries is how often a link must retrain, or overrun an error limit, to be suspect.
	Recoveries probes.Rate `yaml:"recoveries"`
}

// An expectation says what the node was built with.
type expectation struct {
	ActivePorts int `yaml:"activePorts"`
}

// SetDefaults fills in the settings that apply without a config file.
func (c *Config) SetDefaults() {
	c.BootGrace = 3 * time.Minute
	c.Flaps = probes.Rate{Count: 3, Window: time.Hour}
	c.Errors = probes.Rate{Count: 120, Window: time.Hour}
	c.Recoveries = probes.Rate{Count: 5, Window: time.Hour}
}

// Validate checks settings that were read from a file.
func (c *Config) Validate() error {
	if c.Expect.ActivePorts < 0 {
		return probes.Invalid("expect.activePorts", "must not be negative")
	}
	if c.BootGrace < 0 {
		return probes.Invalid("bootGrace", "must not be negative")
	}
	return nil
}

// portsTrained is set once every port that should be active has been.
var portsTrained = probes.Memory[bool]{Key: "trained", Lifetime: probes.ThisBoot}

type probe struct {
	host     *host.Host
	config   Config
	class    class
	failures failures
}

// New returns the infiniband probe.
func New(env probes.Env, config Config) probes.Probe {
	return &probe{host: env.Host, config: config}
}

func (p *probe) Check(_ context.Context, req probes.Request) (probes.Result, error) {
	j := judgement{config: p.config, booting: p.host.Uptime() < p.config.BootGrace}
	if req.LogErr == nil { // or a later failure may be unread
		j.Repairs = p.failures.repairs()
	}
	adapters, err := p.class.read(p.host)
	if err != nil {
		return j.Result, err
	}
	j.ports = followPorts(portHistories.Recall(req), adapters)
	portHistories.Store(&j.Result, j.ports)
	trained := portsTrained.Recall(req)
	j.training = j.booting && !trained
	j.node(adapters, req.Known)
	portsTrained.Store(&j.Result, trained || len(adapters) > 0 && len(j.doubts) == 0)
	return j.Result, errors.Join(j.doubts...)
}

// Watch sees adapters come and go. A port's change of state raises no uevent.
func (p *probe) Watch(ctx context.Context, wake func()) {
	p.host.WatchDevices(ctx, wake, "infiniband")
}
