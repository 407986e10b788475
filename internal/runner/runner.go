// Package runner runs probes: each on its own schedule, under its own deadline,
// and none able to delay or crash another.
//
// A Runner belongs to one goroutine, which calls Poll and then Launch whenever
// Ready fires or the delay that Launch returned has passed.
package runner

import (
	"context"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/contain"
	"nodefit.io/nodefit/internal/probeconf"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

const (
	// urgentInterval is how often a probe is checked while something waits on it.
	urgentInterval = 2 * time.Second
	// wakeGap is the least time between checks that events ask for.
	wakeGap = 100 * time.Millisecond
	// idle is the delay that Launch returns when nothing is scheduled.
	idle = time.Hour
)

// A Judge receives what probes find, and says how they should be run. In practice it wraps a
// verdict.Engine.
type Judge interface {
	Advise(probe string) verdict.Advice
	// Record takes a check's outcome, and how long it took.
	Record(r verdict.Report, took time.Duration)
	RecordLogFinding(s verdict.Sighting)
}

// A Runner runs a set of probes.
type Runner struct {
	ctx    context.Context
	cancel context.CancelFunc
	env    probes.Env
	epoch  time.Time
	tasks  []*task
	log    *logFollower
	ready  chan struct{}
	// watchers does not cover checks: one that is stuck in the kernel can only be abandoned.
	watchers contain.Group
}

// New returns a Runner that waits to be configured.
func New(ctx context.Context, env probes.Env) *Runner {
	ctx, cancel := context.WithCancel(ctx)
	return &Runner{ctx: ctx, cancel: cancel, env: env, epoch: time.Now(), ready: make(chan struct{}, 1)}
}

// Ready fires when Poll has something to do.
func (r *Runner) Ready() <-chan struct{} { return r.ready }

func (r *Runner) signal() {
	select {
	case r.ready <- struct{}{}:
	default:
	}
}

// Configure replaces the set of probes. A probe whose own settings are unchanged keeps
// running, and the others are built again. The log is read again from its start for those new
// probes; resume says up to which record it has already counted for each.
func (r *Runner) Configure(list []probeconf.Entry, resume Resume) {
	undelivered := r.stopLog()
	unchanged := map[string]bool{}
	old := r.tasks
	r.tasks = nil
	for _, cfg := range list {
		t := &task{}
		if i := slices.IndexFunc(old, func(t *task) bool { return t.config.Name == cfg.Name }); i >= 0 {
			t = old[i]
			old = slices.Delete(old, i, i+1)
		}
		unchanged[cfg.Name] = t.probe != nil && t.config.BuildsLike(cfg)
		if !unchanged[cfg.Name] {
			r.build(t, cfg)
		}
		t.config = cfg
		r.tasks = append(r.tasks, t)
	}
	for _, t := range old {
		t.stop()
	}
	r.log = followLog(r.ctx, r.env.Host, r.tasks, resume, r.signal)
	r.log.backlog = slices.DeleteFunc(undelivered, func(s verdict.Sighting) bool { return !unchanged[s.Probe] })
	r.signal()
}

func (r *Runner) build(t *task, cfg probeconf.Entry) {
	if t.stop != nil {
		t.stop()
	}
	t.discard = !t.check.Idle() // a check that is under way belongs to the old probe
	ctx, stop := context.WithCancel(r.ctx)
	t.stop = stop
	t.began, t.shown = time.Time{}, host.Position{}
	if err := contain.Call(func() { t.probe = cfg.Builder.Build(r.env) }); err != nil {
		t.probe = unbuiltProbe{err}
	}
	if watcher, ok := t.probe.(probes.Watcher); ok {
		// If Watch panics, the probe is still checked at its interval.
		r.watchers.Go(func() {
			watcher.Watch(ctx, func() {
				if !t.woken.Swap(true) {
					r.signal()
				}
			})
		})
	}
}

// An unbuiltProbe stands in for a probe whose constructor panicked. Every check fails with that error.
type unbuiltProbe struct{ err error }

func (p unbuiltProbe) Check(context.Context, probes.Request) (probes.Result, error) {
	return probes.Result{}, p.err
}

// Poll gives the judge what has been found.
func (r *Runner) Poll(judge Judge) {
	r.log.drain(judge)
	for _, t := range r.tasks {
		t.collect(r.env.Host, &r.log.logStatus, judge)
	}
}

// Launch starts the checks that are due, and returns how long until the next is.
func (r *Runner) Launch(judge Judge) time.Duration {
	now := time.Now()
	next := now.Add(idle)
	for _, t := range r.tasks {
		advice := judge.Advise(t.config.Name)
		// A probe that reads the log is not checked until the log has been read: it could wrongly look healthy.
		if t.check.Idle() && (advice.Paused || t.readsLog() && !r.log.caughtUp) {
			continue
		}
		if t.check.Idle() && !now.Before(r.due(t, advice)) {
			t.start(r.ctx, r.env.Host, &r.log.logStatus, advice.Request, r.signal)
		}
		at := r.due(t, advice)
		if !t.check.Idle() {
			at = t.overdue
		}
		if at.Before(next) {
			next = at
		}
	}
	return next.Sub(now)
}

// due is when a task's next check should begin.
func (r *Runner) due(t *task, advice verdict.Advice) time.Time {
	interval := t.config.Interval
	switch {
	case t.began.IsZero():
		return t.began
	case advice.Due || t.woken.Load():
		return t.began.Add(wakeGap)
	case advice.Urgent:
		interval = min(interval, urgentInterval)
	}
	// Align checks to multiples of their interval, so that an idle agent wakes once for all of them.
	return r.epoch.Add(t.began.Sub(r.epoch).Truncate(interval) + interval)
}

// LostRecords counts the kernel log's records that were overwritten unread.
func (r *Runner) LostRecords() uint64 {
	if r.log == nil {
		return 0
	}
	return r.log.lost
}

// stopLog returns what has been found, and not yet given to the judge.
func (r *Runner) stopLog() []verdict.Sighting {
	if r.log == nil {
		return nil
	}
	return r.log.stop()
}

// Stop ends everything, and gives checks a moment to kill their children.
func (r *Runner) Stop() {
	r.cancel()
	r.stopLog()
	ctx, cancel := context.WithTimeout(context.Background(), 2*grace)
	defer cancel()
	var watchers host.Call[struct{}]
	watchers.Start(func() (struct{}, error) { r.watchers.Wait(); return struct{}{}, nil }, nil)
	// A check or a Watch that ignores its context is abandoned.
	for _, t := range r.tasks {
		_ = t.check.Wait(ctx)
	}
	_ = watchers.Wait(ctx)
}
