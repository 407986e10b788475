// Package bond judges the node's bonded network interfaces.
package bond

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// Config holds the probe's settings.
type Config struct {
	Expect expectation `yaml:"expect"`
	// BootGrace is how long after boot a link may take to come up.
	BootGrace time.Duration `yaml:"bootGrace"`
	// Flaps is how often a member must lose its link to be flapping.
	Flaps probes.Rate `yaml:"flaps"`
	// CRCErrors is how many damaged frames a member must receive to be suspect.
	CRCErrors probes.Rate `yaml:"crcErrors"`
}

// An expectation says what the node was built with.
type expectation struct {
	// Members is the number of members, by bond.
	Members map[string]int `yaml:"members"`
}

// SetDefaults fills in the settings that apply without a config file.
func (c *Config) SetDefaults() {
	c.BootGrace = 2 * time.Minute
	c.Flaps = probes.Rate{Count: 3, Window: 10 * time.Minute}
	c.CRCErrors = probes.Rate{Count: 100, Window: 10 * time.Minute}
}

// Validate checks settings that were read from a file.
func (c *Config) Validate() error {
	if c.BootGrace < 0 {
		return probes.Invalid("bootGrace", "must not be negative")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Expect.Members)) {
		if name == "" || strings.ContainsAny(name, "/: \t\n") {
			return probes.Invalid("expect.members", "%q is not an interface name", name)
		}
		if c.Expect.Members[name] < 1 {
			return probes.Invalid("expect.members."+name, "must be at least 1")
		}
	}
	return nil
}

type probe struct {
	host   *host.Host
	config Config
}

// New returns the bond probe.
func New(env probes.Env, config Config) probes.Probe {
	return &probe{host: env.Host, config: config}
}

func (p *probe) Check(_ context.Context, req probes.Request) (probes.Result, error) {
	var sysfs reader
	bonds, err := sysfs.readBonds(p.host)
	if err != nil {
		return probes.Result{}, err
	}
	r := resultBuilder{config: p.config, booting: p.host.Uptime() < p.config.BootGrace}
	r.judgeBonds(bonds, req.Known)
	return r.Result, cmp.Or(errors.Join(r.errs...), sysfs.broken)
}

// Watch wakes the probe twice for each event. When LACP loses a partner, the kernel announces an
// intermediate state and never the final one, so a later check must read it.
func (p *probe) Watch(ctx context.Context, wake func()) {
	twice, stop := wakeTwice(wake)
	defer stop()
	p.host.WatchLinks(ctx, twice, "bond")
}

// lacpSettleTime is how long LACP takes to reach its final state after an event.
const lacpSettleTime = 5 * time.Second

// wakeTwice returns a function that calls wake now, and again when lacpSettleTime has passed with
// no further call.
func wakeTwice(wake func()) (twice, stop func()) {
	settled := time.AfterFunc(lacpSettleTime, wake)
	settled.Stop()
	return func() { wake(); settled.Reset(lacpSettleTime) }, func() { settled.Stop() }
}
