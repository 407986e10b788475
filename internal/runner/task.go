package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"nodefit.io/nodefit/internal/probeconf"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// grace is the time after its deadline that a check has to return what it has found.
const grace = 500 * time.Millisecond

// A task is one probe with one set of settings, and its check if one is running. It belongs to
// the Runner's goroutine, which never calls the probe's code itself.
type task struct {
	config  probeconf.Entry
	matcher *matcher
	// configured is when the task was made. instance is nil until the probe may be built.
	configured time.Time
	instance   *instance
	// woken is set when something asks for an early check.
	woken atomic.Bool

	check host.Call[probes.Result]
	// began is when the latest check began, and zero before the first. beganUptime is the same moment on the host's clock.
	began       time.Time
	beganUptime time.Duration
	// dueSince is when the next check was first held back, until the probe is ready for it.
	dueSince time.Time
	// hindered says that the latest check began while the probe was not built, or behind the log.
	hindered bool
	// overdue is when the running check is next reported as hung.
	overdue time.Time
	// late is set once it has been.
	late bool
}

func newTask(config probeconf.Entry, resume host.Position) *task {
	return &task{config: config, matcher: &matcher{name: config.Name, resume: resume}, configured: time.Now()}
}

// A target is the probe to check, and what stands in its way.
type target struct {
	probe probes.Probe
	// logErr says why the kernel log cannot be read, if the probe reads it.
	logErr error
	// hindrance says why the probe cannot be called healthy, whatever the check finds.
	hindrance error
}

// start begins a check. wake is called when it can be collected, and told whether it ended with no
// error and no fault.
func (t *task) start(ctx context.Context, h *host.Host, s target, request probes.Request, wake func(clean bool)) {
	timeout := t.config.Timeout
	t.began, t.beganUptime = time.Now(), h.Uptime()
	t.dueSince, t.late, t.hindered = time.Time{}, false, s.hindrance != nil
	t.overdue = t.began.Add(timeout + grace)
	t.woken.Store(false)
	request = copyOf(request)
	request.LogErr = cmp.Or(s.hindrance, s.logErr)
	clean := false
	t.check.Start(func() (probes.Result, error) {
		if s.probe == nil {
			return probes.Result{}, s.hindrance
		}
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		result, err := s.probe.Check(ctx, request)
		if s.hindrance != nil && !errors.Is(err, s.hindrance) {
			err = errors.Join(s.hindrance, err)
		}
		if s.logErr != nil && !result.Absent && err == nil {
			result.Unread("kernel log", s.logErr)
		}
		if invalid := checkResult(result); invalid != nil {
			return probes.Result{}, invalid
		}
		clean = err == nil && !slices.ContainsFunc(result.Findings, isFault)
		return result, err
	}, func() { wake(clean) })
}

func isFault(f probes.Finding) bool { return f.Reason.Severity != probes.Info }

// copyOf gives a check maps of its own. If it wrote to the agent's maps while they
// were being saved, Go would end the process with an error that cannot be recovered.
func copyOf(request probes.Request) probes.Request {
	request.Known, request.Memories = maps.Clone(request.Known), maps.Clone(request.Memories)
	for kind, parts := range request.Known {
		request.Known[kind] = slices.Clone(parts)
	}
	return request
}

// checkResult refuses a result that the agent could not use without crashing, or could not save.
func checkResult(r probes.Result) error {
	complete := true
	for _, f := range r.Findings {
		complete = complete && f.Reason != nil
	}
	for _, c := range r.Counters {
		complete = complete && c.Finding.Reason != nil
	}
	for _, repair := range r.Repairs {
		complete = complete && repair.Reason != nil
	}
	for _, reading := range r.Readings {
		complete = complete && reading.Metric != nil
	}
	if !complete {
		return errIncomplete
	}
	for _, key := range slices.Sorted(maps.Keys(r.Memories)) {
		if value := r.Memories[key].Value; value != nil && !json.Valid(value) {
			return fmt.Errorf("the probe's memory %q is not JSON: set it with Memory.Store", key)
		}
	}
	return nil
}

var errIncomplete = errors.New("the probe gave a finding with no reason, or a reading with no metric")

// collect gives the judge the outcome of a check that has ended, or an error for one that is overdue.
func (t *task) collect(h *host.Host, judge Judge) {
	answer, ended := t.check.Collect()
	report := verdict.Report{Probe: t.config.Name, Started: t.beganUptime}
	switch now := time.Now(); {
	case ended && t.late:
		// What it measured is too old to use. But its events did happen, and no later check may find them.
		t.woken.Store(true)
		report.Result.Findings, report.Err = eventsOf(answer.Value), t.timedOut()
		if len(report.Result.Findings) > 0 {
			judge.Record(report, t.config.Timeout)
		}
	case ended:
		report.Result, report.Err = answer.Value, errors.Join(answer.Err, t.matcher.recentMiss())
		judge.Record(report, answer.Took)
	case !t.check.Idle() && !now.Before(t.overdue):
		// No second check is started, so a hung probe costs one goroutine however long it hangs.
		t.late = true
		t.overdue = now.Add(min(t.config.Interval, urgentInterval))
		report.Started, report.Err = h.Uptime(), t.timedOut()
		judge.Record(report, t.config.Timeout)
	}
}

func (t *task) timedOut() error {
	return fmt.Errorf("the check did not finish within %v", t.config.Timeout)
}

func eventsOf(r probes.Result) (events []probes.Finding) {
	for _, f := range r.Findings {
		if f.Reason.Clears != probes.ByRecovery {
			events = append(events, f)
		}
	}
	return events
}

// running reports whether any of the probe's code may still be running.
func (t *task) running() bool {
	return t.check.Running() || t.instance != nil && t.instance.life.Running()
}
