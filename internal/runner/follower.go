package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

const (
	// maxQueued is how many bytes of the log are kept for a probe that has fallen behind. Any
	// more are left in the kernel's buffer.
	maxQueued = 1 << 20
	// maxFound is how many bytes of findings may wait for Poll before the follower does.
	// maxFoundInAll is the same for all followers together.
	maxFound      = 256 << 10
	maxFoundInAll = 2 << 20
	// foundDelay is how long findings may wait for more while the probe is still reading. Each
	// signal costs the Runner's goroutine a whole step, which in a flood would slow the reading.
	foundDelay = 50 * time.Millisecond
	// stuckAfter is how long a probe may take to be built, or to read one chunk.
	stuckAfter = 5 * time.Second
	// catchUpLimit is how long a check waits for a log that floods faster than it is read.
	catchUpLimit = 15 * time.Second
)

var (
	errStuck       = errors.New("the probe hangs on a record of the kernel log")
	errBehind      = errors.New("the kernel log has not been read to its end for " + catchUpLimit.String())
	errOverwritten = errors.New("the probe fell behind, and the kernel overwrote log records that it had not read")
)

// A follower gives the kernel log to one probe, in a goroutine of that probe's own.
//
//	feed ──offer──▶ queue ──ReadLog──▶ found ──takeFound──▶ Runner
//
// When the queue is full, the follower takes no more from the feed. Once the probe has worked
// through it, the follower opens the log itself to read what it has missed.
type follower struct {
	*matcher
	reader probes.LogReader
	feed   *logFeed
	// offered and taken wake the goroutine when there is more in queue, and less in found.
	offered, taken chan struct{}

	// These belong to the goroutine. shown covers all that the probe has been given. The records
	// under beforePass come again in the feed's present pass, and those under readAlone may yet
	// come from the feed.
	shown, beforePass, readAlone mark
	// These signal the Runner: watchdog after stuckAfter, and flush after foundDelay.
	watchdog, flush *time.Timer

	mu     sync.Mutex // guards the rest
	queue  []*chunk
	queued int
	// started is set once the feed has begun a pass for this follower.
	started, overflowed bool
	found               []verdict.Sighting
	foundSize           int
	// full is set while the goroutine waits for found to be taken.
	full bool
	// behindSince is when the probe was last at the end of the log; zero if it is there now.
	behindSince time.Time
	// readingSince is when the probe was given its present chunk; zero if it has none.
	readingSince time.Time
	// caughtUp is set once the probe has had the records that were there at the start.
	caughtUp bool
	// awaited says that the Runner wants to know when the probe reaches the end.
	awaited bool
}

func newFollower(m *matcher, reader probes.LogReader, feed *logFeed) *follower {
	return &follower{
		matcher: m, reader: reader, feed: feed, behindSince: time.Now(),
		offered: make(chan struct{}, 1), taken: make(chan struct{}, 1),
	}
}

// run follows the log until ctx ends and ReadLog has returned.
func (f *follower) run(ctx context.Context) {
	f.watchdog, f.flush = time.AfterFunc(stuckAfter, f.feed.signal), time.AfterFunc(foundDelay, f.feed.signal)
	f.watchdog.Stop()
	f.flush.Stop()
	f.feed.join(ctx, f)
	for ctx.Err() == nil {
		switch c, overflowed := f.next(); {
		case c != nil:
			f.readFromFeed(ctx, c)
		case overflowed:
			f.catchUp(ctx)
		default:
			select {
			case <-f.offered:
			case <-ctx.Done():
			}
		}
	}
}

// offer queues a chunk if there is room. It never waits.
func (f *follower) offer(c *chunk) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.started = f.started || c.first
	if !f.started || f.overflowed {
		return
	}
	if f.behindSince.IsZero() {
		f.behindSince = c.since
	}
	f.overflowed = f.queued+c.size > maxQueued
	if !f.overflowed {
		f.queue, f.queued = append(f.queue, c), f.queued+c.size
	}
	notify(f.offered)
}

// next takes the oldest chunk. If there is none, it reports whether any were left out, and
// starts queueing again. So the queue holds all that catchUp, which comes next, does not find.
func (f *follower) next() (c *chunk, overflowed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.queue) == 0 {
		overflowed, f.overflowed = f.overflowed, false
		return nil, overflowed
	}
	c, f.queue[0] = f.queue[0], nil
	f.queue, f.queued = f.queue[1:], f.queued-c.size
	return c, false
}

