//go:build cgo

package main

import (
	"math"

	"nodefit.io/nodefit/internal/cudatask"
)

// A tally is where kernels count wrong results. They know its fields by their offsets.
type tally struct {
	count     uint64 // at 0
	bits      uint32 // at 8
	lowestSM  uint32 // at 12
	highestSM uint32 // at 16
}

// sample times the kernels that queue starts, and returns what they found wrong. The work that
// they do is in bytes or operations.
func (g *gpu) sample(work float64, queue func() error) (cudatask.Sample, error) {
	t := tally{lowestSM: math.MaxUint32}
	if err := write(g.context, g.tally, &t); err != nil {
		return cudatask.Sample{}, err
	}
	elapsed, err := g.timed(queue)
	if err != nil {
		return cudatask.Sample{}, err
	}
	err = read(g.context, g.tally, &t)
	return cudatask.Sample{
		Rate:  work / elapsed.Seconds(),
		Wrong: cudatask.Wrong{Count: t.count, Bits: t.bits, LowestSM: min(t.lowestSM, t.highestSM), HighestSM: t.highestSM},
	}, err
}

// expectWrong runs kernels on data that is wrong on purpose. Without this, a kernel that did
// nothing at all would pass.
func (g *gpu) expectWrong(queue func() error) error {
	sample, err := g.sample(0, queue)
	if err == nil && sample.Wrong.Count == 0 {
		return cudatask.Failf("a kernel did not notice data that was wrong on purpose")
	}
	return err
}
