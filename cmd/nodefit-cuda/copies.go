//go:build cgo

package main

import (
	"nodefit.io/nodefit/internal/cudatask"
)

const (
	maxCopyBytes    = 64 << 20
	copiesPerSample = 4
	leastCopies     = 5 // samples, of which the first may find the link still saving power
)

// Every sample has a new pattern, so that a copy which did nothing cannot pass on older data.

func (g *gpu) copyBytes() uint64 {
	return min(g.totalBytes/memoryShares/pageBytes*pageBytes, maxCopyBytes)
}

func (s *session) testHostCopies(g *gpu, take func(buffer, hostBuffer) (cudatask.Sample, error)) error {
	onGPU, err := g.allocate(g.copyBytes())
	if err != nil {
		return err
	}
	defer g.free(onGPU)

	var route cudatask.Route
	if node, ok := s.request.NUMANodes[g.address]; ok {
		route.AnyNUMANode = preferNUMANode(node) != nil
		defer preferAnyNUMANode()
	}
	onHost, err := g.allocateOnHost(onGPU.size)
	if err != nil {
		return err
	}
	defer g.freeOnHost(onHost)
	s.start(route)
	return s.measure(leastCopies, func(int) (cudatask.Sample, error) { return take(onGPU, onHost) })
}

func (g *gpu) copyFromHost(onGPU buffer, onHost hostBuffer) (cudatask.Sample, error) {
	p := randomPattern()
	onHost.fill(p)
	rate, err := g.timeCopies(onGPU.size, func() error { return g.queueFromHost(onGPU, onHost) })
	if err != nil {
		return cudatask.Sample{}, err
	}
	return g.checkCopy(onGPU, p, rate)
}

func (g *gpu) copyToHost(onGPU buffer, onHost hostBuffer) (cudatask.Sample, error) {
	p := randomPattern()
	if err := g.queueFill(onGPU, p); err != nil {
		return cudatask.Sample{}, err
	}
	rate, err := g.timeCopies(onGPU.size, func() error { return g.queueToHost(onHost, onGPU) })
	return cudatask.Sample{Rate: rate, Wrong: onHost.check(p)}, err
}

func (s *session) testPeerCopies(g, peer *gpu) error {
	route, err := g.device.routeTo(peer.device)
	if route == nil || err != nil {
		return err
	}
	for _, pair := range [][2]*context{{g.context, peer.context}, {peer.context, g.context}} {
		if err := pair[0].connect(pair[1]); err != nil {
			return err
		}
		defer pair[0].disconnect(pair[1])
	}
	from, err := g.allocate(min(g.copyBytes(), peer.copyBytes()))
	if err != nil {
		return err
	}
	defer g.free(from)
	to, err := peer.allocate(from.size)
	if err != nil {
		return err
	}
	defer peer.free(to)

	s.start(*route)
	return s.measure(leastCopies, func(int) (cudatask.Sample, error) {
		p := randomPattern()
		if err := g.queueFill(from, p); err != nil {
			return cudatask.Sample{}, err
		}
		rate, err := g.timeCopies(from.size, func() error { return g.queueToPeer(peer.context, to, from) })
		if err != nil {
			return cudatask.Sample{}, err
		}
		return peer.checkCopy(to, p, rate)
	})
}

// timeCopies makes one copy several times, and returns the bytes a second.
func (g *gpu) timeCopies(size uint64, queue func() error) (float64, error) {
	elapsed, err := g.timed(func() (err error) {
		for n := 0; n < copiesPerSample && err == nil; n++ {
			err = queue()
		}
		return err
	})
	return float64(copiesPerSample*size) / elapsed.Seconds(), err
}

// checkCopy checks what has arrived on the GPU at the given rate.
func (g *gpu) checkCopy(b buffer, p pattern, rate float64) (cudatask.Sample, error) {
	sample, err := g.sample(0, func() error { return g.queueCheck(b, p) })
	sample.Rate = rate
	return sample, err
}
