// Package cpu judges whether the processors run at their speed: throttling by heat
// or power, sensor alarms, CPUs that have gone, and the clocksource.
//
// All its findings only warn, since a slow node still does its work.
package cpu

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/cpus"
	"nodefit.io/nodefit/probes/internal/source"
)

// Config is the probe's settings.
type Config struct {
	// Throttling is how long a package must be throttled, in all, within ThrottlingWindow.
	Throttling       time.Duration `yaml:"throttling"`
	ThrottlingWindow time.Duration `yaml:"throttlingWindow"`
	// IgnoreSensors are patterns for sensors whose alarms mean nothing, such as "nct6776/in*".
	IgnoreSensors []string `yaml:"ignoreSensors"`
}

// SetDefaults fills in the settings that apply without a config file.
func (c *Config) SetDefaults() {
	c.Throttling, c.ThrottlingWindow = time.Minute, 10*time.Minute
}

// Validate checks settings that were read from the config.
func (c *Config) Validate() error {
	if c.Throttling < time.Second {
		return probes.Invalid("throttling", "must be at least 1s")
	}
	if c.ThrottlingWindow < c.Throttling {
		return probes.Invalid("throttlingWindow", "must be at least as long as throttling, which is %s", c.Throttling)
	}
	for _, pattern := range c.IgnoreSensors {
		if _, err := path.Match(pattern, ""); err != nil || strings.Count(pattern, "/") != 1 {
			return probes.Invalid("ignoreSensors", "%q is not a pattern for chip/sensor, such as nct6776/in*", pattern)
		}
	}
	return nil
}

type probe struct {
	host     *host.Host
	config   Config
	packages packages
	sensors  sensors

	mu    sync.Mutex // guards the rest, which the log feeds
	heat  heatLog
	clock clockLog
}

// New returns the probe.
func New(env probes.Env, cfg Config) probes.Probe {
	return &probe{host: env.Host, config: cfg}
}

func (p *probe) ReadLog(rec host.Record) []probes.Finding {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heat.note(rec)
	p.clock.note(rec.Text)
	return nil
}

func (p *probe) Check(ctx context.Context, req probes.Request) (probes.Result, error) {
	var res probes.Result
	p.mu.Lock()
	hot, clock := p.heat.sustained(p.host.Uptime()), p.clock
	p.mu.Unlock()
	if hot {
		res.Add(tooHot())
	}
	state := cpus.Read(p.host)
	err := errors.Join(
		p.judgeCount(&res, req, state),
		p.countThrottling(&res, state.Online),
		judgeSpeed(&res, p.host, state.Online),
		judgeClocksource(&res, p.host, clock),
		p.sensors.judge(ctx, &res, req, p.host, p.config.IgnoreSensors),
	)
	res.Absent = err == nil && len(res.Readings)+len(res.Findings) == 0
	return res, err
}

// mostCPUs is the most CPUs that the machine has had.
var mostCPUs = probes.Memory[int]{Key: "mostCPUs", Lifetime: probes.UntilAcknowledged}

func (p *probe) judgeCount(res *probes.Result, req probes.Request, state cpus.State) error {
	if state.Err != nil {
		return source.Broken(state.Err)
	}
	res.Measure(onlineMetric, float64(len(state.Online)))
	if state.PresentErr != nil {
		return source.Broken(state.PresentErr)
	}
	present := len(state.Online) + len(state.Offline)
	most := max(present, mostCPUs.Recall(req))
	if present < most && isVirtual(p.host) {
		most = present // it was resized
	}
	mostCPUs.Store(res, most)
	if present < most {
		res.Add(cpusLost.On("cpus", "the machine has %d CPUs, and had %d before", present, most))
	} else if loss := state.Loss(); loss != "" {
		res.Add(cpusLost.On("cpus", "%s; this is the numa probe's CPUOffline", loss))
	}
	return nil
}

// isVirtual reports whether the CPUs say that they run under a hypervisor.
func isVirtual(h *host.Host) (virtual bool) {
	_ = h.Scan("/proc/cpuinfo", func(line string) bool {
		virtual = strings.HasPrefix(line, "flags") && strings.Contains(line, " hypervisor")
		return !virtual && line != "" // the first CPU is enough
	})
	return virtual
}

func cpuFile(cpu int, name string) string { return fmt.Sprintf("%s/cpu%d/%s", cpus.Dir, cpu, name) }
