package reporter

import "context"

// A signal wakes a goroutine and never blocks the sender. Notifications that
// arrive before the receiver wakes count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// wait blocks until a notification arrives. It returns false if ctx ends first.
func (s signal) wait(ctx context.Context) bool {
	select {
	case <-s:
		return true
	case <-ctx.Done():
		return false
	}
}
