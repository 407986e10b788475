// Package testoutput reads what a test program printed into [testreport] values.
//
// The output is usually a pod's log, so other lines surround it, and it may break off anywhere.
// Every reader keeps two rules: only a complete result can pass, and a fault that was printed
// counts even if the rest is missing.
package testoutput

import (
	"slices"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"nodefit.io/nodefit/internal/testreport"
)

// MaxBytes is the most output that is read. Pass [Read] one byte more, so that it can tell
// output that is too long from output that ends there.
const MaxBytes = 4 << 20

// Read returns the tests that the output tells of, and always at least one. What it cannot read
// becomes a [testreport.CouldNotTest] finding. All that it returns is cleaned and bounded.
//
// The formats DCGMI and NCCL give exactly one test, which has the format's name.
func Read(format Format, output []byte) []testreport.Test {
	if len(output) > MaxBytes {
		return unreadable(format, "the output is longer than %d MiB; make the test print less", MaxBytes>>20)
	}
	text, err := plainText(output)
	switch {
	case err != nil:
		return unreadable(format, "the output is not text: %v", err)
	case strings.TrimSpace(text) == "":
		return unreadable(format, "the test printed nothing")
	case format == Nodefit:
		return readNodefit(text)
	case format == DCGMI:
		return []testreport.Test{readDCGMI(text)}
	case format == NCCL:
		return []testreport.Test{readNCCL(text)}
	}
	return unreadable(format, "%q is not a format of test output", format)
}

func unreadable(format Format, message string, args ...any) []testreport.Test {
	out := outcome{name: string(format)}
	out.couldNotTest(message, args...)
	return []testreport.Test{out.test()}
}

var (
	terminalCode = compileOnUse(`\x1b\[[0-?]*[ -/]*[@-~]`)
	// A progress bar ends its lines with a carriage return alone.
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// plainText returns the output as UTF-8 with no colours, and with "\n" after each line.
func plainText(output []byte) (string, error) {
	text, _, err := transform.Bytes(textunicode.BOMOverride(textunicode.UTF8.NewDecoder()), output)
	return lineEnds.Replace(string(terminalCode().ReplaceAll(text, nil))), err
}

// lastLine returns the last line that says something, which is often why a program stopped.
func lastLine(text string) string {
	for _, line := range slices.Backward(strings.Split(text, "\n")) {
		if saysSomething(line) {
			return strings.TrimSpace(line)
		}
	}
	return noWords
}

const noWords = "(no line has words)"

func saysSomething(line string) bool { return strings.ContainsFunc(line, unicode.IsLetter) }
