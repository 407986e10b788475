package testoutput

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
)

// An example is some output, and what it must be read as.
type example struct {
	name, output string
	status       nodeapi.Status
	findings     []string // each as "Reason severity action subject"
	says         string   // a part of the first finding's message
}

func check(t *testing.T, format Format, examples []example) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			tests := Read(format, []byte(e.output))
			requireValid(t, tests)
			var findings []string
			var firstMessage string
			for _, test := range tests {
				for _, f := range test.Findings {
					if findings == nil {
						firstMessage = f.Message
					}
					findings = append(findings, fmt.Sprintf("%s %s %s %s", f.Reason, f.Severity, f.Action, f.Subject))
				}
			}
			assert.Equal(t, e.status, testreport.Worst(tests))
			assert.Equal(t, e.findings, findings)
			assert.Contains(t, firstMessage, e.says)
		})
	}
}

// requireValid checks what Read promises for any input.
func requireValid(t *testing.T, tests []testreport.Test) {
	t.Helper()
	require.NotEmpty(t, tests)
	require.LessOrEqual(t, len(tests), maxTests)
	for _, test := range tests {
		require.NotEmpty(t, test.Name)
		require.LessOrEqual(t, len(test.Findings), maxFindings)
		require.LessOrEqual(t, len(test.Figures), maxFigures)
		again := testreport.Test{Status: nodeapi.OK}
		again.Add(test.Findings...)
		if test.Status != nodeapi.Absent || again.Status != nodeapi.OK {
			require.Equal(t, again.Status, test.Status)
		}
		texts := []string{test.Name}
		for _, f := range test.Findings {
			require.Regexp(t, `^[A-Z][A-Za-z0-9]{0,63}$`, f.Reason)
			require.Contains(t, []testreport.Severity{testreport.Info, testreport.Warn, testreport.Fail}, f.Severity)
			require.Contains(t, actions, f.Action)
			texts = append(texts, f.Subject, f.Message, f.Remedy, f.Part.Kind, f.Part.Location, f.Part.Serial, f.Part.Model, f.Part.Firmware)
		}
		for _, f := range test.Figures {
			require.True(t, f.Value > 0 && !math.IsInf(f.Value, 0), "the value %v", f.Value)
			texts = append(texts, f.Name, f.Subject, f.Model, f.Unit, f.Part.Serial, f.Part.Model)
		}
		for _, text := range texts {
			require.Equal(t, nodeapi.Clean(text), text)
		}
	}
}

func allExamples() map[Format][]example {
	return map[Format][]example{Nodefit: nodefitExamples, DCGMI: dcgmExamples, NCCL: ncclExamples}
}

func TestFormatIsReadInAnyCase(t *testing.T) {
	var format Format
	require.NoError(t, format.UnmarshalText([]byte("DCGMi")))
	assert.Equal(t, DCGMI, format)
	assert.EqualError(t, format.UnmarshalText([]byte("dcgm")), `"dcgm" is not a format of test output: use nodefit, dcgmi or nccl`)
}

func TestOutputThatCannotBeRead(t *testing.T) {
	for _, format := range Formats() {
		unknown := []string{"CouldNotTest info none " + string(format)}
		check(t, format, []example{
			{"empty", " \r\n", nodeapi.Unknown, unknown, "printed nothing"},
			{"too long", allExamples()[format][0].output + strings.Repeat("\n", MaxBytes), nodeapi.Unknown, unknown, "longer than 4 MiB"},
			{"the program is missing", "starting\n\x1b[31msh: 1: test:\x00not found\x1b[0m\n------\n\n", nodeapi.Unknown, unknown, "last line is: sh: 1: test: not found"},
		})
	}
	check(t, "junit", []example{{"unknown format", "<xml/>", nodeapi.Unknown, []string{"CouldNotTest info none junit"}, "not a format"}})
}

// A log may end at any byte. Until the result is complete it must not pass, it must show no
// fault that the whole does not, and a fault that it has shown must stay.
func TestNoPrefixPasses(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, format := range Formats() {
		for _, e := range allExamples()[format] {
			complete := completeAt(format, e.output)
			hasFailed := false
			for end := 0; end < complete; end++ {
				status := testreport.Worst(Read(format, []byte(e.output[:end])))
				if status == nodeapi.Fail && e.status == nodeapi.Fail {
					hasFailed = true
				} else if status != nodeapi.Unknown || hasFailed {
					t.Fatalf("%s, %s: the status is %s for:\n%s", format, e.name, status, e.output[:end])
				}
				if complete-end > 100 { // every byte near the end, and a sample before
					end += random.IntN(30)
				}
			}
		}
	}
}

// completeAt returns the length of the shortest prefix that has a whole result.
func completeAt(format Format, output string) int {
	if format != NCCL {
		if end := strings.Index(output, "\n}"); end >= 0 {
			return end + len("\n}")
		}
		return strings.LastIndex(output, "}") + 1
	}
	before, after, found := strings.Cut(output, "Avg bus bandwidth")
	if !found {
		return len(output)
	}
	return len(before+"Avg bus bandwidth") + strings.Index(after, "\n") + 1
}

func TestTheWayALogIsSavedChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	someLines := func(change func(line string) string) func(string) string {
		return func(text string) string {
			var changed strings.Builder
			for line := range strings.Lines(text) {
				if random.IntN(3) == 0 {
					line = change(line)
				}
				changed.WriteString(line)
			}
			return changed.String()
		}
	}
	changes := map[string]func(string) string{
		"CRLF":            func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"byte-order mark": func(text string) string { return "\ufeff" + text },
		"UTF-16": func(text string) string {
			encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			require.NoError(t, err)
			return encoded
		},
		"banner":       func(text string) string { return "== CUDA ==\n{curly}\n{\"level\":\"info\"}\n10%\r100%\r" + text },
		"blank lines":  someLines(func(line string) string { return "\n \n" + line }),
		"colour":       someLines(func(line string) string { return "\x1b[1;32m" + line + "\x1b[0m" }),
		"stderr lines": someLines(func(line string) string { return "[2/4] still testing\n" + line }),
	}
	for _, format := range Formats() {
		for _, e := range allExamples()[format] {
			for _, name := range slices.Sorted(maps.Keys(changes)) {
				want, got := Read(format, []byte(e.output)), Read(format, []byte(changes[name](e.output)))
				if name == "stderr lines" { // one of them may be quoted as the last line
					want, got = withoutLastLines(want), withoutLastLines(got)
				}
				assert.Equal(t, want, got, "%s, %s, %s", format, e.name, name)
			}
		}
	}
}

func withoutLastLines(tests []testreport.Test) []testreport.Test {
	for _, test := range tests {
		for i, f := range test.Findings {
			test.Findings[i].Message, _, _ = strings.Cut(f.Message, "the last line is")
		}
	}
	return tests
}

func FuzzRead(f *testing.F) {
	for _, examples := range allExamples() {
		for _, e := range examples {
			f.Add([]byte(e.output))
		}
	}
	f.Fuzz(func(t *testing.T, output []byte) {
		for _, format := range Formats() {
			requireValid(t, Read(format, output))
		}
	})
}
