package statefile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes/host"
)

const (
	// openLimit is how long an agent's start waits for the folder.
	openLimit = 2 * time.Second
	// turnPoll is how often an agent looks whether the one before it has stopped.
	turnPoll = 250 * time.Millisecond
)

// A Folder is an agent's hold on its state folder, which may hang at any moment.
//
//	Open ──▶ the file is read ──────────────▶ the agent may write it
//	  └────▶ no answer, or left in place ──▶ OpenLate ──┘
//
// Nothing may be written before the file has been read, or a good one would be replaced by what
// little the agent knows without it. Only one goroutine at a time may use a Folder.
type Folder struct {
	dir, node string
	// nameLock and folderLock are nil while they are not held.
	nameLock, folderLock io.Closer
	call                 host.Call[attempt]
}

// Opened is what a Folder held.
type Opened struct {
	// File is nil if it cannot be written yet.
	File *File
	// Content is what applies to the Folder's node. If it was lost or cannot be read yet,
	// Unreadable says why.
	Content    Content
	Unreadable error
	// These are the same for the journal.
	HistoryFile       *File
	History           nodeapi.History
	HistoryUnreadable error
}

// An attempt is the outcome of one try to lock the folder and read its file.
type attempt struct {
	Opened
	lock    io.Closer
	lockErr error
}

// NewFolder returns the Folder of the named node's agent. It does no I/O.
func NewFolder(dir, node string) *Folder { return &Folder{dir: dir, node: node} }

// Open waits until no other agent is using the folder, and reads the file. It does not wait for
// a folder that hangs. It fails only if ctx ends.
func (f *Folder) Open(ctx context.Context) (Opened, error) {
	for waited := false; ; waited = true {
		opened, err := f.tryWithinLimit(ctx)
		if !errors.Is(err, ErrInUse) {
			return opened, err
		}
		if !waited {
			slog.Info("another agent is using the state folder; waiting for it to stop", "dir", f.dir)
		}
		if err := sleep(ctx, turnPoll); err != nil {
			return Opened{}, err
		}
	}
}

func (f *Folder) tryWithinLimit(ctx context.Context) (Opened, error) {
	if f.nameLock == nil {
		lock, err := lockName(f.dir, f.node)
		if errors.Is(err, ErrInUse) {
			return Opened{}, err
		}
		f.nameLock = lock // after any other error, the folder's own lock has to do
	}
	limited, cancel := context.WithTimeout(ctx, openLimit)
	defer cancel()
	opened, err := f.try(limited)
	if errors.Is(err, host.ErrHung) {
		return Opened{Unreadable: fmt.Errorf("%s: no answer in %v", f.dir, openLimit)}, ctx.Err()
	}
	return opened, err
}

// OpenLate follows an Open that gave no File, and waits until there is one. It returns ErrInUse
// if another agent has locked the folder first. The caller must then stop.
func (f *Folder) OpenLate(ctx context.Context) (Opened, error) {
	for {
		opened, err := f.try(ctx)
		if err != nil || opened.File != nil {
			return opened, err
		}
		if err := sleep(ctx, retryEvery); err != nil {
			return Opened{}, err
		}
	}
}

// try makes an attempt, or goes on waiting for the one that hangs.
func (f *Folder) try(ctx context.Context) (Opened, error) {
	dir, node, lock := f.dir, f.node, f.folderLock
	f.call.Start(func() (attempt, error) { return lockAndRead(dir, node, lock) }, nil)
	if err := f.call.Wait(ctx); err != nil {
		return Opened{}, err
	}
	answer, _ := f.call.Collect()
	a := answer.Value
	f.folderLock = a.lock
	if a.lockErr != nil && a.File != nil {
		slog.Warn("cannot lock the state folder", "err", a.lockErr)
	}
	return a.Opened, answer.Err
}

// lockAndRead is given the folder's lock if that is held already.
func lockAndRead(dir, node string, lock io.Closer) (attempt, error) {
	a := attempt{lock: lock}
	// Twice, because a call that hung often fails at the moment when its folder comes back.
	for range 2 {
		if a.lock == nil {
			a.lock, a.lockErr = lockFolder(dir)
		}
	}
	if errors.Is(a.lockErr, ErrInUse) {
		return attempt{}, ErrInUse
	}
	a.File, a.Content, a.Unreadable = Open(dir)
	a.Content = a.Content.For(node)
	if a.File != nil {
		a.HistoryFile, a.History, a.HistoryUnreadable = openHistory(dir, node)
	}
	return a, nil
}

// Close lets the next agent in. The end of the process is not enough: a thread that hangs in
// the kernel keeps every descriptor open.
func (f *Folder) Close() {
	if f.nameLock != nil {
		f.nameLock.Close()
	}
	if lock := f.folderLock; lock != nil {
		ctx, cancel := context.WithTimeout(context.Background(), openLimit)
		defer cancel()
		var closing host.Call[struct{}]
		_, _ = closing.Do(ctx, func() (struct{}, error) { return struct{}{}, lock.Close() }) // nothing was written through it
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
