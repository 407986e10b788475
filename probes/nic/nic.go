// Package nic judges the physical Ethernet ports that the node uses: their links, speeds
// and error counts from sysfs and ethtool, and their drivers' faults from the kernel log.
//
// The bond probe judges the links of a bond's members, and the kernel probe transmit timeouts.
package nic

import (
	"context"
	"errors"
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lookup"
	"nodefit.io/nodefit/probes/internal/netdev"
	"nodefit.io/nodefit/probes/internal/nudge"
	"nodefit.io/nodefit/probes/internal/setting"
	"nodefit.io/nodefit/probes/internal/source"
)

// Config is the probe's settings.
type Config struct {
	// BootGrace is how long after boot links may still come and go.
	BootGrace time.Duration `yaml:"bootGrace"`
	// Flaps is how often a port must lose its link to be flapping.
	Flaps probes.Rate `yaml:"flaps"`
	// CRCErrors and FECErrors are how many damaged frames and uncorrectable blocks make a port suspect.
	CRCErrors probes.Rate `yaml:"crcErrors"`
	FECErrors probes.Rate `yaml:"fecErrors"`
	// MixedSpeeds says that ports of one model are meant to run at different speeds.
	MixedSpeeds bool `yaml:"mixedSpeeds"`
	// Ignore holds patterns for interfaces to treat as unused, such as "eno*".
	Ignore []string `yaml:"ignore"`
}

// SetDefaults fills in the settings that apply without a config file.
func (c *Config) SetDefaults() {
	c.BootGrace = 2 * time.Minute
	c.Flaps = probes.Rate{Count: 3, Window: 10 * time.Minute}
	c.CRCErrors = probes.Rate{Count: 100, Window: 10 * time.Minute}
	c.FECErrors = c.CRCErrors
}

// Validate checks settings that were read from the config.
func (c *Config) Validate() error {
	if c.BootGrace < 0 {
		return probes.Invalid("bootGrace", "must not be negative")
	}
	return setting.Patterns("ignore", c.Ignore)
}

// usedPorts were in use at the last check. A port that loses its link often loses its
// addresses and routes too, and would then look unused.
var usedPorts = probes.Memory[[]string]{Key: "usedPorts", Lifetime: probes.ThisBoot}

type probe struct {
	nudge.Nudge
	host   *host.Host
	config Config
	fec    fecReader
	log    logState
	parts  lookup.Identity[[]probes.Installed]
	// roles belongs to ReadLog.
	roles netdev.Roles
}

// New returns the probe.
func New(env probes.Env, cfg Config) probes.Probe {
	return &probe{host: env.Host, config: cfg, roles: netdev.Roles{Host: env.Host}}
}

func (p *probe) Check(ctx context.Context, req probes.Request) (probes.Result, error) {
	var res probes.Result
	links, err := netdev.Physical(p.host)
	if err != nil {
		res.Absent = source.Broken(err) == nil
		res.Repairs = p.log.repairs(p.host)
		return res, source.Broken(err)
	}
	var ports []port
	var names []string
	var errs []error
	usedBefore := usedPorts.Recall(req)
	for _, link := range links {
		if setting.Matches(p.config.Ignore, link.Name) {
			continue
		}
		wasUsed := slices.Contains(usedBefore, link.Name)
		port, used, err := p.readPort(link, wasUsed)
		if err = source.Broken(err); used && err == nil {
			ports = append(ports, port)
		}
		if used && err == nil || wasUsed && err != nil {
			names = append(names, link.Name)
		}
		errs = append(errs, err)
	}
	usedPorts.Store(&res, names)
	p.log.setUsed(names)
	res.Repairs = p.log.repairs(p.host)

	err = errors.Join(errs...)
	res.Absent = err == nil && len(ports) == 0
	p.judge(&res, req, ports, err == nil)
	p.listParts(ctx, &res, links, names)
	return res, err
}
