package memory

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/size"
)

const (
	// maxStartWait is how long a thread waits for the others.
	maxStartWait = 50 * time.Millisecond
	// blocksPerTrial makes a trial last from one to some tens of milliseconds. A longer one would
	// seldom go undisturbed.
	blocksPerTrial = 4
)

// A lap is one thread's part of a trial.
type lap struct {
	// began and ended are times since the trial was set up. busy is the thread's CPU time between them.
	began, ended, busy time.Duration
	// moved counts what was read and what was written, as STREAM does.
	moved size.Bytes
}

// copyTogether has all workers copy at the same moment. It returns zero if they were disturbed.
func (t *tester) copyTogether(ctx context.Context, workers []*worker) (gbPerSecond float64, err error) {
	laps := make([]lap, len(workers))
	setUp := time.Now()
	var ready atomic.Int64
	err = t.run(ctx, cpusOf(workers), len(workers), func(i int) {
		w, l := workers[i], &laps[i]
		ready.Add(1)
		for ready.Load() < int64(len(workers)) && time.Since(setUp) < maxStartWait {
			// Spin: a sleeping thread would wake too late.
		}
		l.began, l.busy = time.Since(setUp), -threadTime()
		if err := catchLostPage(func() error { l.moved = w.copyBlocks(); return nil }); err != nil {
			w.fault = err
		}
		l.busy, l.ended = l.busy+threadTime(), time.Since(setUp)
	})
	return bandwidth(laps), err
}

// copyBlocks goes on where the last trial ended, so what it reads has long left the cache.
func (w *worker) copyBlocks() (moved size.Bytes) {
	source, destination := w.used[:w.copySize], w.used[w.copySize:2*w.copySize]
	for range blocksPerTrial {
		moved += 2 * size.Bytes(copy(destination[w.copied:], source[w.copied:][:copyBlock]))
		w.copied = (w.copied + copyBlock) % w.copySize
	}
	return moved
}

func threadTime() time.Duration {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &ts) // fails only for a clock that does not exist
	return time.Duration(ts.Nano())
}

// bandwidth is in GB/s, from the first start to the last end. It is zero if a thread started
// late or was kept off its CPU, since the time is then not the memory's.
func bandwidth(laps []lap) float64 {
	began, ended := laps[0].began, laps[0].ended
	var moved size.Bytes
	for _, l := range laps {
		began, ended, moved = min(began, l.began), max(ended, l.ended), moved+l.moved
	}
	took := ended - began
	for _, l := range laps {
		if idle := l.ended - began - l.busy; idle >= took/10 {
			return 0
		}
	}
	return float64(moved) / took.Seconds() / 1e9
}
