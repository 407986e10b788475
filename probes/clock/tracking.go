package clock

import (
	"math"
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
)

const (
	// localReferenceID is 127.127.1.1, which chronyd reports in local and orphan mode.
	localReferenceID = 0x7f7f0101

	// chronyd shows a source that was taken offline as reachable and selected for ever. So the
	// clock is stale if its last update is older than both staleAge and stalePolls polling
	// intervals.
	staleAge   = time.Hour
	stalePolls = 16
)

// tracking is what chronyd says of the clock, as a capture stores it. Times are in seconds.
type tracking struct {
	Synchronized bool   `json:"synchronized"`
	ReferenceID  uint32 `json:"referenceID"`
	Stratum      uint16 `json:"stratum"`
	// Correction is how far the clock is behind now. chronyd's "last offset"
	// is no substitute: it is near zero however much is still to be slewed.
	Correction     float64  `json:"correction"`
	RootDelay      float64  `json:"rootDelay"`
	RootDispersion float64  `json:"rootDispersion"`
	UpdateAge      float64  `json:"updateAge"`
	Sources        []source `json:"sources"`
}

type source struct {
	Reachable   bool    `json:"reachable"`
	Selected    bool    `json:"selected,omitempty"`
	Falseticker bool    `json:"falseticker,omitempty"`
	Poll        float64 `json:"poll"`
}

func (t tracking) judge(res *probes.Result, config Config) {
	reachable := 0
	for _, s := range t.Sources {
		if s.Reachable {
			reachable++
		}
	}
	res.Measure(reachableSources, float64(reachable))

	local := t.ReferenceID == localReferenceID
	// In the other states chronyd reports an offset of zero, which means nothing.
	if t.Synchronized && !local {
		rootDistance := t.RootDispersion + t.RootDelay/2
		judgeOffset(res, config, t.Correction, rootDistance)
		res.Measure(offsetSeconds, -t.Correction)
		res.Measure(errorBoundSeconds, math.Abs(t.Correction)+rootDistance)
		res.Measure(updateAgeSeconds, t.UpdateAge)
		res.Measure(stratum, float64(t.Stratum))
	}

	selected := slices.IndexFunc(t.Sources, func(s source) bool { return s.Selected })
	maxAge := staleAge.Seconds()
	if selected >= 0 {
		maxAge = max(maxAge, stalePolls*t.Sources[selected].Poll)
	}
	switch {
	case reachable > 0 && selected < 0 && slices.ContainsFunc(t.Sources, func(s source) bool { return s.Falseticker }):
		res.Add(sourcesDisagree.On(subject, "chronyd's sources disagree, and none has a majority"))
	case local:
		res.Add(localReference.On(subject, "chronyd follows the node's own clock, not a time source"))
	case !t.Synchronized && reachable == 0:
		res.Add(notSynchronized.On(subject, "chronyd is not synchronised, and no time source answers"))
	case !t.Synchronized:
		res.Add(notSynchronized.On(subject, "chronyd is not synchronised to any of the sources that answer"))
	case reachable == 0:
		res.Add(sourcesUnreachable.On(subject, "none of chronyd's time sources answers"))
	case t.UpdateAge > maxAge:
		res.Add(clockStale.On(subject, "chronyd has not updated the clock for more than an hour"))
	}
}
