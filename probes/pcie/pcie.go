// Package pcie judges the PCI Express fabric: the errors that its devices
// report, and the width of the links to GPUs, NICs and NVMe drives.
package pcie

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lookup"
	"nodefit.io/nodefit/probes/internal/pci"
)

// snapshotMaxAge is how often all devices are read if no log record or uevent shows a change.
const snapshotMaxAge = 15 * time.Minute

// Config is the probe's settings.
type Config struct {
	// CorrectedErrors is how often one device must report corrected errors to warn.
	CorrectedErrors probes.Rate `yaml:"correctedErrors"`
	// NarrowLinks are the addresses of devices whose slots have fewer lanes by design.
	NarrowLinks []string `yaml:"narrowLinks"`
}

// SetDefaults fills in the default settings.
func (c *Config) SetDefaults() { c.CorrectedErrors = probes.Rate{Count: 100, Window: time.Hour} }

// Validate checks settings that were read from the config.
func (c *Config) Validate() error {
	for _, address := range c.NarrowLinks {
		if !pci.IsAddress(address) {
			return probes.Invalid("narrowLinks", "%q is not a PCI address such as 0000:3b:00.0", address)
		}
	}
	return nil
}

type probe struct {
	host *host.Host
	cfg  Config
	bus  pci.Bus
	log  logReader
	// stale is set by an error in the log and by a uevent.
	stale atomic.Bool
	last  snapshot
	slots lookup.Identity[[]probes.Installed]
}

// A snapshot is one reading of every device. A server has hundreds, so it is reused between checks.
// That is safe because the kernel logs the start of every burst of errors, and such a record marks
// the snapshot as stale.
type snapshot struct {
	at       time.Duration
	devices  []pci.Device
	counters []counter
	links    []link
	// early says that it was taken soon after a record. The counters may go on rising with no
	// further one, since newer kernels log only ten errors of a burst.
	early bool
	// err is the first error other than a missing file.
	err error
}

// New returns the probe.
func New(env probes.Env, cfg Config) probes.Probe { return &probe{host: env.Host, cfg: cfg} }

func (p *probe) Watch(ctx context.Context, wake func()) {
	p.host.WatchDevices(ctx, func() {
		p.stale.Store(true)
		wake()
	}, "pci")
}

func (p *probe) ReadLog(rec host.Record) []probes.Finding {
	report, ok := p.log.read(rec.Text)
	if !ok {
		return nil
	}
	p.stale.Store(true)
	return []probes.Finding{report.finding(p.cfg)}
}

func (p *probe) Check(ctx context.Context, req probes.Request) (probes.Result, error) {
	var res probes.Result
	devices, err := p.bus.Devices(p.host)
	if err != nil {
		return res, err
	}
	if len(devices) == 0 {
		return probes.Result{Absent: true}, nil
	}
	p.listSlots(ctx, &res, devices)
	now := p.host.Uptime()
	// Without the log, or on a replayed host, nothing says when a counter has changed.
	alwaysRead := req.LogErr != nil || p.host.Replayed()
	stale := p.stale.Swap(false)
	if stale || alwaysRead || p.last.early || p.last.err != nil || now-p.last.at > snapshotMaxAge || !slices.Equal(devices, p.last.devices) {
		links, linksErr := findLinks(p.host, devices)
		counters, countersErr := readCounters(p.host, devices)
		p.last = snapshot{at: now, devices: devices, counters: counters, links: links, early: stale, err: cmp.Or(countersErr, linksErr)}
	}
	res.Counters = slices.Grow(res.Counters, len(p.last.counters))
	attributed := p.log.attributed.highest(attributedBefore.Recall(req))
	attributedBefore.Store(&res, attributed)
	for _, c := range p.last.counters {
		c.judge(&res, p.cfg, now, attributed)
	}
	err = p.last.err
	for _, l := range p.last.links {
		err = cmp.Or(err, l.check(&res, p.host, p.cfg))
	}
	if err != nil || len(p.last.counters) > 0 || len(p.last.links) > 0 || req.LogErr == nil {
		return res, err
	}
	if errors.Is(req.LogErr, host.ErrNotRecorded) {
		res.Absent = true
		return res, nil
	}
	return res, fmt.Errorf("no device has AER counters or a link width, and the kernel log cannot be read: %w", req.LogErr)
}
