// Package kernel judges the kernel by its log: lockups, oopses, memory
// exhaustion, stalled NICs, and errors on the disks and filesystems that the
// node needs.
package kernel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"sync"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/mounts"
	"nodefit.io/nodefit/probes/internal/setting"
)

// Config is the probe's settings.
type Config struct {
	// KubeletRoot is the kubelet's root folder, if not the distribution's usual one.
	KubeletRoot string `yaml:"kubeletRoot"`
	// Paths are further folders whose filesystems the node needs.
	Paths []string `yaml:"paths"`
}

// Validate checks settings that were read from the config.
func (c *Config) Validate() error {
	return cmp.Or(setting.OptionalPath("kubeletRoot", c.KubeletRoot), setting.Paths("paths", c.Paths...))
}

type probe struct {
	host *host.Host

	mu      sync.Mutex // guards the rest
	storage storage
	// confinedOOM says that the OOM kill being logged is within a workload's
	// own cpuset or memory policy.
	confinedOOM bool
	// remounted says of each needed filesystem whether it was newly mounted after its last failure.
	// Every mount counts, because the log may have dropped the failure before the agent started.
	remounted map[string]bool
	records   map[*probes.Reason]uint64
}

// New returns the probe.
func New(env probes.Env, cfg Config) probes.Probe {
	return &probe{
		host:      env.Host,
		storage:   storage{host: env.Host, locator: mounts.Locator{Host: env.Host, KubeletRoot: cfg.KubeletRoot, Paths: cfg.Paths}},
		remounted: map[string]bool{},
		records:   map[*probes.Reason]uint64{},
	}
}

func (p *probe) Check(_ context.Context, req probes.Request) (probes.Result, error) {
	if errors.Is(req.LogErr, host.ErrNotRecorded) {
		return probes.Result{Absent: true}, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()

	var res probes.Result
	p.storage.refresh(idleMaxAge)
	if err := p.storage.err; err != nil && (!p.host.Replayed() || !errors.Is(err, fs.ErrNotExist)) {
		res.Unread("mount table", err)
	}
	for _, f := range p.storage.needed {
		p.countErrors(&res, f)
	}
	if req.LogErr != nil {
		return res, fmt.Errorf("cannot read the kernel log: %w", req.LogErr)
	}
	for device, remounted := range p.remounted {
		if remounted {
			res.Repairs = append(res.Repairs, probes.Repair{Reason: filesystemFailed, Subject: device})
		}
	}
	for _, reason := range Reasons {
		res.Measure(recordsMetric, float64(p.records[reason]), reason.Name)
	}
	return res, nil
}

// countErrors reads ext4's own count, which sees errors whose records were
// lost. Only fsck resets the count, so only its growth matters.
func (p *probe) countErrors(res *probes.Result, f filesystem) {
	if f.kind != "ext4" {
		return
	}
	device := f.devices[0]
	if n, err := p.host.Uint(path.Join("/sys/fs/ext4", device, "errors_count")); err == nil {
		res.Count(probes.Counter{Finding: f.errorFinding(), Value: n})
		res.Measure(filesystemErrorsMetric, float64(n), device)
	}
}

func (p *probe) ReadLog(rec host.Record) []probes.Finding {
	p.mu.Lock()
	defer p.mu.Unlock()
	finding, found := p.matchEvent(rec.Text)
	if report, ok := matchStorage(rec.Text); ok {
		finding, found = p.judgeStorage(report)
	}
	if !found {
		return nil
	}
	p.records[finding.Reason]++
	return []probes.Finding{finding}
}

// judgeStorage decides whether what happened to a device is the node's fault.
func (p *probe) judgeStorage(r storageReport) (probes.Finding, bool) {
	if r.event == mounted {
		// Every pod's volume logs this, so do not read the mount table again for it.
		p.storage.refresh(idleMaxAge)
		if f, ok := p.storage.filesystemOn(r.device); ok {
			p.remounted[f.devices[0]] = true
		}
		return probes.Finding{}, false
	}
	p.storage.refresh(faultMaxAge)
	if r.event == diskError || r.event == bufferError {
		if f, ok := p.storage.filesystemAbove(r.device); ok {
			return diskIOError.On(r.device, "I/O failed on %s, which holds %s", r.device, f.folderList()), true
		}
		if r.event == diskError && p.storage.isOwnDisk(r.device) {
			return diskIOError.On(r.device, "I/O failed on the local disk %s", r.device), true
		}
		return probes.Finding{}, false
	}
	f, ok := p.storage.filesystemOn(r.device)
	if !ok {
		return probes.Finding{}, false
	}
	if r.event == fsError {
		return f.errorFinding(), true
	}
	p.remounted[f.devices[0]] = false
	return filesystemFailed.On(f.devices[0], "%s stopped taking writes after an error; it holds %s", f, f.folderList()), true
}

func (f filesystem) errorFinding() probes.Finding {
	return filesystemError.On(f.devices[0], "%s reported an error; it holds %s", f, f.folderList())
}
