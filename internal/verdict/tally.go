package verdict

import (
	"cmp"
	"math"
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
)

// tallyBuckets sets a tally's size, and its precision: an event may be
// forgotten early by this fraction of the window, and is never kept late.
const tallyBuckets = 32

// A tally counts events in a sliding window, in bounded space.
type tally []bucket

type bucket struct {
	From time.Duration `json:"from"`
	N    uint64        `json:"n"`
}

// reachesThreshold adds n events to a tally, and reports whether it has reached the threshold.
func (p *probe) reachesThreshold(key string, threshold probes.Rate, at time.Duration, n uint64) bool {
	e := &p.Evidence
	t, known := e.Tallies[key]
	if !known && len(e.Tallies) >= maxTallies {
		dropQuarter(e.Tallies, p.highestRankOfKey, func(a, b tally) int { return cmp.Compare(a.last(), b.last()) })
	}
	t = t.add(at, n, threshold.Window)
	put(&e.Tallies, key, t)
	return t.total() >= threshold.Count
}

func (t tally) add(at time.Duration, n uint64, window time.Duration) tally {
	t = slices.DeleteFunc(t, func(b bucket) bool { return at-b.From > window })
	if len(t) == 0 || at-t.last() > window/tallyBuckets {
		t = append(t, bucket{From: at})
	}
	last := &t[len(t)-1]
	last.N = saturatingAdd(last.N, n)
	return t
}

func (t tally) last() time.Duration {
	if len(t) == 0 {
		return 0
	}
	return t[len(t)-1].From
}

func (t tally) total() (sum uint64) {
	for _, b := range t {
		sum = saturatingAdd(sum, b.N)
	}
	return sum
}

func saturatingAdd(a, b uint64) uint64 { return a + min(b, math.MaxUint64-a) }
