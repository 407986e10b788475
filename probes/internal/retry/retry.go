// Package retry checks a probe again soon while it waits for something that
// raises no event, such as a server that has bound its socket but is not yet ready.
package retry

import (
	"context"
	"slices"
	"sync"
	"time"

	"nodefit.io/nodefit/internal/contain"
	"nodefit.io/nodefit/probes"
)

const (
	firstPause = 50 * time.Millisecond
	maxPause   = 5 * time.Second
	// maxRetryTime is how long a failure may still be a slow start-up. After it,
	// the probe is checked only at its usual interval.
	maxRetryTime = 5 * time.Minute
)

// A Loop schedules the extra checks. A probe calls Report or Wait from its Check, and Run
// from its Watch.
type Loop struct {
	pause chan time.Duration

	mu sync.Mutex
	// since is when the wait began, or something last happened.
	since   time.Time
	waiting bool
}

// New returns a Loop.
func New() *Loop { return &Loop{pause: make(chan time.Duration, 1)} }

// Report takes the outcome of a check. One that failed is retried.
func (l *Loop) Report(res probes.Result) {
	l.Wait(slices.ContainsFunc(res.Findings, func(f probes.Finding) bool { return f.Reason.Severity == probes.Fail }))
}

// Wait says whether a check is waiting for something. If so it is retried, after a
// pause of half the time that it has waited so far.
func (l *Loop) Wait(waiting bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.waiting {
		l.since = time.Now()
	}
	l.waiting = waiting
	if waited := time.Since(l.since); l.waiting && waited < maxRetryTime {
		select {
		case l.pause <- min(max(waited/2, firstPause), maxPause):
		default:
		}
	}
}

// Run runs the watches and the retries until ctx ends. An event from a watch is
// likely to be a step of a start-up, so it makes the pauses short again.
func (l *Loop) Run(ctx context.Context, wake func(), watches ...func(context.Context, func())) {
	var running contain.Group
	defer running.Wait()
	for _, watch := range watches {
		running.Go(func() {
			watch(ctx, func() {
				l.mu.Lock()
				l.since = time.Now()
				l.mu.Unlock()
				wake()
			})
		})
	}
	var due <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case pause := <-l.pause:
			due = time.After(pause)
		case <-due:
			wake()
		}
	}
}
