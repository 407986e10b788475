package screen

import (
	"fmt"
	"strings"
	"unicode"

	"nodefit.io/nodefit/internal/colour"
)

// Coloured is an argument of Line that a terminal shows in the colour of a verdict, such as "fail".
// Its text is escaped like any other.
type Coloured struct{ Verdict, Text string }

func (c Coloured) String() string { return c.Text }

// Verdict shows a status, a severity or a state in its own colour.
func Verdict[T ~string](verdict T) Coloured { return Coloured{string(verdict), string(verdict)} }

// Counts gives a format and its arguments for a list such as "2 fail, 7 ok", in the order of verdicts.
func Counts[T ~string](verdicts []T, counts map[T]int) (format string, args []any) {
	var formats []string
	for _, verdict := range verdicts {
		if n := counts[verdict]; n > 0 {
			formats = append(formats, "%s")
			args = append(args, Coloured{string(verdict), fmt.Sprint(n, " ", verdict)})
		}
	}
	return strings.Join(formats, ", "), args
}

// paintLine is fmt.Sprintf that escapes each argument by itself, so that the only escape codes left are its own.
func paintLine(format string, args []any) string {
	safe := make([]any, len(args))
	for i, arg := range args {
		safe[i] = argument{arg}
	}
	return fmt.Sprintf(escape(format, unicode.IsPrint), safe...)
}

type argument struct{ value any }

func (a argument) Format(out fmt.State, verb rune) {
	text := escape(fmt.Sprintf(fmt.FormatString(out, verb), a.value), unicode.IsPrint)
	if c, ok := a.value.(Coloured); ok {
		text = colour.Paint(c.Verdict, text)
	}
	fmt.Fprint(out, text)
}

// paintCell colours one cell of a line that is already aligned, since the codes would count towards its width.
func paintCell(line string, cells []string, column int) string {
	var end int
	for _, cell := range cells[:column+1] {
		end += strings.Index(line[end:], cell) + len(cell)
	}
	cell := cells[column]
	return line[:end-len(cell)] + colour.Paint(cell, cell) + line[end:]
}
