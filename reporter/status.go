package reporter

import (
	"context"
	"errors"
	"log/slog"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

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
	// These name the entries that are not as planned. The API server denies those
	// in Denied, another writer keeps undoing those in Contested, and Conflicts are
	// labels that someone else has set.
	Denied, Contested, Conflicts []string

	Writes, WriteConflicts, WriteErrors, EventsDropped uint64
}

// deniedSyncsBeforeEvent is how many syncs in a row must be denied before an Event
// reports it. That takes about ten seconds. The wait is needed because an API
// server that is starting denies everyone until it has loaded their roles.
const deniedSyncsBeforeEvent = 7

var errStarting = errors.New("nothing has been published yet")

// recordSync shows the outcome of a sync in the Status, the log and Events.
func (s *syncer) recordSync(plan *verdict.Plan, err error) {
	withheld := map[string]nodeapi.Withheld{}
	if plan.Summary != nil {
		for _, g := range s.editor.summary(plan).Gates {
			withheld[g.Name] = g.Withheld
		}
	}
	denied, contested, _ := s.editor.writeBackoff.delayed()
	var before error
	s.updateStatus(func(status *Status) {
		before = status.Err
		status.Err, status.Withheld = err, withheld
		status.Denied, status.Contested, status.Conflicts = denied, contested, s.editor.labelConflicts
		if err == nil {
			status.Plan = plan
		}
	})
	switch working := before == nil || errors.Is(before, errStarting); {
	case errors.Is(err, context.Canceled):
	case err == nil && before != nil:
		slog.Info("the Node is up to date", "node", s.name)
	case err != nil && working:
		slog.Warn("cannot write the Node; still trying", "err", err)
	}
	if !isDenied(err) {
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
