package statefile

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

const (
	// retryEvery is how often an access that failed is tried again.
	retryEvery = 10 * time.Second
	// writeLimit is how long a write may take before it is reported. A busy disk needs seconds.
	writeLimit = 10 * time.Second
)

// A Saver writes a File in the background, so that a slow disk delays no verdict.
type Saver struct {
	pending chan []byte
	failing atomic.Bool
}

// NewSaver returns a Saver that does nothing until it is run.
func NewSaver() *Saver { return &Saver{pending: make(chan []byte, 1)} }

// Save replaces whatever is still waiting to be written. Only one goroutine may call it.
func (s *Saver) Save(data []byte) {
	select {
	case <-s.pending:
	default:
	}
	s.pending <- data
}

// Failing reports whether the latest write failed, or hangs.
func (s *Saver) Failing() bool { return s.failing.Load() }

// Run writes until ctx ends, and then once more if something is waiting. It calls failed when
// a write fails, unless the write before it failed too.
func (s *Saver) Run(ctx context.Context, file *File, failed func(error)) {
	var data []byte
	var retry <-chan time.Time
	for ended := false; !ended; {
		select {
		case data = <-s.pending:
		case <-retry:
		case <-ctx.Done():
			ended = true
			select {
			case data = <-s.pending:
			default:
			}
		}
		if data == nil {
			continue
		}
		if s.write(file, data, failed) != nil {
			retry = time.After(retryEvery)
		} else {
			data, retry = nil, nil
		}
	}
}

// write returns when the write does. If that takes too long, it reports a failure meanwhile.
func (s *Saver) write(file *File, data []byte, failed func(error)) error {
	report := func(err error) {
		if wasFailing := s.failing.Swap(err != nil); err != nil && !wasFailing {
			failed(err)
		}
	}
	done := make(chan error, 1)
	go func() { done <- file.Write(data) }()
	for limit := time.After(writeLimit); ; {
		select {
		case <-limit:
			report(fmt.Errorf("write %s: no answer in %v", file.path, writeLimit))
		case err := <-done:
			report(err)
			return err
		}
	}
}
