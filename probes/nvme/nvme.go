// Package nvme judges the node's own NVMe drives by their SMART pages, their
// controllers' state and the kernel log.
package nvme

import (
	"cmp"
	"context"
	"slices"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lookup"
	"nodefit.io/nodefit/probes/internal/source"
)

// Config is the probe's settings.
type Config struct {
	Expect expectation `yaml:"expect"`
	// WarnWearPercent is the share of rated endurance at which a drive warns.
	WarnWearPercent int `yaml:"warnWearPercent"`
	// MediaErrors is how fast media errors must grow to warn.
	MediaErrors probes.Rate `yaml:"mediaErrors"`
	// VolumeModels are the starts of further model names that are cloud volumes.
	VolumeModels []string `yaml:"volumeModels"`
}

// An expectation is what the node is built with.
type expectation struct {
	// Count is the least number of local drives.
	Count int `yaml:"count"`
}

// SetDefaults fills in the default settings.
func (c *Config) SetDefaults() {
	c.WarnWearPercent = 100
	c.MediaErrors = probes.Rate{Count: 1, Window: mediaErrors.Quiet}
}

// Validate checks settings that were read from the config.
func (c *Config) Validate() error {
	switch {
	case c.Expect.Count < 0:
		return probes.Invalid("expect.count", "must not be negative")
	case c.WarnWearPercent < 1 || c.WarnWearPercent > 255:
		return probes.Invalid("warnWearPercent", "must be from 1 to 255")
	case slices.Contains(c.VolumeModels, ""):
		return probes.Invalid("volumeModels", "an empty name would match every drive")
	}
	return nil
}

type probe struct {
	host   *host.Host
	cfg    Config
	lister controllerLister
	poller poller
	log    logReader
	// bays holds the location of each PCI address.
	bays lookup.Identity[map[string]string]
}

// New returns the probe.
func New(env probes.Env, cfg Config) probes.Probe {
	h := env.Host
	return &probe{
		host:   h,
		cfg:    cfg,
		lister: controllerLister{host: h, volumeModels: cfg.VolumeModels},
		poller: poller{read: func(name string) (smart, error) { return readSMART(h, name) }},
		log:    logReader{host: h, volumeModels: cfg.VolumeModels, volumes: map[string]bool{}, restarted: map[string]bool{}, starts: newStartLog()},
	}
}

func (p *probe) Watch(ctx context.Context, wake func()) {
	p.host.WatchDevices(ctx, func() {
		p.lister.changed.Store(true)
		wake()
	}, "nvme")
}

func (p *probe) ReadLog(rec host.Record) []probes.Finding { return p.log.read(rec.Text) }

func (p *probe) Check(ctx context.Context, req probes.Request) (probes.Result, error) {
	var res probes.Result
	all, err := p.lister.controllers()
	if err != nil {
		return res, err
	}
	repairs := p.log.reconcile(all)
	// Without the log, a controller may have failed again since it recovered.
	if req.LogErr == nil {
		res.Repairs = repairs
	}
	var broken error
	for _, c := range all {
		broken = cmp.Or(broken, c.err, source.Broken(c.stateErr))
	}
	local := slices.DeleteFunc(all, func(c controller) bool { return !c.local() })
	health := p.poller.poll(ctx, local)
	before, troubled := troubledDrives.Recall(req), map[driveID]wear{}
	for i, c := range local {
		judgeController(&res, c)
		judgeHealth(&res, c, health[i], p.cfg)
		broken = cmp.Or(broken, health[i].broken())
		w := before[c.id()]
		if page := health[i].page; page != nil {
			w = page.wear()
		}
		if findings := w.findings(c, p.cfg.WarnWearPercent); len(findings) > 0 {
			res.Add(findings...)
			troubled[c.id()] = w
		}
	}
	troubledDrives.Store(&res, troubled)
	judgeInventory(&res, local, req.Known, p.cfg.Expect)
	p.listParts(ctx, &res, local)
	return res, broken
}

func judgeController(res *probes.Result, c controller) {
	switch {
	case c.stateErr != nil:
		res.Unread(c.name+" state", c.stateErr)
	case c.state == "dead":
		res.Add(controllerDead.On(c.name, "the kernel gave up on %s", c).About(c.part()))
	case !c.live():
		res.Add(controllerNotLive.On(c.name, "%s is not live: its state is %q", c, c.state).About(c.part()))
	}
	res.Measure(infoMetric, 1, c.name, c.model, c.serial, c.firmware)
	res.MeasureBool(liveMetric, c.live(), c.name)
}

func judgeHealth(res *probes.Result, c controller, h health, cfg Config) {
	switch {
	case h.waiting >= hungAfter:
		res.Add(driveHung.On(c.name, "%s does not answer a request for its SMART page", c).About(c.part()))
	case h.waiting > 0:
		res.Add(driveSlow.On(c.name, "%s is slow to answer a request for its SMART page", c).About(c.part()))
	case h.err != nil:
		res.Unread(c.name+" SMART", h.err)
	}
	if h.page == nil {
		return
	}
	res.Count(probes.Counter{
		Finding: mediaErrors.On(c.name, "%s has new media errors", c).About(c.part()).Over(cfg.MediaErrors),
		Key:     c.serial,
		Value:   h.page.mediaErrors,
	})
	h.page.measure(res, c.name)
}
