package runner

import (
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

// A task is one probe, and its check if one is running.
type task struct {
	config probeconf.Entry
	probe  probes.Probe
	// stop ends the probe's Watch, and woken is set when that asks for a check.
	stop  context.CancelFunc
	woken atomic.Bool
	// shown is how far the probe has been given the kernel log. It belongs to the log's goroutine while that runs.
	shown host.Position

	check host.Call[probes.Result]
	// began is when the latest check began, and zero before the first. beganUptime is the same moment on the host's clock.
	began       time.Time
	beganUptime time.Duration
	// overdue is when the running check is next reported as hung.
	overdue time.Time
	// discard is set when the running check's result will be too old to use.
	discard bool
}

func (t *task) readsLog() bool {
	_, ok := t.probe.(probes.LogReader)
	return ok
}

// start begins a check. wake is called when it can be collected.
func (t *task) start(ctx context.Context, h *host.Host, log *logStatus, request probes.Request, wake func()) {
	probe, timeout := t.probe, t.config.Timeout
	t.began, t.beganUptime = time.Now(), h.Uptime()
	t.discard = false
	t.overdue = t.began.Add(timeout + grace)
	t.woken.Store(false)
	request = copyOf(request)
	if t.readsLog() {
		request.LogErr = log.err
	}
	t.check.Start(func() (probes.Result, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		result, err := probe.Check(ctx, request)
		if request.LogErr != nil && !result.Absent && err == nil {
			result.Unread("kernel log", request.LogErr)
		}
		if invalid := checkResult(result); invalid != nil {
			return probes.Result{}, invalid
		}
		return result, err
	}, wake)
}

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
func (t *task) collect(h *host.Host, log *logStatus, judge Judge) {
	answer, ended := t.check.Collect()
	switch now := time.Now(); {
	case ended && t.discard:
		t.woken.Store(true)
	case ended:
		err := errors.Join(answer.Err, log.recentCrash(t.config.Name))
		judge.Record(verdict.Report{Probe: t.config.Name, Started: t.beganUptime, Result: answer.Value, Err: err}, answer.Took)
	case !t.check.Idle() && !now.Before(t.overdue):
		// No second check is started, so a hung probe costs one goroutine however long it hangs.
		t.discard = true
		t.overdue = now.Add(min(t.config.Interval, urgentInterval))
		err := fmt.Errorf("the check did not finish within %v", t.config.Timeout)
		judge.Record(verdict.Report{Probe: t.config.Name, Started: h.Uptime(), Err: err}, t.config.Timeout)
	}
}