func (f *follower) readFromFeed(ctx context.Context, c *chunk) {
	if c.first {
		f.beforePass = f.shown
	}
	f.read(ctx, c)
	if c.last {
		f.beforePass = mark{}
		f.reachedEnd()
	}
}

// catchUp reads the records that the queue had no room for.
func (f *follower) catchUp(ctx context.Context) {
	f.readAlone = f.shown
	if err := f.readOwnLog(ctx); err != nil {
		f.noteMiss(fmt.Errorf("the probe fell behind, and cannot read the kernel log again: %w", err))
	}
	f.readAlone = f.shown
	f.reachedEnd()
}

func (f *follower) readOwnLog(ctx context.Context) error {
	log, err := f.feed.host.OpenLog()
	if err != nil {
		return err
	}
	defer log.Close()
	read := func(c *chunk) {
		if c.first && len(c.records) > 0 && f.shown.Seq > 0 && c.records[0].Position.Seq > f.shown.Seq+1 {
			f.noteMiss(errOverwritten)
		}
		f.read(ctx, c)
	}
	final, err := readChunks(ctx, log, time.Now(), true, read)
	read(final)
	f.feed.noteLost(log.Lost())
	return err
}

// read gives the probe those of a chunk's records that it has not had. It may hang.
func (f *follower) read(ctx context.Context, c *chunk) {
	f.setReadingSince(time.Now())
	defer f.setReadingSince(time.Time{})
	f.watchdog.Reset(stuckAfter)
	defer f.watchdog.Stop()
	share := min(maxFound, maxFoundInAll/max(1, f.feed.countFollowers()))
	for _, rec := range c.records {
		if f.isNew(rec.Position) && ctx.Err() == nil {
			f.shown.add(rec.Position)
			f.match(f.reader, rec, func(s verdict.Sighting) { f.addFound(ctx, s, share) })
		}
	}
}

func (f *follower) isNew(p host.Position) bool {
	return !f.beforePass.covers(p) && !f.readAlone.covers(p)
}

func (f *follower) setReadingSince(t time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.readingSince = t
}

// reachedEnd notes that the probe has read all that there was, unless more has come since.
func (f *follower) reachedEnd() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.caughtUp = true
	switch {
	case len(f.queue) > 0:
		f.behindSince = f.queue[0].since
	case !f.overflowed:
		f.behindSince = time.Time{}
	}
	if f.awaited || len(f.found) > 0 && len(f.queue) == 0 {
		f.awaited = false
		f.flush.Stop()
		f.feed.signal()
	}
}

// addFound makes sure that the Runner hears of a sighting, even if the probe hangs on the next record.
// Once share bytes of findings are waiting, it waits until they are taken.
func (f *follower) addFound(ctx context.Context, s verdict.Sighting, share int) {
	f.mu.Lock()
	f.found = append(f.found, s)
	f.foundSize += 2*overhead + len(s.Finding.Subject) + len(s.Finding.Message)
	f.full = f.foundSize >= share
	first, full := len(f.found) == 1, f.full
	f.mu.Unlock()
	if first {
		f.flush.Reset(foundDelay)
	}
	if full {
		f.feed.signal()
		select {
		case <-f.taken:
		case <-ctx.Done():
		}
	}
}

func (f *follower) takeFound() []verdict.Sighting {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.full {
		notify(f.taken)
	}
	found := f.found
	f.found, f.foundSize, f.full = nil, 0, false
	return found
}

// lag says why the probe is too far behind the log to be called healthy, if it is.
func (f *follower) lag(now time.Time) error {
	feed := f.feed.currentStatus()
	f.mu.Lock()
	defer f.mu.Unlock()
	var err error
	switch {
	case hasLasted(f.readingSince, stuckAfter, now):
		err = errStuck
	case hasLasted(f.behindSince, catchUpLimit, now), hasLasted(feed.readingSince, catchUpLimit, now):
		err = errBehind
	}
	f.awaited = f.awaited || err != nil
	return err
}

// hasRead reports whether the probe has had the records that were read by a moment. If not, the
// Runner is signalled when it may have.
func (f *follower) hasRead(by time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	done := f.caughtUp && (f.behindSince.IsZero() || f.behindSince.After(by))
	f.awaited = f.awaited || !done
	return done
}

func hasLasted(since time.Time, limit time.Duration, now time.Time) bool {
	return !since.IsZero() && now.Sub(since) >= limit
}
