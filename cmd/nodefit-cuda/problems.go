//go:build cgo

package main

import (
	"math"
	"math/rand/v2"
)

// The kernels of fma.ptx and tensor.ptx have these numbers built in.
const (
	problemCount         = 64
	rows, columns, terms = 16, 8, 32
	// repeats is how often a kernel adds the product to its sum. It keeps the cores busy between loads.
	repeats = 32
)

// maxElement keeps every sum below 2^22. A float32 holds whole numbers up to 2^24, so nothing is
// ever rounded, in whatever order a GPU adds, and there is just one right answer.
const maxElement = 63

const operationsPerProblem = 2 * rows * columns * terms * repeats

// A problem is two matrices of small whole numbers, and the answer repeats * A * B. It takes 2,048 bytes.
type problem struct {
	a      [rows][terms]float16    // at 0
	b      [columns][terms]float16 // at 1024, column by column
	answer [rows][columns]float32  // at 1536
}

type problems [problemCount]problem

// randomize makes new problems, and solves them on the CPU with integers.
func (all *problems) randomize() {
	for i := range all {
		p := &all[i]
		var a [rows][terms]int
		var b [columns][terms]int
		for row := range rows {
			a[row], p.a[row] = randomVector()
		}
		for column := range columns {
			b[column], p.b[column] = randomVector()
		}
		for row := range rows {
			for column := range columns {
				sum := 0
				for k := range terms {
					sum += a[row][k] * b[column][k]
				}
				p.answer[row][column] = float32(repeats * sum)
			}
		}
	}
}

func randomVector() (numbers [terms]int, encoded [terms]float16) {
	for k := range terms {
		numbers[k] = rand.IntN(2*maxElement+1) - maxElement
		encoded[k] = toFloat16(numbers[k])
	}
	return numbers, encoded
}

// A float16 has a sign, 5 bits of exponent with a bias of 15, and 10 bits of fraction.
type float16 uint16

// toFloat16 is exact for numbers up to 2,048.
func toFloat16(n int) float16 {
	if n == 0 {
		return 0
	}
	bits := math.Float32bits(float32(n))
	sign, exponent, fraction := bits>>31, bits>>23&0xff-127+15, bits>>13&0x3ff
	return float16(sign<<15 | exponent<<10 | fraction)
}
