package statefile

import (
	"context"
	"sync/atomic"
	"time"
)

// retryEvery is how often a write that failed is tried again.
const retryEvery = 10 * time.Second

// A Saver writes a File in the background, so that a slow disk delays no verdict.
type Saver struct {
	file    *File
	pending chan []byte
	failing atomic.Bool
}

// NewSaver returns a Saver that does nothing until it is run.
func NewSaver(file *File) *Saver { return &Saver{file: file, pending: make(chan []byte, 1)} }

// Save replaces whatever is still waiting to be written. Only one goroutine may call it.
func (s *Saver) Save(data []byte) {
	select {
	case <-s.pending:
	default:
	}
	s.pending <- data
}

// Failing reports whether the latest write failed.
func (s *Saver) Failing() bool { return s.failing.Load() }

// Run writes until ctx ends, and then once more if something is waiting. It calls failed when
// a write fails, unless the write before it failed too.
func (s *Saver) Run(ctx context.Context, failed func(error)) {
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
		err := s.file.Write(data)
		if wasFailing := s.failing.Swap(err != nil); err != nil && !wasFailing {
			failed(err)
		}
		if err != nil {
			retry = time.After(retryEvery)
		} else {
			data, retry = nil, nil
		}
	}
}
