package app

import (
	"bytes"
	"fmt"
	"io"
	"sync/atomic"
	"time"
)

const (
	logQueueSize = 512
	// logPatience is the longest that anything waits for the log to be read.
	logPatience = 200 * time.Millisecond
)

// A logQueue writes log lines from a goroutine of its own, and drops those that do not fit. The
// container runtime stops reading them when its disk hangs, and that must not stop the verdicts.
type logQueue struct {
	// lines ends with nil.
	lines   chan []byte
	dropped atomic.Int64
	done    chan struct{}
}

func newLogQueue(out io.Writer) *logQueue {
	q := &logQueue{lines: make(chan []byte, logQueueSize), done: make(chan struct{})}
	go func() {
		defer close(q.done)
		for line := <-q.lines; line != nil; line = <-q.lines {
			_, _ = out.Write(line) // there is nowhere to report an error
			if dropped := q.dropped.Swap(0); dropped > 0 {
				fmt.Fprintf(out, "level=WARN msg=\"the log was not being read, and lines were dropped\" lines=%d\n", dropped)
			}
		}
	}()
	return q
}

// Write waits a little if the queue is full, but not once lines are being dropped.
func (q *logQueue) Write(line []byte) (int, error) {
	if q.dropped.Load() > 0 {
		q.dropped.Add(1)
		return len(line), nil
	}
	select {
	case q.lines <- bytes.Clone(line):
	case <-time.After(logPatience):
		q.dropped.Add(1)
	}
	return len(line), nil
}

// stop waits a little for the queued lines to be written.
func (q *logQueue) stop() {
	limit := time.After(logPatience)
	select {
	case q.lines <- nil:
	case <-limit:
		return
	}
	select {
	case <-q.done:
	case <-limit:
	}
}
