package burn

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// Progress says where to show what is being tested.
type Progress struct {
	To io.Writer
	// Live keeps one line of a terminal up to date. Otherwise there is a plain line now and then.
	Live bool
}

const (
	eraseLine = "\r\x1b[K"
	// quietEnd is the last part of a test, in which there is no plain line. A pod's log merges two
	// pipes, so a line written just before the report might land inside it.
	quietEnd = 3 * time.Second
)

// show tells of one test until stop is called. Nothing is written once stop has returned.
func (p Progress) show(title string, duration time.Duration) (stop func()) {
	began := time.Now()
	every := max(10*time.Second, duration/10)
	if p.Live {
		every = time.Second
	}
	write := func(spent time.Duration) {
		line := fmt.Sprintf("%s: %v of %v", title, spent.Round(time.Second), max(time.Second, duration.Round(time.Second)))
		switch {
		case p.Live:
			fmt.Fprint(p.To, eraseLine+line)
		case spent == 0 || spent < duration-quietEnd:
			fmt.Fprintln(p.To, line)
		}
	}
	write(0)

	done := make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() {
		for ticks := time.Tick(every); ; {
			select {
			case <-ticks:
				write(time.Since(began))
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		writer.Wait()
		if p.Live {
			fmt.Fprint(p.To, eraseLine)
		}
	}
}
