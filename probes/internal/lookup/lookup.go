// Package lookup lets ReadLog consult a device's sysfs, which may hang just when
// that device logs a fault.
package lookup

import (
	"context"
	"maps"
	"time"

	"nodefit.io/nodefit/probes/host"
)

const (
	// Limit is how long a log record waits for the host. A healthy one takes milliseconds.
	Limit = time.Second
	// maxHung bounds the threads that one Set can leave in the kernel.
	maxHung = 64
)

// A Set runs reads that may hang, each under the name of what it reads. The zero
// value is ready for use. Only one goroutine at a time may use it.
type Set[T any] struct {
	hung map[string]*host.Call[T]
}

// Do returns what read does, or [host.ErrHung] after [Limit]. It returns that at
// once for as long as an earlier read of the same name hangs.
func (s *Set[T]) Do(name string, read func() T) (T, error) {
	maps.DeleteFunc(s.hung, func(_ string, call *host.Call[T]) bool { return !call.Running() })
	if s.hung[name] != nil || len(s.hung) >= maxHung {
		var none T
		return none, host.ErrHung
	}
	ctx, cancel := context.WithTimeout(context.Background(), Limit)
	defer cancel()
	call := &host.Call[T]{}
	value, err := call.Do(ctx, func() (T, error) { return read(), nil })
	if !call.Idle() {
		if s.hung == nil {
			s.hung = map[string]*host.Call[T]{}
		}
		s.hung[name] = call
	}
	return value, err
}
