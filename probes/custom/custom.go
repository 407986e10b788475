// Package custom holds the probes that users declare in the config: endpoints,
// DNS, files, systemd units, pods, logs and commands.
package custom

import (
	"context"
	"errors"
	"maps"
	"time"

	"nodefit.io/nodefit/internal/contain"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// New returns the probe of that name. The config must be valid.
func New(env probes.Env, name string, cfg Config) probes.Probe {
	p := &probe{featurePrefix: "custom." + name + "."}
	var readers []probes.LogReader
	declared := cfg.Reasons()
	for _, c := range cfg.checks() {
		reasons := c.reasons()
		for i, r := range reasons {
			reasons[i] = findReason(declared, r.Name)
		}
		check := c.kind().build(env, reasons)
		if joinJournalCheck(p.checks, check) {
			continue
		}
		p.checks = append(p.checks, &runningCheck{Probe: check})
		if reader, ok := check.(probes.LogReader); ok {
			readers = append(readers, reader)
		}
	}
	// The agent tells every LogReader when the kernel log cannot be read, so only a probe that uses
	// the log should be one.
	if len(readers) > 0 {
		return &logProbe{p, readers}
	}
	return p
}

// probe runs its checks side by side and adds up their results.
type probe struct {
	checks        []*runningCheck
	featurePrefix string
}

func (p *probe) Check(ctx context.Context, req probes.Request) (probes.Result, error) {
	ctx, cancel := beforeDeadline(ctx)
	defer cancel()
	for _, check := range p.checks {
		check.start(ctx, req)
	}
	waiting, stop := outlasting(ctx)
	defer stop()
	results := make([]probes.Result, len(p.checks))
	errs := make([]error, len(p.checks))
	for i, check := range p.checks {
		results[i], errs[i] = check.await(waiting)
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		// A check that was interrupted says nothing about what it checks.
		return probes.Result{}, ctx.Err()
	}

	sum := probes.Result{Absent: true, Memories: probes.Memories{}}
	declares := false
	for i, r := range results {
		if errors.Is(errs[i], host.ErrNotRecorded) {
			errs[i] = nil
			continue
		}
		sum.Absent = false
		sum.Add(r.Findings...)
		maps.Copy(sum.Memories, r.Memories)
		declares = declares || r.Features != nil
		for key, value := range r.Features {
			sum.Declare(p.featurePrefix+key, value)
		}
	}
	err := errors.Join(errs...)
	if declares && err == nil {
		sum.Declare(p.featurePrefix+"*", "")
	}
	return sum, err
}

// beforeDeadline returns a context that ends a little before the agent gives up on the probe. An
// endpoint that hangs is then reported as a failed check and not as a hung probe, and one slow
// check does not hide what the others found.
func beforeDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, deadline.Add(-min(time.Until(deadline)/5, time.Second)))
}

func (p *probe) Watch(ctx context.Context, wake func()) {
	var watching contain.Group
	for _, check := range p.checks {
		if watcher, ok := check.Probe.(probes.Watcher); ok {
			watching.Go(func() { watcher.Watch(ctx, wake) })
		}
	}
	<-ctx.Done()
	watching.Wait()
}

// logProbe is a probe with checks on the kernel log.
type logProbe struct {
	*probe
	readers []probes.LogReader
}

func (p *logProbe) ReadLog(rec host.Record) (findings []probes.Finding) {
	for _, reader := range p.readers {
		findings = append(findings, reader.ReadLog(rec)...)
	}
	return findings
}

// found returns a result with one finding.
func found(f probes.Finding) probes.Result {
	return probes.Result{Findings: []probes.Finding{f}}
}
