package storage

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/mounts"
)

// These say how old the copy of the mount table may be. The table grows to
// megabytes with many pods, so it is rarely read while all is well. A fault is
// judged by a recent copy, which a flood of faults can share.
const (
	FaultMaxAge = 5 * time.Second
	IdleMaxAge  = time.Hour
)

var errTableHangs = fmt.Errorf("reading it gives %w", host.ErrHung)

// A Reader keeps a copy of the mount table for both Check and ReadLog. A read
// may hang, so each of them waits for it only as long as it can afford.
type Reader struct {
	host    *host.Host
	locator mounts.Locator

	mu   sync.Mutex // guards the rest
	read host.Call[*Table]
	// ended is closed when the latest read ends. It is nil before the first.
	ended chan struct{}
	// err and readAt are from the latest read that has ended. copy is from the latest good one.
	err    error
	readAt time.Duration
	copy   *Table
}

// NewReader returns a Reader for the folders that a [mounts.Locator] finds with these settings.
func NewReader(h *host.Host, kubeletRoot string, paths []string) *Reader {
	return &Reader{host: h, locator: mounts.Locator{Host: h, KubeletRoot: kubeletRoot, Paths: paths}, copy: &Table{}}
}

// Get returns the best copy that there is, which is never nil. The error says why it is not one
// from within maxAge. A read is waited for until it has taken patience, or ctx ends.
func (r *Reader) Get(ctx context.Context, maxAge, patience time.Duration) (*Table, error) {
	if ended, age := r.refresh(maxAge); ended != nil && age < patience {
		select {
		case <-ended:
		case <-time.After(patience - age):
		case <-ctx.Done():
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.collect()
	if !r.read.Idle() {
		return r.copy, errTableHangs
	}
	return r.copy, r.err
}

// refresh starts a read if one is due. If one is under way, it returns its channel and its age.
func (r *Reader) refresh(maxAge time.Duration) (ended <-chan struct{}, age time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.collect()
	if r.err != nil {
		maxAge = FaultMaxAge
	}
	if r.read.Idle() && (r.ended == nil || r.host.Uptime()-r.readAt >= maxAge) {
		done := make(chan struct{})
		r.ended = done
		r.read.Start(r.load, func() { close(done) })
	}
	if r.read.Idle() {
		return nil, 0
	}
	return r.ended, r.read.Age()
}

// collect takes the outcome of a read that has ended. The caller must hold r.mu.
func (r *Reader) collect() {
	// A read may have ended long before anyone asks for it.
	age := r.read.Age()
	answer, ended := r.read.Collect()
	if !ended {
		return
	}
	r.err, r.readAt = answer.Err, r.host.Uptime()-(age-answer.Took)
	if answer.Value != nil && (r.err == nil || len(r.copy.Folders) == 0) {
		r.copy = answer.Value
	}
}

// load reads the table. With an error, it may still return what it knows of the needed filesystems.
func (r *Reader) load() (*Table, error) {
	t := &Table{volumes: map[string]bool{}}
	var err error
	// The read outlives its callers, so it has no context. Locate has a time limit of its own.
	t.Folders, err = r.locator.Locate(context.Background(), t.note)
	if errors.Is(err, mounts.ErrLookupHangs) {
		// A lookup hangs when the disk or server under it has died, which is when this matters most.
		t.Folders, _ = r.locator.Guess() // without them, no filesystem is known
	} else if err != nil {
		return nil, err
	}
	t.Needed = filesystemsOf(r.host, t.Folders)
	return t, err
}
