//go:build cgo

package main

import (
	"time"
	"unsafe"

	"nodefit.io/nodefit/internal/cudatask"
)

const (
	// launchTime is long enough to keep the GPU busy, and well below the limit on a GPU with a screen.
	launchTime = 100 * time.Millisecond
	// The first launches are short, while the right number of rounds is found.
	leastLaunches = 9
	maxGrowth     = 32
	maxRounds     = 1 << 20
)

// testProducts has every warp solve problems and check its own answers, with new problems at each launch.
func (s *session) testProducts(g *gpu, ptx string) error {
	kernels, err := g.compile(ptx, "product")
	if err != nil {
		return err
	}
	onHost := new(problems)
	onGPU, err := g.allocate(uint64(unsafe.Sizeof(*onHost)))
	if err != nil {
		return err
	}
	defer g.free(onGPU)
	rounds := uint64(1)
	solve := func() error { return g.run(kernels[0], onGPU.address, rounds, g.tally.address) }

	s.start(cudatask.Route{})
	// Matrices of zeros, with an answer that is not.
	for i := range onHost {
		onHost[i].answer[0][0] = 1
	}
	if err := write(g.context, onGPU, onHost); err != nil {
		return err
	}
	if err := g.expectWrong(solve); err != nil {
		return err
	}

	return s.measure(leastLaunches, func(int) (cudatask.Sample, error) {
		onHost.randomize()
		if err := write(g.context, onGPU, onHost); err != nil {
			return cudatask.Sample{}, err
		}
		perRound := float64(g.warps()) * operationsPerProblem
		sample, err := g.sample(perRound*float64(rounds), solve)
		fitting := uint64(sample.Rate * launchTime.Seconds() / perRound)
		rounds = max(1, min(fitting, rounds*maxGrowth, maxRounds))
		return sample, err
	})
}
