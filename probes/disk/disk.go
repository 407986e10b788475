// Package disk judges the node's block storage other than NVMe drives: md arrays, multipath
// devices, SATA and SAS drives, and their controllers.
//
// A check reads the present state into a [layout], and asks of each filesystem that the node needs
// whether what lies under it still stands. Only that can fail the node. What is lost elsewhere
// warns, unless it is a pod's volume.
package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/nudge"
	"nodefit.io/nodefit/probes/internal/setting"
	"nodefit.io/nodefit/probes/internal/source"
	"nodefit.io/nodefit/probes/internal/storage"
)

// Config is the probe's settings.
type Config struct {
	// KubeletRoot is the kubelet's root folder, if not the distribution's usual one.
	KubeletRoot string `yaml:"kubeletRoot"`
	// Paths are further folders whose filesystems the node needs.
	Paths []string `yaml:"paths"`
	// HealthInterval is how often each drive is asked for its health. Zero means never.
	HealthInterval time.Duration `yaml:"healthInterval"`
	// Ignore holds patterns for the kernel's names of drives and arrays that must not warn, such as "md127".
	Ignore []string `yaml:"ignore"`
}

// SetDefaults fills in the settings that apply without a config file.
func (c *Config) SetDefaults() { c.HealthInterval = 10 * time.Minute }

// Validate checks settings that were read from the config.
func (c *Config) Validate() error {
	if c.HealthInterval < 0 {
		return probes.Invalid("healthInterval", "must not be negative")
	}
	return cmp.Or(setting.OptionalPath("kubeletRoot", c.KubeletRoot), setting.Paths("paths", c.Paths...), setting.Patterns("ignore", c.Ignore))
}

// tablePatience is how long a check waits for the mount table.
const tablePatience = 6 * time.Second

type probe struct {
	woken  nudge.Nudge
	host   *host.Host
	config Config
	table  *storage.Reader
	drives driveReader
	health healthReader
	log    logState
	// places belongs to ReadLog.
	places places
}

// New returns the probe.
func New(env probes.Env, cfg Config) probes.Probe {
	return &probe{host: env.Host, config: cfg, health: healthReader{}, table: storage.NewReader(env.Host, cfg.KubeletRoot, cfg.Paths)}
}

func (p *probe) Watch(ctx context.Context, wake func()) {
	go p.host.WatchDevices(ctx, wake, "scsi_disk")
	p.woken.Watch(ctx, wake)
}

func (p *probe) Check(ctx context.Context, req probes.Request) (probes.Result, error) {
	var res probes.Result
	l, err := readLayout(p.host, &p.drives)
	if source.Broken(err) != nil {
		return res, err
	}
	res.ListParts(probes.PartDrive, ownParts(l.drives)...)
	logged := p.log.current(&res, req, l.drives)
	j := judgement{probe: p, res: &res, req: req, layout: l, logged: logged}
	table, tableErr := p.table.Get(ctx, storage.IdleMaxAge, tablePatience)
	j.gather(ctx, table)
	if j.anyFault() {
		// A pod may have mounted the device since the table was read.
		table, tableErr = p.table.Get(ctx, storage.FaultMaxAge, tablePatience)
	}
	j.judge(table)
	res.Absent = len(res.Readings)+len(res.Findings) == 0
	if source.Broken(tableErr) != nil {
		j.errs = append(j.errs, fmt.Errorf("without the mount table, it is not known which devices the node needs: %w", tableErr))
	}
	return res, errors.Join(j.errs...)
}
