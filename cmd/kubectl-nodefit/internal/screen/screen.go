// Package screen prints for a terminal. Much of what the plugin shows was
// written on a node and cannot be trusted, so every control character is escaped.
package screen

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"
)

// A Screen is safe for concurrent use. It remembers its first write error, so
// that only the end of a command has to check.
type Screen struct {
	mu  sync.Mutex
	out io.Writer
	err error
}

// New returns a Screen that writes to out.
func New(out io.Writer) *Screen { return &Screen{out: out} }

// Write escapes every character that is not printable, except newlines and tabs.
func (s *Screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		_, s.err = io.WriteString(s.out, escape(string(p), isPrintableOrLayout))
	}
	return len(p), s.err
}

// Err returns the first write error.
func (s *Screen) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// Line prints exactly one line, whatever the arguments hold.
func (s *Screen) Line(format string, args ...any) {
	fmt.Fprintln(s, escape(fmt.Sprintf(format, args...), unicode.IsPrint))
}

// Table prints rows in aligned columns, with a dash for an empty cell.
func (s *Screen) Table(rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = escape(cell, unicode.IsPrint); cell == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	table.Flush()
	fmt.Fprint(s, text.String())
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
