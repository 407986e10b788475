package runner

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"nodefit.io/nodefit/probes/host"
)

const (
	reopenDelay = 5 * time.Second
	// A chunk is passed on once it holds this many bytes.
	maxChunk = 16 << 10
	// overhead is about what a record, a chunk or a finding takes in memory, apart from its text.
	overhead = 128
)

// A chunk is a run of the kernel log's records. Followers share it, so it is never changed.
type chunk struct {
	records []host.Record
	size    int
	// since is when its reader was last at the end of the log.
	since time.Time
	// first says that it begins at the start of the log. last says that there was no more to read.
	first, last bool
}

// readChunks reads the log to its end, and passes on chunks that are dated since. The final
// one, which may be empty, is returned instead. If ctx ends first, that one is not marked last.
func readChunks(ctx context.Context, log *host.Log, since time.Time, first bool, pass func(*chunk)) (final *chunk, err error) {
	c := &chunk{size: overhead, since: since, first: first}
	for !c.last && ctx.Err() == nil {
		var more bool
		more, err = log.Read(func(rec host.Record) {
			c.records = append(c.records, rec)
			c.size += overhead + len(rec.Text)
			if c.size >= maxChunk {
				pass(c)
				c = &chunk{size: overhead, since: since}
			}
		})
		c.last = !more
	}
	return c, err
}

// A logFeed reads the kernel log once for all followers. It runs no probe's code and waits for
// no follower, so nothing that a probe does can hold it up.
type logFeed struct {
	host *host.Host
	// signal wakes the Runner's goroutine.
	signal func()
	// rewinds asks for a new pass: a reading of the log from its start.
	rewinds chan struct{}

	mu        sync.Mutex // guards the rest
	followers []*follower
	endPass   context.CancelFunc
	status    feedStatus
}

// feedStatus is how the reading of the log is going.
type feedStatus struct {
	err error
	// readingSince is when the feed was last at the end of the log; zero if it is there now.
	readingSince time.Time
	// lost counts the records that the kernel overwrote before they were read.
	lost uint64
}

func newLogFeed(h *host.Host, signal func()) *logFeed {
	return &logFeed{host: h, signal: signal, rewinds: make(chan struct{}, 1), endPass: func() {}}
}

// run feeds the followers until ctx ends. It does not open the log until there is one.
func (l *logFeed) run(ctx context.Context) {
	var reopen <-chan time.Time
	for {
		select {
		case <-l.rewinds:
		case <-reopen:
		case <-ctx.Done():
			return
		}
		pass, endPass := context.WithCancel(ctx)
		l.mu.Lock()
		l.endPass = endPass
		l.mu.Unlock()

		reopen = nil
		if err := l.follow(pass); err != nil {
			reopen = time.After(reopenDelay)
		}
		endPass()
	}
}

// follow reads the log from its start, until that fails or ctx ends.
func (l *logFeed) follow(ctx context.Context) error {
	since := l.beginReading()
	log, err := l.host.OpenLog()
	if err != nil {
		l.endReading(&chunk{size: overhead, since: since, first: true, last: true}, err)
		return err
	}
	defer log.Close()
	for first := true; ; first = false {
		final, err := readChunks(ctx, log, since, first, func(c *chunk) {
			l.offer(c)
			runtime.Gosched() // on the agent's one thread, let the followers keep up
		})
		l.noteLost(log.Lost())
		l.endReading(final, err)
		if err != nil {
			return err
		}
		log.Wait(ctx)
		if ctx.Err() != nil {
			return nil
		}
		since = l.beginReading()
	}
}

func (l *logFeed) beginReading() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.status.readingSince = time.Now()
	return l.status.readingSince
}

// endReading sets the status before the followers hear of the end, which lets checks begin.
func (l *logFeed) endReading(final *chunk, err error) {
	l.mu.Lock()
	l.status.readingSince = time.Time{}
	if final.last {
		l.status.err = err
	}
	l.mu.Unlock()
	l.offer(final)
}

func (l *logFeed) offer(c *chunk) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.followers {
		f.offer(c)
	}
}

// noteLost takes one reader's count. The counts are not added up, since each pass may find the same gaps.
func (l *logFeed) noteLost(lost uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if lost > l.status.lost {
		l.status.lost = lost
		l.signal()
	}
}

func (l *logFeed) currentStatus() feedStatus {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.status
}

func (l *logFeed) countFollowers() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.followers)
}

// join feeds a follower from the start of the log, until ctx ends.
func (l *logFeed) join(ctx context.Context, f *follower) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.followers = append(l.followers, f)
	l.endPass()
	notify(l.rewinds)
	context.AfterFunc(ctx, func() { l.leave(f) })
}

func (l *logFeed) leave(f *follower) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.followers = slices.DeleteFunc(l.followers, func(other *follower) bool { return other == f })
	if len(l.followers) == 0 {
		l.endPass()
	}
}

// notify leaves a token in a channel that holds one.
func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
