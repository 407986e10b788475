package reporter

import (
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A backoff gives retry delays that double from initial up to limit. Each is
// shortened by up to half at random, so that agents that failed together do not
// retry together.
type backoff struct {
	initial, limit time.Duration
	last           time.Duration
}

// next returns the delay before the next attempt. If err carries a Retry-After,
// the delay is at least that long. err may be nil.
func (b *backoff) next(err error) time.Duration {
	b.last = min(max(b.initial, 2*b.last), b.limit)
	delay := b.last/2 + rand.N(b.last/2+1)
	if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
		delay = max(delay, withJitter(min(time.Duration(seconds)*time.Second, 10*time.Minute)))
	}
	return delay
}

func (b *backoff) reset() { b.last = 0 }

// withJitter makes d longer by up to a tenth, at random.
func withJitter(d time.Duration) time.Duration { return d + rand.N(d/10+1) }

// earliest returns the earliest time that is not zero, or zero if all are.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
