// Package limits judges the kernel's tables and limits that all of a node's work shares.
//
// Each is a [table]. A check reads how full it is, and takes from its counter or from
// the log whether it is refusing entries. A limit of one pod or service is not a table.
package limits

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/nudge"
	"nodefit.io/nodefit/probes/internal/source"
)

// Config is the probe's settings.
type Config struct {
	// WarnPercent is how full a table must be to warn.
	WarnPercent int `yaml:"warnPercent"`
	// DyingCgroups is how many of them warn.
	DyingCgroups int `yaml:"dyingCgroups"`
}

// SetDefaults fills in the settings that apply without a config file.
func (c *Config) SetDefaults() { c.WarnPercent, c.DyingCgroups = 90, 10000 }

// Validate checks settings that were read from the config.
func (c *Config) Validate() error {
	if c.WarnPercent < 1 || c.WarnPercent > 100 {
		return probes.Invalid("warnPercent", "must be from 1 to 100")
	}
	if c.DyingCgroups < 1 {
		return probes.Invalid("dyingCgroups", "must be at least 1")
	}
	return nil
}

type probe struct {
	nudge.Nudge
	host    *host.Host
	config  Config
	cgroups cgroupTables
	inotify inotifyTables
	// refusals holds each table's count at the last check.
	refusals map[string]uint64

	mu  sync.Mutex // guards log
	log refusalLog
}

// New returns the probe.
func New(env probes.Env, cfg Config) probes.Probe {
	return &probe{host: env.Host, config: cfg, refusals: map[string]uint64{}}
}

func (p *probe) ReadLog(rec host.Record) []probes.Finding {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.log.note(rec) {
		p.Wake()
	}
	return nil
}

func (p *probe) Check(ctx context.Context, _ probes.Request) (probes.Result, error) {
	now := p.host.Uptime()
	p.mu.Lock()
	complaints := p.log.recent(now)
	p.mu.Unlock()

	var res probes.Result
	errs := []error{p.judgeDyingCgroups(&res)}
	for _, t := range slices.Concat(kernelTables(p.host), p.cgroups.tables(p.host, complaints), p.inotify.tables(ctx, p.host, p.config.WarnPercent)) {
		u, err := t.read()
		if source.Broken(err) != nil {
			errs = append(errs, fmt.Errorf("cannot read how full %s is: %w", t.name, err))
		}
		s := sighting{table: t, usage: u, readable: err == nil, complaint: complaints[t.name]}
		if s.readable {
			s.counted = p.compare(t.name, u)
			measure(&res, t.name, u)
		}
		if finding, found := s.judge(now, p.config.WarnPercent); found {
			res.Add(finding)
		}
	}
	err := errors.Join(errs...)
	res.Absent = err == nil && len(res.Readings)+len(res.Findings) == 0
	return res, err
}

// compare says what a table's count of refusals shows, and keeps it for the next check.
func (p *probe) compare(name string, u usage) count {
	if !u.countsRefusals {
		return notCounted
	}
	before, seen := p.refusals[name]
	p.refusals[name] = u.refusals
	switch {
	case seen && u.refusals > before:
		return rose
	case !seen && u.refusals > 0:
		return roseSinceBoot
	}
	return steady
}

func measure(res *probes.Result, name string, u usage) {
	if u.limit > 0 {
		res.Measure(usedMetric, float64(u.used), name)
		res.Measure(maxMetric, float64(u.limit), name)
	}
	if u.countsRefusals {
		res.Measure(refusalsMetric, float64(u.refusals), name)
	}
}
