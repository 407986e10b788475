package testoutput

import (
	"fmt"
	"slices"
	"strings"
)

// A Format says which program's output is to be read.
type Format string

const (
	// Nodefit is the JSON of "nodefit burn -o json", which any program may print.
	Nodefit Format = "nodefit"
	// DCGMI is the JSON of "dcgmi diag --json".
	DCGMI Format = "dcgmi"
	// NCCL is the text of all_reduce_perf and the other programs of nccl-tests.
	NCCL Format = "nccl"
)

// Formats lists the formats that [Read] knows.
func Formats() []Format { return []Format{Nodefit, DCGMI, NCCL} }

// UnmarshalText accepts a format's name in any letter case.
func (f *Format) UnmarshalText(text []byte) error {
	format := Format(strings.ToLower(string(text)))
	if !slices.Contains(Formats(), format) {
		return fmt.Errorf("%.50q is not a format of test output: use %s, %s or %s", text, Nodefit, DCGMI, NCCL)
	}
	*f = format
	return nil
}
