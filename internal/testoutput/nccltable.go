package testoutput

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// An ncclTable is the layout of a run's rows, which differs between releases and collectives:
//
//	   size    count   type  redop  root   time  algbw  busbw  #wrong   time  algbw  busbw  #wrong
//	8388608  2097152  float    sum    -1  112.4  74.63  130.6       0  111.9  74.97  131.2       0
//
// The measurements come twice: with separate buffers for input and output, and then with one.
type ncclTable struct {
	hasRoot bool
	// measurements names the columns from the first time on.
	measurements []string
}

func parseNCCLHeading(line string) ncclTable {
	names := strings.Fields(line)
	time := slices.Index(names, "algbw") - 1
	if time < 0 {
		return ncclTable{}
	}
	return ncclTable{
		hasRoot:      slices.Contains(names, "root"),
		measurements: slices.DeleteFunc(names[time:], func(name string) bool { return name == "timestamp" }),
	}
}

// An ncclRow is the result for one size.
type ncclRow struct {
	bytes uint64
	// data is the type and the operation, such as "float sum".
	data string
	// busBandwidth is in GB/s, with separate buffers.
	busBandwidth                 float64
	isWhole, isChecked, hasWrong bool
}

// parseRow reports whether the line starts as a row does, and reads as much as is there.
func (t ncclTable) parseRow(line string) (row ncclRow, ok bool) {
	fields := strings.Fields(line)
	if len(fields) < 4 || len(t.measurements) == 0 {
		return row, false
	}
	size, sizeErr := strconv.ParseUint(fields[0], 10, 64)
	_, countErr := strconv.ParseUint(fields[1], 10, 64)
	if sizeErr != nil || countErr != nil || !isWord(fields[2]) {
		return row, false
	}
	row.bytes, row.data, fields = size, fields[2], fields[3:]
	if isWord(fields[0]) { // some releases have the column and leave it blank
		if fields[0] != "none" {
			row.data += " " + fields[0]
		}
		fields = fields[1:]
	}
	if t.hasRoot && len(fields) > 0 {
		fields = fields[1:]
	}

	firstBandwidth := slices.Index(t.measurements, "busbw")
	for i, name := range t.measurements {
		if i >= len(fields) {
			return row, true
		}
		if fields[i] == "N/A" {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimRight(fields[i], "e+"), 64) // the log may end inside 1.2e+06
		switch {
		case err != nil:
			return row, true
		case i == firstBandwidth:
			row.busBandwidth = value
		case name == "#wrong":
			row.isChecked, row.hasWrong = true, row.hasWrong || value > 0
		case name == "error", name == "res":
			// This is the largest rounding error. Only the run's last lines say if it is too large.
			row.isChecked = true
		}
	}
	row.isWhole = true
	return row, true
}

func isWord(field string) bool { return unicode.IsLetter(rune(field[0])) }
