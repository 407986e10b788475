//go:build cgo

package main

import (
	"cmp"

	"nodefit.io/nodefit/internal/cudatask"
)

const (
	// The test takes up to 15 sixteenths of the free memory, and leaves the rest to the driver.
	memoryShares  = 16
	maxChunkBytes = 1 << 30 // as memory.ptx requires
	pageBytes     = 4 << 10

	patternsPerCycle = 6
)

// testMemory writes each pattern to all of the memory before it reads any back, so that what it
// reads has long left the GPU's cache.
func (s *session) testMemory(g *gpu) error {
	chunks, err := g.allocateMost()
	defer func() {
		for _, chunk := range chunks {
			g.free(chunk)
		}
	}()
	if err != nil {
		return err
	}
	s.start(cudatask.Route{})
	p := randomPattern()
	if err := g.expectWrong(func() error { return cmp.Or(g.queueFill(chunks[0], p), g.queueCheck(chunks[0], p.inverse())) }); err != nil {
		return err
	}
	bytesMoved := 2 * float64(len(chunks)) * float64(chunks[0].size)
	return s.measure(patternsPerCycle, func(n int) (cudatask.Sample, error) {
		// Each pattern is followed by its inverse, so that every bit has to change.
		switch n % patternsPerCycle {
		case 0:
			p = pattern{}
		case 2:
			p = pattern{flip: 0x55555555}
		case 4:
			p = randomPattern()
		default:
			p = p.inverse()
		}
		return g.sample(bytesMoved, func() error {
			return cmp.Or(forEachChunk(chunks, p, g.queueFill), forEachChunk(chunks, p, g.queueCheck))
		})
	})
}

// forEachChunk gives each chunk a seed of its own, or two that shared their cells would agree.
func forEachChunk(chunks []buffer, p pattern, queue func(buffer, pattern) error) error {
	for _, chunk := range chunks {
		if err := queue(chunk, p); err != nil {
			return err
		}
		p.seed++
	}
	return nil
}

// allocateMost returns chunks of one size. It returns those that it got even with an error.
func (g *gpu) allocateMost() (chunks []buffer, err error) {
	free, _, err := g.memory()
	if err != nil {
		return nil, err
	}
	size := max(min(free/memoryShares, maxChunkBytes)/pageBytes, 1) * pageBytes
	wanted := max(int(free/memoryShares*(memoryShares-1)/size), 1)
	for range wanted {
		chunk, err := g.allocate(size)
		if err != nil {
			// Not all that is free can always be had.
			if asFailure(err).Code == cudatask.OutOfMemory && len(chunks) > wanted*3/4 {
				break
			}
			return chunks, err
		}
		chunks = append(chunks, chunk)
	}
	return chunks, nil
}
