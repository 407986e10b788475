// Package infiniband judges the node's RDMA adapters: InfiniBand, RoCE and
// whatever else the kernel lists with them.
package infiniband

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lookup"
	"nodefit.io/nodefit/probes/internal/pci"
)

// Config holds the probe's settings.
type Config struct {
	Expect expectation `yaml:"expect"`
	// BootGrace is how long after boot the ports may take to become active. They get as long
	// again when most of them come back together.
	BootGrace time.Duration `yaml:"bootGrace"`
	// Flaps is how often a port must lose its link to be flapping.
	Flaps probes.Rate `yaml:"flaps"`
	// Errors is how many damaged symbols, or packets, a port must receive to be suspect.
	Errors probes.Rate `yaml:"errors"`
	// Recoveries is how often a link must retrain, or overrun an error limit, to be suspect.
	Recoveries probes.Rate `yaml:"recoveries"`
	// EFAErrors is how many dropped packets, timeouts or silent peers an EFA must count to be suspect.
	EFAErrors probes.Rate `yaml:"efaErrors"`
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
	c.EFAErrors = probes.Rate{Count: 600, Window: 10 * time.Minute}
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

// portsTrained is set once all the ports that should be active have come up in this boot.
var portsTrained = probes.Memory[bool]{Key: "trained", Lifetime: probes.ThisBoot}

type probe struct {
	host   *host.Host
	config Config
	reader adapterReader
	efa    efaReader
	// recoveries is for mlx4 and mlx5.
	recoveries, efaRecoveries recoveryTracker
	parts                     lookup.Identity[[]probes.Installed]
	// seen holds the ids of the adapters in the latest check's inventory.
	seen atomic.Pointer[[]string]
	// lookups belongs to ReadLog.
	lookups lookup.Set[bool]
}

// New returns the infiniband probe.
func New(env probes.Env, config Config) probes.Probe {
	return &probe{host: env.Host, config: config}
}

func (p *probe) Check(ctx context.Context, req probes.Request) (probes.Result, error) {
	uptime := p.host.Uptime()
	r := resultBuilder{config: p.config, uptime: uptime, booting: uptime < p.config.BootGrace}
	// Without the log, an adapter may have failed again since it recovered.
	if req.LogErr == nil {
		r.Repairs = append(p.recoveries.repairs(adapterFailed), p.efaRecoveries.repairs(efaFailed)...)
	}
	adapters, err := p.reader.read(p.host)
	if err != nil {
		return r.Result, err
	}
	trained := portsTrained.Recall(req)
	r.ports = updatePortHistories(portHistories.Recall(req), adapters, uptime, trained)
	portHistories.Store(&r.Result, r.ports)
	r.training = r.booting && !trained
	r.offBus = offBus(p.host, req.Known[adaptersKind], adapters)
	r.judgeAdapters(adapters, req)
	counts := p.efa.read(p.host, adapters, p.config.EFAErrors.Window)
	for _, a := range adapters {
		if a.efa {
			r.judgeEFA(a, counts[a.id], p.efaRecoveries.hasFailed(a.id) || p.efaRecoveries.hasFailed(a.name))
		}
	}
	p.listParts(ctx, &r.Result, adapters)
	p.seen.Store(new(r.Inventory[adaptersKind]))
	portsTrained.Store(&r.Result, trained || len(adapters) > 0 && len(r.errs) == 0)
	return r.Result, errors.Join(append(r.errs, r.countersErr)...)
}

func (p *probe) listParts(ctx context.Context, res *probes.Result, adapters []adapter) {
	key := ""
	for _, a := range adapters {
		key += a.name + a.id + a.firmware
	}
	parts, ok := p.parts.Get(ctx, p.host, key, func() (parts []probes.Installed) {
		slots := sync.OnceValue(func() pci.Slots { return pci.ReadSlots(p.host) })
		for _, a := range adapters {
			parts = append(parts, slots().NIC(a.id, a.firmware, a.name))
		}
		return parts
	})
	if ok {
		res.ListParts(probes.PartNIC, parts...)
	}
}

// Watch sees adapters come and go. A port's change of state raises no uevent.
func (p *probe) Watch(ctx context.Context, wake func()) {
	p.host.WatchDevices(ctx, wake, "infiniband")
}
