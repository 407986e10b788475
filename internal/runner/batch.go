package runner

import (
	"sync/atomic"
	"time"
)

// batchLimit is the longest that a clean check waits for the others of its batch.
const batchLimit = 50 * time.Millisecond

// A batch is the checks that their intervals made due at one moment. On a healthy node a score of
// them end within milliseconds, and judging the whole node after each would cost more than they do.
// So they wake the Runner's goroutine once, when the last has ended or at the deadline.
//
// A check with a warning, a failure or an error wakes it at once. One that an event, a timer or a
// pending gate waits for is in no batch.
type batch struct {
	deadline time.Time
	signal   func()
	running  atomic.Int32
}

// open reports whether checks may still be holding back a wake-up. It may be called on a nil batch.
func (b *batch) open(now time.Time) bool {
	return b != nil && b.running.Load() > 0 && now.Before(b.deadline)
}

// join adds a check, which calls the returned function when it has ended.
func (b *batch) join() func(clean bool) {
	b.running.Add(1)
	return func(clean bool) {
		b.running.Add(-1)
		if !clean || !b.open(time.Now()) {
			b.signal()
		}
	}
}
