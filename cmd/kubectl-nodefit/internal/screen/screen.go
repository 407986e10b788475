// Package screen prints for a terminal. Much of what the plugin shows was
// written on a node and cannot be trusted, so every control character is escaped.
package screen

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"

	"nodefit.io/nodefit/internal/colour"
)

// A Screen is safe for concurrent use. It remembers its first write error, so
// that only the end of a command has to check.
type Screen struct {
	mu  sync.Mutex
	out io.Writer
	err error
	// coloured lets Line and VerdictTable add colour. Write never does, so JSON and YAML stay plain.
	coloured bool
}

// New returns a Screen that writes to out.
func New(out io.Writer) *Screen { return &Screen{out: out, coloured: colour.Wanted(out)} }

// Write escapes every character that is not printable, except newlines and tabs.
func (s *Screen) Write(p []byte) (int, error) {
	s.writeEscaped(escape(string(p), isPrintableOrLayout))
	return len(p), s.Err()
}

// writeEscaped writes text that is already safe.
func (s *Screen) writeEscaped(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		_, s.err = io.WriteString(s.out, text)
	}
}

// Err returns the first write error.
func (s *Screen) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// Line prints exactly one line, whatever the arguments hold.
func (s *Screen) Line(format string, args ...any) {
	if s.coloured {
		s.writeEscaped(paintLine(format, args) + "\n")
		return
	}
	fmt.Fprintln(s, escape(fmt.Sprintf(format, args...), unicode.IsPrint))
}

// Table prints rows in aligned columns, with a dash for an empty cell.
func (s *Screen) Table(rows [][]string) {
	text, _ := align(rows)
	s.writeEscaped(text)
}

// VerdictTable is Table for rows that have a verdict, such as "fail", in one column. A terminal shows that in colour.
func (s *Screen) VerdictTable(rows [][]string, column int) {
	text, cells := align(rows)
	if s.coloured {
		lines := strings.SplitAfter(text, "\n")
		for i := range cells {
			lines[i] = paintCell(lines[i], cells[i], column)
		}
		text = strings.Join(lines, "")
	}
	s.writeEscaped(text)
}

// align returns a table's text, and its cells as they appear there.
func align(rows [][]string) (string, [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	cells := make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range row {
			cells[i] = append(cells[i], cmp.Or(escape(cell, unicode.IsPrint), "-"))
		}
		fmt.Fprintln(table, strings.Join(cells[i], "\t"))
	}
	table.Flush()
	return text.String(), cells
}

func isPrintableOrLayout(r rune) bool { return unicode.IsPrint(r) || r == '\n' || r == '\t' }

// escape replaces each character that keep rejects with \uXXXX. That is JSON's
// notation, so escaped JSON still has the same meaning.
func escape(text string, keep func(rune) bool) string {
	var safe strings.Builder
	safe.Grow(len(text))
	for _, r := range text {
		if keep(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	return safe.String()
}
