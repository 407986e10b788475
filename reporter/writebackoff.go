package reporter

import (
	"maps"
	"slices"
	"time"
)

const (
	// An entry is contested once the same edit has been written contestedAfter
	// times, each within contestWindow of the one before.
	contestedAfter = 5
	contestWindow  = 30 * time.Second
	maxContestWait = 5 * time.Minute
	// deniedRetry is how long to wait before a denied edit is tried again. The first wait is
	// short: an upgrade may start the agent a moment before its new admission policy is in force.
	firstDeniedRetry = 15 * time.Second
	deniedRetry      = 5 * time.Minute
)

// A writeBackoff delays edits that the API server denies, or that another writer
// keeps undoing (contested edits). A delay applies to one entry and one value,
// so a real change is never delayed.
type writeBackoff map[entry]*writeHistory

// A writeHistory records the latest attempts to give an entry one value.
type writeHistory struct {
	value     string
	lastWrite time.Time
	repeats   int
	// retryAt is when the edit may next be written.
	retryAt time.Time
	denied  bool
	// delayed is set if the current sync wanted to make the edit, and could not.
	delayed bool
}

func (h *writeHistory) expired(now time.Time) bool {
	return now.Sub(h.lastWrite) > contestWindow && now.Sub(h.retryAt) > contestWindow
}

// startSync must be called at the start of each sync. It drops old histories.
func (w writeBackoff) startSync(now time.Time) {
	maps.DeleteFunc(w, func(_ entry, h *writeHistory) bool { return !h.delayed && h.expired(now) })
	for _, h := range w {
		h.delayed = false
	}
}

// filter drops the edits that must wait.
func (w writeBackoff) filter(now time.Time, edits []edit) []edit {
	return slices.DeleteFunc(edits, func(e edit) bool {
		h := w[e.entry]
		if h == nil || h.value != e.value || !now.Before(h.retryAt) {
			return false
		}
		h.delayed = true
		return true
	})
}

// recordWrite records an edit that was written, and reports whether that made its entry contested.
func (w writeBackoff) recordWrite(now time.Time, e edit) (becameContested bool) {
	h := w[e.entry]
	if h == nil || h.value != e.value || h.denied || h.expired(now) {
		h = &writeHistory{value: e.value}
		w[e.entry] = h
	}
	h.lastWrite, h.delayed = now, false
	h.repeats++
	if h.repeats >= contestedAfter {
		doublings := min(h.repeats-contestedAfter, 10) // more could overflow
		h.retryAt = now.Add(withJitter(min(time.Second<<doublings, maxContestWait)))
	}
	return h.repeats == contestedAfter
}

// recordDenial records an edit that the API server denied.
func (w writeBackoff) recordDenial(now time.Time, e edit) {
	wait := firstDeniedRetry
	if w.denied(e.entry, e.value) {
		wait = deniedRetry
	}
	w[e.entry] = &writeHistory{value: e.value, lastWrite: now, retryAt: now.Add(withJitter(wait)), denied: true, delayed: true}
}

// denied reports whether the API server denied the last attempt to give an entry this value.
func (w writeBackoff) denied(e entry, value string) bool {
	h := w[e]
	return h != nil && h.denied && h.value == value
}

// delayed names the entries that the current sync could not write, and says when
// the first of them may be tried again.
func (w writeBackoff) delayed() (denied, contested []string, retryAt time.Time) {
	for e, h := range w {
		if !h.delayed {
			continue
		}
		if h.denied {
			denied = append(denied, e.String())
		} else {
			contested = append(contested, e.String())
		}
		retryAt = earliest(retryAt, h.retryAt)
	}
	slices.Sort(denied)
	slices.Sort(contested)
	return denied, contested, retryAt
}
