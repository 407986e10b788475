//go:build cgo

package main

import (
	"math"
	"math/rand/v2"

	"nodefit.io/nodefit/internal/cudatask"
)

// The kernels of memory.ptx work on blocks of four words.
const (
	blockWords = 4
	blockBytes = 4 * blockWords
)

// A pattern gives each 32-bit word of a buffer a value. With a mask of 0, that is flip in every
// word. With a full mask every word differs, which shows an address that leads to the wrong place.
type pattern struct{ seed, mask, flip uint32 }

func randomPattern() pattern { return pattern{seed: rand.Uint32(), mask: math.MaxUint32} }

func (p pattern) inverse() pattern { return pattern{p.seed, p.mask, ^p.flip} }

// word must agree with memory.ptx.
func (p pattern) word(i int) uint32 {
	x := (uint32(i) + p.seed) * 0x9E3779B1
	return (x^x>>15)&p.mask ^ p.flip
}

func (b hostBuffer) fill(p pattern) {
	for i := range b {
		b[i] = p.word(i)
	}
}

func (b hostBuffer) check(p pattern) (wrong cudatask.Wrong) {
	for block := 0; block < len(b); block += blockWords {
		var bits uint32
		for i := block; i < block+blockWords; i++ {
			bits |= b[i] ^ p.word(i)
		}
		if bits != 0 {
			wrong.Count++
			wrong.Bits |= bits
		}
	}
	return wrong
}

func (g *gpu) queueFill(b buffer, p pattern) error {
	return g.run(g.fillKernel, b.address, b.size/blockBytes, uint64(p.seed), uint64(p.mask), uint64(p.flip))
}

func (g *gpu) queueCheck(b buffer, p pattern) error {
	return g.run(g.checkKernel, b.address, b.size/blockBytes, uint64(p.seed), uint64(p.mask), uint64(p.flip), g.tally.address)
}
