package bmc

import (
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/ipmi"
	"nodefit.io/nodefit/probes/internal/smbios"
)

// firstLook is how far back the first reading of a log looks, within this boot. Older entries are
// from the factory, the racking, or faults that have been dealt with.
const firstLook = 24 * time.Hour

// logCursor outlives reboots, so that the error which crashed the node is found after it.
var logCursor = probes.Memory[cursor]{Key: "logCursor", Lifetime: probes.Always}

// maxEntryAge is the age past which no entry can count.
var maxEntryAge = smbios.SecondUncorrectedError.Window

// A cursor says how far the event log has been judged. The zero value has not seen it.
type cursor struct {
	Seen bool `json:"seen"`
	// Last is the latest entry seen, if any. It is the whole entry, since ids are used again after a clearing.
	Last *ipmi.Entry `json:"last,omitempty"`
	// NotBefore says which entries are old, while Last cannot: until the log has an entry, and while
	// a long one is being read from its start.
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
	fresh, notBefore := slices.Clone(log.Entries), c.NotBefore
	if c.Last != nil && slices.Contains(fresh, *c.Last) {
		fresh = fresh[slices.Index(fresh, *c.Last)+1:]
	} else if c.Last != nil && notBefore == nil { // the log was cleared, or has overwritten the entry
		notBefore = new(c.Last.Time())
	}
	if !c.Seen || notBefore != nil && !isComparable(log.Now, *notBefore) {
		notBefore = new(log.Now - min(log.Now, ipmi.Time(min(uptime, firstLook)/time.Second)))
	}
	fresh = slices.DeleteFunc(fresh, func(e ipmi.Entry) bool {
		age, known := log.Now.Since(e.Time())
		return age > maxEntryAge || notBefore != nil && (!known || e.Time() < *notBefore)
	})

	// A BMC that is restarting may call its log empty, so that does not move the cursor.
	next = cursor{Seen: true, Last: c.Last, NotBefore: c.NotBefore}
	if n := len(log.Entries); n > 0 {
		next.Last, next.NotBefore = &log.Entries[n-1], nil
	}
	if log.More || next.Last == nil {
		next.NotBefore = notBefore
	}
	return fresh, next
}

func isComparable(now, earlier ipmi.Time) bool {
	_, known := now.Since(earlier)
	return known
}
