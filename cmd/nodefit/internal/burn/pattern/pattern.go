// Package pattern fills memory with data that can be verified without keeping a copy: each
// 8-byte word follows from its address.
package pattern

import (
	"fmt"
	"unsafe"
)

const wordSize = 8

// A Pattern gives every address a word.
type Pattern struct {
	Name string
	// The word is the address, scrambled with seed if random is set. Of that only the bits in
	// keep are kept, and then those in flip are flipped.
	random           bool
	seed, keep, flip uint64
}

const allBits = ^uint64(0)

// Address puts each word's address in it, which shows two addresses that reach one cell.
func Address() Pattern { return Pattern{Name: "address", keep: allBits} }

// Solid puts the same word everywhere.
func Solid(word uint64) Pattern { return Pattern{Name: fmt.Sprintf("%#016x", word), flip: word} }

// Random looks like noise, so nothing on the way can compress it.
func Random(seed uint64) Pattern {
	return Pattern{Name: "random", random: true, seed: Scramble(seed), keep: allBits}
}

// Inverted returns p with every bit flipped.
func (p Pattern) Inverted() Pattern {
	p.Name, p.flip = "inverted "+p.Name, ^p.flip
	return p
}

// Scramble maps each number to a different one that looks unrelated to it.
func Scramble(x uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15 // 2^64 divided by the golden ratio
	x = (x ^ x>>32) * odd
	x = (x ^ x>>29) * odd
	return x ^ x>>32
}

func (p *Pattern) word(address uint64) uint64 {
	if p.random {
		address = Scramble(address + p.seed)
	}
	return address&p.keep ^ p.flip
}

// Fill writes the pattern to a block that starts at the given address.
func (p Pattern) Fill(block []byte, address uint64) {
	all := words(block)
	for i := range all {
		all[i] = p.word(address + uint64(i)*wordSize)
	}
}

// Verify returns the first word of a block that is not as Fill wrote it, or nil.
func (p Pattern) Verify(block []byte, address uint64) *Mismatch {
	for i, got := range words(block) {
		at := address + uint64(i)*wordSize
		if want := p.word(at); got != want {
			return &Mismatch{Pattern: p.Name, Address: at, Want: want, Got: got}
		}
	}
	return nil
}

// words views a block as words. The block must be aligned to one, as any page is.
func words(block []byte) []uint64 {
	return unsafe.Slice((*uint64)(unsafe.Pointer(unsafe.SliceData(block))), len(block)/wordSize)
}

// A Mismatch is a word that came back changed.
type Mismatch struct {
	Pattern            string
	Address, Want, Got uint64
}

func (m *Mismatch) Error() string {
	return fmt.Sprintf("wrote %#016x at offset %#x and read %#016x, which differs in the bits %#x (pattern: %s)",
		m.Want, m.Address, m.Got, m.Want^m.Got, m.Pattern)
}
