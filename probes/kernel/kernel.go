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
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lookup"
	"nodefit.io/nodefit/probes/internal/netdev"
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
}

// Validate checks settings that were read from the config.
func (c *Config) Validate() error {
	return cmp.Or(setting.OptionalPath("kubeletRoot", c.KubeletRoot), setting.Paths("paths", c.Paths...))
}

// checkPatience is how long a check waits for the mount table, if its timeout allows.
const checkPatience = time.Minute

type probe struct {
	host  *host.Host
	table *storage.Reader
	// ports and stalls may wait for the host, so ReadLog uses them without holding mu.
	ports  netdev.Roles
	stalls escalator

	storageLog storageLog // only ReadLog uses it

	mu sync.Mutex // guards the rest
	// confinedOOM says that the OOM kill being logged is within a workload's
	// own cpuset or memory policy.
	confinedOOM bool
	// remounted says of each needed filesystem whether it was newly mounted after its last failure.
	// Every mount counts, because the log may have dropped the failure before the agent started.
	remounted map[string]bool
	records   map[*probes.Reason]uint64
	unjudged  unjudged
	// recalled is set once an earlier agent's unjudged failures have been taken over.
	recalled bool
	disks    diskSorter
}

// New returns the probe.
func New(env probes.Env, cfg Config) probes.Probe {
	table := storage.NewReader(env.Host, cfg.KubeletRoot, cfg.Paths)
	return &probe{
		host:      env.Host,
		table:     table,
		stalls:    escalator{host: env.Host, table: table},
		ports:     netdev.Roles{Host: env.Host},
		remounted: map[string]bool{},
		records:   map[*probes.Reason]uint64{},
		unjudged:  unjudged{},
	}
}

func (p *probe) Check(ctx context.Context, req probes.Request) (probes.Result, error) {
	if errors.Is(req.LogErr, host.ErrNotRecorded) {
		return probes.Result{Absent: true}, nil
	}
	var res probes.Result
	table, tableErr := p.table.Get(ctx, storage.IdleMaxAge, checkPatience)
	var countErr error
	for _, f := range table.Needed {
		countErr = cmp.Or(countErr, p.countErrors(&res, f))
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	unjudgedErr := p.judgeWaiting(&res, req, table, tableErr)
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
	switch {
	case tableErr == nil:
		return res, cmp.Or(unjudgedErr, countErr)
	case p.host.Replayed() && errors.Is(tableErr, fs.ErrNotExist) && len(p.unjudged.devices(fsFailed, fsError)) == 0:
		return res, nil // a hand-made replay needs no table until it logs a filesystem's fault
	}
	return res, fmt.Errorf("without the mount table, a filesystem's faults cannot be judged: %w", tableErr)
}

// countErrors reads ext4's own count, which sees errors whose records were
// lost. Only fsck resets the count, so only its growth matters.
func (p *probe) countErrors(res *probes.Result, f storage.Filesystem) error {
	if f.Kind != "ext4" {
		return nil
	}
	device := f.Devices[0]
	n, err := p.host.Uint(path.Join("/sys/fs/ext4", device, "errors_count"))
	if err != nil {
		return source.Broken(err)
	}
	res.Count(probes.Counter{Finding: errorFinding(f), Value: n})
	res.Measure(filesystemErrorsMetric, float64(n), device)
	return nil
}

// judgeWaiting tries the unjudged reports again. The caller must hold p.mu.
func (p *probe) judgeWaiting(res *probes.Result, req probes.Request, table *storage.Table, tableErr error) error {
	now := p.host.Uptime()
	if !p.recalled {
		p.recalled = true
		for _, device := range unjudgedFailures.Recall(req) {
			if _, mountedSince := p.unjudged[storageReport{mounted, device}]; !mountedSince && !p.remounted[device] {
				p.unjudged.add(storageReport{fsFailed, device}, now)
			}
		}
	}
	for report, at := range p.unjudged {
		finding, judged := p.judgeStorage(report, table, tableErr)
		if judged {
			delete(p.unjudged, report)
		}
		if r := finding.Reason; r != nil && (r.Clears != probes.ByQuiet || now-at < r.Quiet) {
			p.records[r]++
			res.Add(finding)
		}
	}
	unjudgedFailures.Store(res, p.unjudged.devices(fsFailed))
	if disks := p.unjudged.devices(diskError); len(disks) > 0 {
		return fmt.Errorf("I/O failed on %s, and its sysfs does not say whose disk it is", disks[0])
	}
	return nil
}

func (p *probe) ReadLog(rec host.Record) []probes.Finding {
	p.stalls.note(rec)
	findings := p.judgeRecord(rec)
	for i, f := range findings {
		if p.stalls.excuses(f, rec.At) {
			findings[i].NoEscalation = true
		}
	}
	return findings
}

func (p *probe) judgeRecord(rec host.Record) []probes.Finding {
	report, aboutStorage := p.storageLog.read(rec.Text)
	var table *storage.Table
	var tableErr error
	if aboutStorage {
		maxAge := storage.FaultMaxAge
		if report.event == mounted { // every pod's volume logs this, so do not read the table again for it
			maxAge = storage.IdleMaxAge
		}
		table, tableErr = p.table.Get(context.Background(), maxAge, lookup.Limit)
	}
	finding, found := p.matchTransmitHang(rec.Text)

	p.mu.Lock()
	defer p.mu.Unlock()
	if !found {
		finding, found = p.matchEvent(rec.Text)
	}
	if aboutStorage {
		p.unjudged.supersede(report)
		var judged bool
		if finding, judged = p.judgeStorage(report, table, tableErr); !judged {
			p.unjudged.add(report, rec.At)
		}
		found = finding.Reason != nil
	}
	if !found {
		return nil
	}
	p.records[finding.Reason]++
	return []probes.Finding{finding}
}

// judgeStorage decides whether what happened to a device is the node's fault. The finding is zero
// if it is not. A table that is out of date can show that a device matters, but not that it does not.
func (p *probe) judgeStorage(r storageReport, table *storage.Table, tableErr error) (finding probes.Finding, judged bool) {
	if r.event == diskError || r.event == bufferError {
		return p.judgeDisk(r, table, tableErr)
	}
	f, needed := table.FilesystemOn(r.device)
	switch {
	case !needed:
		return probes.Finding{}, tableErr == nil
	case r.event == mounted:
		p.remounted[f.Devices[0]] = true
		return probes.Finding{}, true
	case r.event == fsError:
		return errorFinding(f), true
	}
	p.remounted[f.Devices[0]] = false
	return filesystemFailed.On(f.Devices[0], "%s stopped taking writes after an error; it holds %s", f, f.FolderList()), true
}

func (p *probe) judgeDisk(r storageReport, table *storage.Table, tableErr error) (finding probes.Finding, judged bool) {
	if f, ok := table.FilesystemAbove(r.device); ok {
		return diskIOError.On(r.device, "I/O failed on %s, which holds %s", r.device, f.FolderList()), true
	}
	if r.event == bufferError || errors.Is(tableErr, host.ErrHung) {
		return probes.Finding{}, tableErr == nil
	}
	own, err := p.disks.isOwn(p.host, table, r.device)
	if own {
		return diskIOError.On(r.device, "I/O failed on the local disk %s", r.device), true
	}
	return probes.Finding{}, tableErr == nil && err == nil
}

func errorFinding(f storage.Filesystem) probes.Finding {
	return filesystemError.On(f.Devices[0], "%s reported an error; it holds %s", f, f.FolderList())
}
