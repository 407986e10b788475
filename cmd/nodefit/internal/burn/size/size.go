// Package size reads and writes amounts of memory and disk space.
package size

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// Bytes is an amount of data. A pointer to one is a flag's value.
type Bytes int64

// The units.
const (
	KiB Bytes = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

var units = []struct {
	name string
	size Bytes
}{{"Ti", TiB}, {"Gi", GiB}, {"Mi", MiB}, {"Ki", KiB}}

// String gives one decimal at most, as in "1.5 GiB".
func (b Bytes) String() string {
	for _, unit := range units {
		if b >= unit.size {
			return strconv.FormatFloat(math.Round(10*float64(b)/float64(unit.size))/10, 'f', -1, 64) + " " + unit.name + "B"
		}
	}
	return strconv.FormatInt(int64(b), 10)
}

// Set reads a size as Kubernetes writes it, such as "512Mi", or with a "B" after that.
func (b *Bytes) Set(text string) error {
	for _, unit := range units {
		number, found := strings.CutSuffix(strings.TrimSuffix(text, "B"), unit.name)
		n, err := strconv.ParseFloat(number, 64)
		if n *= float64(unit.size); found && err == nil && n >= 1 && n < math.MaxInt64 {
			*b = Bytes(n)
			return nil
		}
	}
	return errors.New("use a size such as 512Mi or 4Gi")
}

// Type names the flag's value in the help.
func (*Bytes) Type() string { return "size" }

// RoundDown returns the largest multiple of step that is not above b. It is never negative.
func (b Bytes) RoundDown(step Bytes) Bytes { return max(0, b-b%step) }

// RoundUp returns the smallest multiple of step that is not below b.
func (b Bytes) RoundUp(step Bytes) Bytes { return (b + step - 1).RoundDown(step) }
