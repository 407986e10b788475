package runner

import (
	"context"
	"errors"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/contain"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

const (
	reopenDelay = 5 * time.Second
	// catchUpLimit is how long checks wait for a log that floods faster than it is read.
	catchUpLimit = 15 * time.Second
	// unknownAfterCrash is how long a probe stays unknown after crashing on a record.
	unknownAfterCrash = 10 * time.Minute
)

var errBehind = errors.New("the log grows faster than it can be read")

// Resume says up to which record the log has already counted for a probe.
type Resume func(probe string) host.Position

// logFollower is the only reader of the kernel log. Its goroutine matches records and sends
// batches. The backlog and the status belong to the Runner's goroutine.
type logFollower struct {
	batches chan logBatch
	cancel  context.CancelFunc
	done    chan struct{}
	// unsent is what the goroutine had found when it was stopped.
	unsent []verdict.Sighting

	// backlog was found before a reload, for probes that will not see those records again.
	backlog []verdict.Sighting
	logStatus
}

// logStatus is how the reading of the log has gone so far.
type logStatus struct {
	// caughtUp is set once the records that were there at the start have been read.
	caughtUp bool
	err      error
	// lost counts the records that the kernel overwrote before they were read.
	lost uint64
	// crashes holds the latest panic of each probe's ReadLog.
	crashes map[string]crash
}

type crash struct {
	err error
	at  time.Time
}

// A logBatch is what one read of the log found.
type logBatch struct {
	sightings []verdict.Sighting
	logStatus
}

// A matcher is one probe's view of the log.
type matcher struct {
	name   string
	reader probes.LogReader
	resume host.Position
	// shown is the last record that the probe was given, so that it gets none twice if the log
	// is opened again.
	shown *host.Position
}

func followLog(ctx context.Context, h *host.Host, tasks []*task, resume Resume, signal func()) *logFollower {
	var matchers []matcher
	for _, t := range tasks {
		if reader, ok := t.probe.(probes.LogReader); ok {
			matchers = append(matchers, matcher{t.config.Name, reader, resume(t.config.Name), &t.shown})
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	f := &logFollower{batches: make(chan logBatch, 1), cancel: cancel, done: make(chan struct{})}
	// While the channel is full the reader waits, and new records stay in the kernel's buffer.
	send := func(b logBatch) {
		select {
		case f.batches <- b:
			signal()
		case <-ctx.Done():
			f.unsent = append(f.unsent, b.sightings...)
		}
	}
	go func() {
		defer close(f.done)
		for len(matchers) > 0 && ctx.Err() == nil {
			send(logBatch{logStatus: logStatus{caughtUp: true, err: readLog(ctx, h, matchers, send)}})
			select {
			case <-time.After(reopenDelay):
			case <-ctx.Done():
			}
		}
	}()
	return f
}

// readLog follows the log until it fails or ctx ends.
func readLog(ctx context.Context, h *host.Host, matchers []matcher, send func(logBatch)) error {
	log, err := h.OpenLog()
	if err != nil {
		return err
	}
	defer log.Close()
	var last host.Position
	defer func() {
		for _, m := range matchers {
			if last.After(*m.shown) {
				*m.shown = last
			}
		}
	}()
	var sent logStatus
	for opened := time.Now(); ctx.Err() == nil; {
		b := logBatch{logStatus: logStatus{caughtUp: sent.caughtUp, err: sent.err}}
		more, err := log.Read(func(rec host.Record) {
			last = rec.Position
			b.match(matchers, rec)
		})
		if !more {
			b.caughtUp, b.err = true, nil
		} else if !b.caughtUp && time.Since(opened) > catchUpLimit {
			b.caughtUp, b.err = true, errBehind
		}
		b.lost = log.Lost()
		if len(b.sightings)+len(b.crashes) > 0 || b.caughtUp != sent.caughtUp || !errors.Is(b.err, sent.err) || b.lost != sent.lost {
			send(b)
			sent = logStatus{caughtUp: b.caughtUp, err: b.err, lost: b.lost}
		}
		if err != nil {
			return err
		}
		if !more {
			log.Wait(ctx)
		}
	}
	return nil
}

// match gives a record to every probe that has not seen it. That includes a record that has
// already counted, because a probe may need it to understand later ones. Its findings are
// dropped.
func (b *logBatch) match(matchers []matcher, rec host.Record) {
	for _, m := range matchers {
		if !rec.Position.After(*m.shown) {
			continue
		}
		if _, crashed := b.crashes[m.name]; crashed {
			continue // one stack trace a batch is enough
		}
		var findings []probes.Finding
		err := contain.Call(func() { findings = m.reader.ReadLog(rec) })
		if err == nil && len(findings) > 0 {
			err = checkResult(probes.Result{Findings: findings})
		}
		if err != nil {
			b.noteCrash(m.name, crash{err, time.Now()})
			continue
		}
		for _, f := range findings {
			if rec.Position.After(m.resume) {
				b.sightings = append(b.sightings, verdict.Sighting{Probe: m.name, Finding: f, Position: rec.Position, At: rec.At})
			}
		}
	}
}

func (f *logFollower) drain(judge Judge) {
	for _, s := range f.backlog {
		judge.RecordLogFinding(s)
	}
	f.backlog = nil
	select {
	case b := <-f.batches:
		f.deliver(b, judge)
	default:
	}
}

// deliver takes a batch's status, and gives the judge its findings.
func (s *logStatus) deliver(b logBatch, judge Judge) {
	s.caughtUp = s.caughtUp || b.caughtUp
	s.err = b.err
	s.lost = max(s.lost, b.lost)
	for name, c := range b.crashes {
		s.noteCrash(name, c)
	}
	for _, sighting := range b.sightings {
		judge.RecordLogFinding(sighting)
	}
}

func (s *logStatus) noteCrash(probe string, c crash) {
	if s.crashes == nil {
		s.crashes = map[string]crash{}
	}
	s.crashes[probe] = c
}

// recentCrash says why a probe may have missed something in the log.
func (s *logStatus) recentCrash(probe string) error {
	if c, ok := s.crashes[probe]; ok && time.Since(c.at) < unknownAfterCrash {
		return c.err
	}
	return nil
}

func (f *logFollower) stop() (undelivered []verdict.Sighting) {
	f.cancel()
	<-f.done
	var queued logBatch
	if len(f.batches) > 0 {
		queued = <-f.batches
	}
	return slices.Concat(f.backlog, queued.sightings, f.unsent)
}
