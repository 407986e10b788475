package reporter

import (
	"context"
	"errors"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodefit.io/nodefit/internal/apierr"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

// Status says whether the Node is up to date, and if not, why.
type Status struct {
	// Plan is the latest plan that was written, apart from the entries listed below.
	Plan *verdict.Plan
	// Err says why the Node is not known to be up to date.
	Err error
	// Withheld says, for each gate, why its taint is withheld; empty if it is not.
	Withheld map[string]nodeapi.Withheld
	// Limits says, for each gate, which limit allows or withholds its taint.
	Limits map[string]nodeapi.LimitName
	// Devices says, for each gate that is closed only for some devices, what has become of their taints.
	Devices map[string]*nodeapi.DeviceScope
	// These name the entries that are not as planned. The API server denies those
	// in Denied, another writer keeps undoing those in Contested, and Conflicts are
	// labels that someone else has set.
	Denied, Contested, Conflicts []string

	// RateLimited is set while the limit on writes is being hit.
	RateLimited bool

	Writes, WriteConflicts, WriteErrors, EventsDropped uint64
}

// deniedSyncsBeforeEvent is how many syncs in a row must be denied before an Event
// reports it. That takes about ten seconds. The wait is needed because an API
// server that is starting denies everyone until it has loaded their roles.
const deniedSyncsBeforeEvent = 7

var errStarting = errors.New("nothing has been published yet")

// recordSync shows the outcome of a sync in the Status, the log and Events.
func (s *syncer) recordSync(plan *verdict.Plan, err error) {
	withheld, limits := map[string]nodeapi.Withheld{}, map[string]nodeapi.LimitName{}
	devices := map[string]*nodeapi.DeviceScope{}
	if plan.Summary != nil {
		for _, g := range s.editor.summary(plan).Gates {
			withheld[g.Name], limits[g.Name], devices[g.Name] = g.Withheld, g.Limit, g.Devices
		}
	}
	denied, contested, _ := s.editor.writeBackoff.delayed()
	var before error
	var wasLimited bool
	limited := s.rate.limited(time.Now())
	s.updateStatus(func(status *Status) {
		before, wasLimited = status.Err, status.RateLimited
		status.Err, status.Withheld, status.Limits, status.RateLimited = err, withheld, limits, limited
		status.Devices = devices
		status.Denied, status.Contested, status.Conflicts = denied, contested, s.editor.labelConflicts
		if err == nil && s.rate.retryAt.IsZero() {
			status.Plan = plan
		}
	})
	if limited && !wasLimited {
		s.queueEvent(s.alerts, warning("WriteRateLimited", "something keeps changing, such as the %s, so the Node is now written about once in %v", s.heldBack, writeInterval))
	}
	switch working := before == nil || errors.Is(before, errStarting); {
	case errors.Is(err, context.Canceled):
	case err == nil && before != nil:
		slog.Info("the Node is up to date", "node", s.name)
	case err != nil && working:
		slog.Warn("cannot write the Node; still trying", "err", err)
	}
	if !apierr.IsDenied(err) {
		s.deniedSyncs = 0
		return
	}
	s.deniedSyncs++
	if s.deniedSyncs == deniedSyncsBeforeEvent {
		s.RecordEvents(warning("WriteDenied", "nothing can be published: %v", err))
	}
}

func (r *Reporter) updateStatus(change func(*Status)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.status)
}

func (r *Reporter) countWrite(err error) {
	r.updateStatus(func(s *Status) {
		switch {
		case err == nil:
			s.Writes++
		case apierrors.IsConflict(err):
			s.WriteConflicts++
		default:
			s.WriteErrors++
		}
	})
}

// Status returns the outcome of the latest sync, or the watch's error if it has one.
func (r *Reporter) Status() Status {
	r.mu.Lock()
	status := r.status
	r.mu.Unlock()
	switch nodes, loaded, err := r.nodes.snapshot(); {
	case err != nil:
		status.Err = err
	case loaded && len(nodes) == 0:
		status.Err = errNoNode
	}
	return status
}
