// Package filesystem judges whether the filesystems that the node needs take writes, answer in
// time, and have room.
//
// It reads the mount table and ZFS's state, and then tries each filesystem in a child process.
// The kernel log counts only where that cannot be done. Pods' volumes are never looked at.
package filesystem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/mounts"
	"nodefit.io/nodefit/probes/internal/nudge"
	"nodefit.io/nodefit/probes/internal/setting"
	"nodefit.io/nodefit/probes/internal/storage"
)

// Config is the probe's settings.
type Config struct {
	// KubeletRoot is the kubelet's root folder, if not the distribution's usual one.
	KubeletRoot string `yaml:"kubeletRoot"`
	// Paths are further folders of the host's whose filesystems the node needs.
	Paths []string `yaml:"paths"`
	// WritePaths are folders, as the agent sees them, in which it may write a file that it removes at once.
	WritePaths []string `yaml:"writePaths"`
	// AnswerWithin is how long a filesystem may take.
	AnswerWithin time.Duration `yaml:"answerWithin"`
	// WarnPercent is how much of the space or the inodes must be used to warn.
	WarnPercent int `yaml:"warnPercent"`
}

// SetDefaults fills in the settings that apply without a config file.
func (c *Config) SetDefaults() { c.AnswerWithin, c.WarnPercent = 30*time.Second, 95 }

// Validate checks settings that were read from the config.
func (c *Config) Validate() error {
	if c.AnswerWithin < time.Second {
		return probes.Invalid("answerWithin", "must be at least 1s")
	}
	if c.WarnPercent < 1 || c.WarnPercent > 100 {
		return probes.Invalid("warnPercent", "must be from 1 to 100")
	}
	return cmp.Or(
		setting.OptionalPath("kubeletRoot", c.KubeletRoot),
		setting.Paths("paths", c.Paths...),
		setting.Paths("writePaths", c.WritePaths...),
	)
}

const (
	// tableMaxAge is how long a new mount over a needed folder may go unnoticed. A change to a known one is seen at once.
	tableMaxAge   = 10 * time.Minute
	tablePatience = 6 * time.Second
)

// alsoWritten are folders that the kubelet and the runtime write to, outside their root folders.
var alsoWritten = []string{"/var/log/pods", "/run"}

type probe struct {
	nudge.Nudge
	host    *host.Host
	config  Config
	table   *storage.Reader
	folders writeFolders
	trier   trier
	log     troubleLog
}

// New returns the probe.
func New(env probes.Env, cfg Config) probes.Probe {
	return &probe{
		host: env.Host, config: cfg,
		table:   storage.NewReader(env.Host, cfg.KubeletRoot, slices.Concat(alsoWritten, cfg.Paths)),
		folders: writeFolders{stateDir: env.StateDir, named: cfg.WritePaths},
		trier:   trier{host: env.Host, limit: cfg.AnswerWithin},
	}
}

func (p *probe) ReadLog(rec host.Record) []probes.Finding {
	if p.log.note(rec) {
		p.Wake()
	}
	return nil
}

func (p *probe) Check(ctx context.Context, _ probes.Request) (probes.Result, error) {
	var res probes.Result
	table, tableErr := p.readTable(ctx)
	if errors.Is(tableErr, fs.ErrNotExist) && p.host.Replayed() {
		return probes.Result{Absent: true}, nil
	}
	trouble := p.log.current(p.host.Uptime())
	folders, foldersErr := p.folders.find(ctx, p.host)
	targets := neededTargets(table, len(p.config.Paths))
	targets = withWriteFolders(&res, targets, folders)
	targets = withTroubledMounts(targets, table, trouble)

	errs := []error{foldersErr}
	var untold []target
	for _, t := range targets {
		told, err := judgeState(&res, p.host, t, trouble)
		if errs = append(errs, err); !told {
			untold = append(untold, t)
		}
	}
	for i, tried := range p.trier.tryAll(ctx, untold) {
		errs = append(errs, p.judgeTrial(&res, untold[i], tried, trouble))
	}
	for _, t := range targets {
		if t.needed() {
			res.MeasureBool(usableMetric, !slices.ContainsFunc(res.Findings, t.isFailedBy), t.Point)
		}
	}
	if tableErr != nil {
		errs = append(errs, fmt.Errorf("cannot read the mount table: %w", tableErr))
	}
	return res, errors.Join(errs...)
}

func (p *probe) readTable(ctx context.Context) (*storage.Table, error) {
	table, err := p.table.Get(ctx, tableMaxAge, tablePatience)
	if err != nil {
		return table, err
	}
	var known []mounts.Mount
	for _, f := range table.Folders {
		if f.Mount != (mounts.Mount{}) {
			known = append(known, f.Mount)
		}
	}
	if same, err := mounts.StillMounted(p.host, known); same || err != nil {
		return table, err
	}
	return p.table.Get(ctx, 0, tablePatience)
}
