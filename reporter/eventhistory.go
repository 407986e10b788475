package reporter

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"time"

	"nodefit.io/nodefit/internal/verdict"
)

// eventTTL is how long the API server keeps an Event by default.
const eventTTL = time.Hour

// An eventHistory remembers the Events that were written, so that a repeat raises
// the count of the first and does not create another.
type eventHistory map[verdict.Event]eventSeries

// An eventSeries is one Event object, which stands for count equal events.
type eventSeries struct {
	name  string
	count int
	last  time.Time
}

// next returns what to write for an event that happens now.
func (h eventHistory) next(now time.Time, nodeName string, e verdict.Event) eventSeries {
	maps.DeleteFunc(h, func(_ verdict.Event, s eventSeries) bool { return now.Sub(s.last) > eventTTL })
	s, repeated := h[e]
	if !repeated {
		// We choose the name, so that a retry after a lost response creates no second Event.
		s.name = fmt.Sprintf("%.200s.%.8x", nodeName, sha256.Sum256(fmt.Append(nil, nodeName, e, now.UnixNano())))
	}
	s.count++
	s.last = now
	return s
}

func (h eventHistory) recordWrite(e verdict.Event, s eventSeries) { h[e] = s }
