package reporter

import (
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
)

const (
	// After a burst, the agent writes once in each writeInterval.
	writeInterval = 5 * time.Second
	// An operator's request or a reboot gives requestAllowance writes back, so that it is answered
	// at once. That happens at most once in each requestInterval.
	requestAllowance = 10
	requestInterval  = time.Second
	// limitedFor is how long after a write was held back the limit is reported as being hit.
	limitedFor = 2 * time.Minute
)

// A writeClass is how many writes may come in a burst before one of this class must wait.
// Routine writes stop first, so a label that keeps changing cannot delay a taint.
type writeClass int

const (
	routineWrite writeClass = 40
	urgentWrite  writeClass = 80
)

// classify calls a write urgent if it changes a taint, a gate's state or a condition's status.
func classify(d diff, edits []edit) writeClass {
	for _, want := range d.plan.Conditions {
		have, _ := findCondition(d.node, want.Type)
		if string(have.Status) != want.Status && slices.ContainsFunc(edits, func(e edit) bool { return e.entry == conditionEntry(want.Type) }) {
			return urgentWrite
		}
	}
	for _, e := range edits {
		if e.entry.kind == taintKind || e.entry.kind == labelKind && strings.HasPrefix(e.entry.key, nodeapi.GateLabelPrefix) {
			return urgentWrite
		}
	}
	return routineWrite
}

// A writeRate limits the agent's writes to its Node and the Leases that it creates, whatever
// causes them. Nothing is lost by waiting: the next write has the latest plan. Heartbeats are
// outside it, since an agent that missed them would look dead, and they have their own period.
type writeRate struct {
	// paidAt is when the writes so far will have been paid for, at one in each writeInterval.
	paidAt time.Time
	// requests holds the boot and the operator's requests that have been seen. It keeps the
	// acknowledgement of a probe that is switched off, which is no new request when it comes back.
	requests map[string]string
	// requestedAt is when writes were last given back.
	requestedAt time.Time
	// finishing is set once the current sync has made an urgent write. Its other writes follow at
	// once, or a condition that keeps changing would use every turn and the taint would get none.
	finishing bool
	// retryAt is when a write that the current sync held back may be made, and heldAt is when one last was.
	retryAt, heldAt time.Time
}

// startSync must be called at the start of each sync.
func (w *writeRate) startSync(now time.Time, summary *nodeapi.Summary) {
	w.finishing, w.retryAt = false, time.Time{}
	if now.Sub(w.requestedAt) < requestInterval {
		return
	}
	isNew := w.noteRequest(nodeapi.RecheckAnnotation, summary.BootID+summary.Recheck)
	for _, p := range summary.Probes {
		isNew = w.noteRequest(p.Name, p.Ack) || isNew
	}
	if isNew {
		w.requestedAt, w.paidAt = now, w.paidAt.Add(-requestAllowance*writeInterval)
	}
}

// noteRequest reports whether a value is new.
func (w *writeRate) noteRequest(key, value string) bool {
	if w.requests[key] == value {
		return false
	}
	if w.requests == nil {
		w.requests = map[string]string{}
	}
	w.requests[key] = value
	return true
}

func (w *writeRate) allowedAt(class writeClass) time.Time {
	if w.finishing {
		return time.Time{}
	}
	return w.paidAt.Add(-time.Duration(class-1) * writeInterval)
}

// admit reports whether a write may be made now.
func (w *writeRate) admit(now time.Time, class writeClass) bool {
	if at := w.allowedAt(class); now.Before(at) {
		w.retryAt, w.heldAt = earliest(w.retryAt, at), now
		return false
	}
	w.finishing = w.finishing || class == urgentWrite
	return true
}

func (w *writeRate) spend(now time.Time) { w.paidAt = latest(w.paidAt, now).Add(writeInterval) }

// limited reports whether the limit has been hit lately.
func (w *writeRate) limited(now time.Time) bool { return now.Sub(w.heldAt) < limitedFor }

// nextChange returns when a write may be made or the limit stops being reported, or zero.
func (w *writeRate) nextChange(now time.Time) time.Time {
	if !w.limited(now) {
		return time.Time{}
	}
	return earliest(w.retryAt, w.heldAt.Add(limitedFor))
}
