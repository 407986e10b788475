package cpu

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/big"
	"math/bits"
	"time"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/pattern"
)

// units are the kinds of work. Each gives the same answer on every sound CPU of every
// architecture, and any wrong bit on the way should change that answer.
var units = [...]struct {
	name    string
	compute func(b *bench) uint64
}{
	timedUnit: {"integer multiply and load", (*bench).chain},
	{"integer divide and shift", (*bench).integers},
	{"floating point", (*bench).floats},
	{"fused multiply-add", (*bench).fused},
	{"long multiplication", (*bench).longNumbers},
	{"vector copy and compare", (*bench).vectors},
	{"AES", (*bench).encrypt},
	{"SHA-2", (*bench).hash},
	{"CRC", (*bench).checksum},
}

const (
	timedUnit = 0
	// stepsPerRound makes a round last some tens of milliseconds.
	stepsPerRound = 64
	// chainLinks makes the timed unit last about 50 µs, so that most runs of it are not interrupted.
	chainLinks = 16384
	inputSize  = 16 << 10
)

// answers has one for each unit.
type answers [len(units)]uint64

// knownSeed is the round whose answers are knownAnswers.
const knownSeed = 0

var knownAnswers = answers{
	0x2632757f184d088a, 0xd2eed0ac2467e11e, 0x0e7e1bf485f42d21, 0xaf3706bb7d9b39c7, 0xfc9f518b0ede5b42,
	0x928c94f6c1281f27, 0x24e1c2f25ae91c19, 0xf857742c664aeb2f, 0x2984660a15460bf5,
}

// A result is one CPU's outcome of one round.
type result struct {
	answers answers
	// speed is that of the fastest run of the timed unit, in millions of links a second. Being
	// interrupted only ever makes a run slower, so this is the CPU's own speed.
	speed float64
}

// A bench is one CPU's working memory.
// The units reuse it, since collecting garbage would keep stopping every CPU's thread.
type bench struct {
	input, output [inputSize]byte
	x, y, product big.Int
	// stream has the round's key. It is nil until the round's first step.
	stream cipher.Stream
}

// round does all the work that follows from a seed.
func (b *bench) round(seed uint64) (r result) {
	b.stream = nil
	for step := range uint64(stepsPerRound) {
		pattern.Random(seed).Fill(b.input[:], step*inputSize)
		for i, unit := range units {
			began := time.Now()
			answer := unit.compute(b)
			if took := time.Since(began); i == timedUnit && took > 0 {
				r.speed = max(r.speed, chainLinks/took.Seconds()/1e6)
			}
			r.answers[i] = fold(r.answers[i], answer)
		}
	}
	return r
}

// fold adds a value to a digest. It loses no bit of either.
func fold(digest, value uint64) uint64 {
	return bits.RotateLeft64(digest, 23)*0x2545f4914f6cdd1d + value
}

const inputWords = inputSize / 8

func (b *bench) word(i uint64) uint64 { return binary.LittleEndian.Uint64(b.input[i%inputWords*8:]) }

// float returns a number from 1 up to 2, all of whose digits are random.
func (b *bench) float(i uint64) float64 { return math.Float64frombits(b.word(i)>>12 | 0x3ff<<52) }

// chain is work in which each link waits for the one before. That leaves most of a core idle, so
// its speed follows the clock, and hardly depends on what the core's other thread is doing.
func (b *bench) chain() uint64 {
	x := b.word(0)
	for range chainLinks {
		x = x*0x2545f4914f6cdd1d + b.word(x>>53)
		x *= 0x9e3779b97f4a7c15
	}
	return x
}

func (b *bench) integers() (digest uint64) {
	for i := range uint64(inputWords) {
		x, y := b.word(i), b.word(i+1)
		high, low := bits.Mul64(x, y)
		divisor := y>>(x%64) | 1
		digest = fold(digest, high^low+x/divisor)
		digest = fold(digest, x%divisor+bits.ReverseBytes64(y)<<(y%64)+uint64(bits.OnesCount64(x)+bits.LeadingZeros64(divisor)))
	}
	return digest
}

// floats rounds each product by a conversion. Without that, Go may fuse it with the next addition
// on one architecture and not on another.
func (b *bench) floats() (digest uint64) {
	for i := range uint64(inputWords) {
		x, y := b.float(i), b.float(i+1)
		digest = fold(digest, math.Float64bits(float64(x*y)+y))
		digest = fold(digest, math.Float64bits(math.Sqrt(x)-x/y))
		digest = fold(digest, uint64(math.Float32bits(float32(float32(x)*float32(y))+float32(y))))
	}
	return digest
}

func (b *bench) fused() (digest uint64) {
	for i := range uint64(4 * inputWords) {
		x, y, z := b.float(i), b.float(i+1+i/inputWords), b.float(i+7)
		digest = fold(digest, math.Float64bits(math.FMA(x, y, z))+math.Float64bits(math.FMA(y, z, -x))+math.Float64bits(math.FMA(z, x, y)))
	}
	return digest
}

func (b *bench) longNumbers() (digest uint64) {
	const length = 2048
	b.product.Mul(b.x.SetBytes(b.input[:length]), b.y.SetBytes(b.input[length:2*length]))
	return digestOf(b.product.FillBytes(b.output[:2*length]))
}

// vectors uses routines that the standard library writes in vector instructions.
func (b *bench) vectors() (digest uint64) {
	for shift := range 16 {
		n := copy(b.output[:], b.input[shift:])
		digest = fold(digest, uint64(bytes.Compare(b.output[:n], b.input[shift:])))
		digest = fold(digest, uint64(bytes.Count(b.output[:n], b.input[shift:shift+1])))
	}
	return digest
}

func (b *bench) encrypt() uint64 {
	if b.stream == nil {
		block, err := aes.NewCipher(b.input[:32])
		if err != nil {
			panic(err) // only for a key of the wrong length
		}
		b.stream = cipher.NewCTR(block, b.input[32:32+aes.BlockSize])
	}
	b.stream.XORKeyStream(b.output[:], b.input[:])
	return digestOf(b.output[:])
}

func (b *bench) hash() uint64 {
	short, long := sha256.Sum256(b.input[:]), sha512.Sum512(b.input[:])
	return fold(digestOf(short[:]), digestOf(long[:]))
}

// checksum reaches the carry-less multiplier with one polynomial, and the CRC unit with the other.
func (b *bench) checksum() uint64 {
	return uint64(crc32.ChecksumIEEE(b.input[:]))<<32 | uint64(crc32.Checksum(b.input[:], crc32.MakeTable(crc32.Castagnoli)))
}

func digestOf(data []byte) (digest uint64) {
	for ; len(data) >= 8; data = data[8:] {
		digest = fold(digest, binary.LittleEndian.Uint64(data))
	}
	return digest
}
