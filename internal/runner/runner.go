// Package runner runs probes: each on its own schedule, under its own deadline,
// and none able to delay or crash another.
//
// A Runner belongs to one goroutine, which calls Poll and then Launch whenever
// Ready fires or the delay that Launch returned has passed. That goroutine never
// runs a probe's code and never reads the host, since either may hang:
//
//	kernel log ──▶ feed ──▶ follower ──▶ ReadLog ──┐
//	                        instance ──▶ Watch   ──┼──▶ Poll ──▶ Judge
//	             Launch ──▶ check    ──▶ Check   ──┘
//
// There is one feed. Each probe has an instance, which builds it, and a follower
// and a check of its own.
package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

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
	// readyPoll is how often a check that waits for its probe looks whether it has waited too long.
	readyPoll = time.Second
	// idle is the delay that Launch returns when nothing is scheduled.
	idle = time.Hour
	// maxAbandoned is how many earlier instances of a probe may hang before no further one is
	// built. It bounds the goroutines and threads that config changes can leave behind.
	maxAbandoned = 3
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
	// abandoned are the tasks that were stopped, and have yet to end. One that is stuck in the kernel may never.
	abandoned []*task
	feed      *logFeed
	feeding   host.Call[struct{}]
	ready     chan struct{}
	// batch holds the checks that their intervals last made due together.
	batch *batch
}

// New returns a Runner that waits to be configured.
func New(ctx context.Context, env probes.Env) *Runner {
	ctx, cancel := context.WithCancel(ctx)
	r := &Runner{ctx: ctx, cancel: cancel, env: env, epoch: time.Now(), ready: make(chan struct{}, 1)}
	r.feed = newLogFeed(env.Host, r.signal)
	background(&r.feeding, func() { r.feed.run(ctx) })
	return r
}

// background runs f in a goroutine that c can wait for.
func background(c *host.Call[struct{}], f func()) {
	c.Start(func() (struct{}, error) { f(); return struct{}{}, nil }, nil)
}

// Ready fires when Poll has something to do.
func (r *Runner) Ready() <-chan struct{} { return r.ready }

func (r *Runner) signal() { notify(r.ready) }

// Configure replaces the set of probes. A probe whose own settings are unchanged keeps
// running, and the others are built again. The log is read again from its start for those new
// probes; resume says up to which record it has already counted for each.
func (r *Runner) Configure(list []probeconf.Entry, resume Resume) {
	old := r.tasks
	r.tasks = nil
	for _, cfg := range list {
		i := slices.IndexFunc(old, func(t *task) bool { return t.config.Name == cfg.Name && t.config.BuildsLike(cfg) })
		if i < 0 {
			r.tasks = append(r.tasks, newTask(cfg, resume(cfg.Name)))
			continue
		}
		old[i].config = cfg
		r.tasks = append(r.tasks, old[i])
		old = slices.Delete(old, i, i+1)
	}
	for _, t := range old {
		if t.instance != nil {
			t.instance.stop()
		}
	}
	r.abandoned = append(r.abandoned, old...)
	r.buildProbes()
	r.signal()
}

// buildProbes starts an instance for each task that has none, and may have one.
func (r *Runner) buildProbes() {
	r.abandoned = slices.DeleteFunc(r.abandoned, func(t *task) bool { return !t.running() })
	for _, t := range r.tasks {
		if t.instance == nil && r.countAbandoned(t.config.Name) < maxAbandoned {
			t.instance = startInstance(r.ctx, r.env, t.config.Builder, t.matcher, r.feed, func() {
				if !t.woken.Swap(true) {
					r.signal()
				}
			})
		}
	}
}

func (r *Runner) countAbandoned(name string) (n int) {
	for _, t := range r.abandoned {
		if t.config.Name == name {
			n++
		}
	}
	return n
}

// Poll gives the judge what has been found.
func (r *Runner) Poll(judge Judge) {
	for _, t := range r.tasks {
		if f := t.instance.built().follower; f != nil {
			for _, s := range f.takeFound() {
				judge.RecordLogFinding(s)
			}
		}
		t.collect(r.env.Host, judge)
	}
}

// Launch starts the checks that are due, and returns how long until the next is.
func (r *Runner) Launch(judge Judge) time.Duration {
	r.buildProbes()
	now := time.Now()
	next := now.Add(idle)
	for _, t := range r.tasks {
		if at := r.launch(t, judge.Advise(t.config.Name), now); at.Before(next) {
			next = at
		}
	}
	if r.batch.open(now) && r.batch.deadline.Before(next) {
		next = r.batch.deadline
	}
	return next.Sub(now)
}

var errNotBuilt = fmt.Errorf("the probe was not built within %v: it hangs, or did so under earlier settings", stuckAfter)

// launch starts a task's check if it is due, and returns when to look at the task again.
func (r *Runner) launch(t *task, advice verdict.Advice, now time.Time) time.Time {
	if !t.check.Idle() {
		if !t.check.Running() && !r.batch.open(now) {
			return now // it has ended since Poll, perhaps in silence just before its batch's deadline
		}
		return t.overdue
	}
	if advice.Paused {
		t.dueSince = time.Time{}
		return now.Add(idle)
	}
	built := t.instance.built()
	var hindrance error
	switch {
	case built.probe == nil && hasLasted(t.configured, stuckAfter, now):
		hindrance = errNotBuilt
	case built.follower != nil:
		hindrance = built.follower.lag(now)
	}
	if t.hindered != (hindrance != nil) {
		t.woken.Store(true)
	}
	if at := r.due(t, advice); now.Before(at) {
		return at
	}

	if t.dueSince.IsZero() {
		t.dueSince = now
	}
	// A probe that reads the log is not checked until it has read it: it could wrongly look healthy.
	ready := built.probe != nil && (built.follower == nil || built.follower.hasRead(t.dueSince))
	if !ready && hindrance == nil {
		return now.Add(readyPoll)
	}
	checked := target{probe: built.probe, hindrance: hindrance}
	if built.follower != nil {
		checked.logErr = r.feed.currentStatus().err
	}
	ctx := r.ctx
	if t.instance != nil {
		ctx = t.instance.ctx
	}
	wake := func(bool) { r.signal() }
	if awaited := t.began.IsZero() || advice.Due || advice.Urgent || t.woken.Load(); !awaited {
		if !r.batch.open(now) {
			r.batch = &batch{deadline: now.Add(batchLimit), signal: r.signal}
		}
		wake = r.batch.join()
	}
	t.start(ctx, r.env.Host, checked, advice.Request, wake)
	return t.overdue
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
func (r *Runner) LostRecords() uint64 { return r.feed.currentStatus().lost }

// Stop ends everything, and gives checks a moment to kill their children. Whatever hangs, or
// ignores its context, is left behind.
func (r *Runner) Stop() {
	r.cancel()
	ctx, cancel := context.WithTimeout(context.Background(), 2*grace)
	defer cancel()
	for _, t := range slices.Concat(r.tasks, r.abandoned) {
		_ = t.check.Wait(ctx)
		if t.instance != nil {
			_ = t.instance.life.Wait(ctx)
		}
	}
	_ = r.feeding.Wait(ctx)
}
