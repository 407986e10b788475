package bmc

import (
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/ipmi"
)

// firstLook is how far back the first reading of a log looks, within this boot. Older entries are
// from the factory, the racking, or faults that have been dealt with.
const firstLook = 24 * time.Hour

// logCursor outlives reboots, so that the error which crashed the node is found after it.
var logCursor = probes.Memory[cursor]{Key: "logCursor", Lifetime: probes.Always}

// A cursor says how far the event log has been judged. The zero value has not seen it.
type cursor struct {
	Seen bool `json:"seen"`
	// Last is nil if the log was empty. It is the whole entry, since ids are used again after a clearing.
	Last *ipmi.Entry `json:"last,omitempty"`
	// NotBefore is set while a long log is being read from its start. Earlier entries are old.
	NotBefore *ipmi.Time `json:"notBefore,omitempty"`
}

func (c cursor) query(uptime time.Duration) ipmi.LogQuery {
	if !c.Seen {
		return ipmi.LogQuery{MaxAge: max(time.Second, min(uptime, firstLook))}
	}
	return ipmi.LogQuery{From: c.Last}
}

// advance returns the entries that are new, and the cursor after them.
func (c cursor) advance(log ipmi.Log, uptime time.Duration) (fresh []ipmi.Entry, next cursor) {
	recently := log.Now - min(log.Now, ipmi.Time(min(uptime, firstLook)/time.Second))
	fresh, notBefore := slices.Clone(log.Entries), c.NotBefore
	switch {
	case !c.Seen:
		notBefore = &recently
	case c.Last == nil:
	case slices.Contains(fresh, *c.Last):
		fresh = fresh[slices.Index(fresh, *c.Last)+1:]
	default: // the log was cleared, or has overwritten the entry
		notBefore = &recently
		if _, known := log.Now.Since(c.Last.Time()); known {
			notBefore = new(c.Last.Time())
		}
		if c.NotBefore != nil {
			notBefore = c.NotBefore
		}
	}
	if notBefore != nil {
		fresh = slices.DeleteFunc(fresh, func(e ipmi.Entry) bool {
			_, known := log.Now.Since(e.Time())
			return !known || e.Time() < *notBefore
		})
	}
	next = cursor{Seen: true}
	if n := len(log.Entries); n > 0 {
		next.Last = &log.Entries[n-1]
	}
	if log.More {
		next.NotBefore = notBefore
	}
	return fresh, next
}
