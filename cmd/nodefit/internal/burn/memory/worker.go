package memory

import (
	"context"
	"math/rand/v2"
	"time"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/machine"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/pattern"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/size"
)

// leastPatterns are verified however short the time. They set every bit both ways.
const leastPatterns = 3

// nthPattern gives each pattern and then its inverse, and fresh noise as every third.
func nthPattern(n int) pattern.Pattern {
	pairs := []pattern.Pattern{
		pattern.Address(), pattern.Solid(0), pattern.Solid(0x5555555555555555), pattern.Solid(0x0101010101010101 << (n / 12 % 8)),
	}
	switch first := pairs[n/3%len(pairs)]; n % 3 {
	case 0:
		return first
	case 1:
		return first.Inverted()
	}
	return pattern.Random(rand.Uint64())
}

// A worker is one CPU's share of an area.
type worker struct {
	cpu  machine.CPU
	area *area
	// buffer is all that is mapped, and used is the start of it that has been written.
	buffer, used []byte
	// address is where the buffer would start if all were laid end to end. No two words get the same.
	address uint64
	// copySize is the area's, and copied is how much of that the trials have been through.
	copySize, copied size.Bytes
	// verified counts the patterns that have come back right.
	verified int
	// fault is the first error that it met, which ended its work.
	fault error
}

// test writes and verifies patterns for about the given time. It calls written after each.
func (w *worker) test(ctx context.Context, duration time.Duration, written func(*worker)) error {
	began := time.Now()
	current := nthPattern(0)
	// The first pattern settles how much is tested, so that there is time for the others.
	for at := size.Bytes(0); at < size.Bytes(len(w.buffer)) && ctx.Err() == nil; at += hugePage {
		if at >= 2*w.copySize && time.Since(began) > duration/leastPatterns {
			break
		}
		current.Fill(w.buffer[at:at+hugePage], w.address+uint64(at))
		w.used = w.buffer[:at+hugePage]
	}
	for last := false; !last; {
		written(w)
		last = w.verified+1 >= leastPatterns && time.Since(began) > duration
		next := nthPattern(w.verified + 1)
		for at := size.Bytes(0); at < size.Bytes(len(w.used)) && ctx.Err() == nil; at += hugePage {
			block, address := w.used[at:at+hugePage], w.address+uint64(at)
			if mismatch := current.Verify(block, address); mismatch != nil {
				return mismatch
			}
			if !last {
				next.Fill(block, address)
			}
		}
		if ctx.Err() != nil {
			break
		}
		current = next
		w.verified++
	}
	return nil
}
