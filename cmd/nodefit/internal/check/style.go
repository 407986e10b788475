package check

import (
	"cmp"
	"fmt"
	"strings"

	"nodefit.io/nodefit/internal/colour"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A Style says what the output can show.
type Style struct {
	Colour bool
	// Width is where text wraps; 0 for never.
	Width int
}

// Paint gives text the colour of a status, a severity or a gate's state.
func (s Style) Paint(colourKey, text string) string {
	if !s.Colour {
		return text
	}
	return colour.Paint(colourKey, text)
}

// A Row is one probe or test in a table.
type Row struct {
	Name   string
	Status nodeapi.Status
	Notes  []Note
}

// A Note is one thing that a Row has to say. Only Text is needed.
type Note struct {
	Text string
	// Colour is a status or a severity.
	Colour string
	Part   nodeapi.Part
	Advice string
}

// Table aligns rows in three columns. The heading is that of the first.
func (s Style) Table(heading string, rows []Row) string {
	var b strings.Builder
	nameWidth := len(heading)
	for _, row := range rows {
		nameWidth = max(nameWidth, len(row.Name))
	}
	const statusWidth = len("unknown")
	indent := nameWidth + 2 + statusWidth + 2
	fmt.Fprintf(&b, "%-*s  %-*s  FINDINGS\n", nameWidth, heading, statusWidth, "STATUS")
	for _, row := range rows {
		status := string(row.Status)
		text := fmt.Sprintf("%-*s  %s%*s  %s", nameWidth, row.Name, s.Paint(status, status), statusWidth-len(status), "",
			strings.Join(s.lines(row.Notes, s.Width-indent), "\n"+strings.Repeat(" ", indent)))
		b.WriteString(strings.TrimRight(text, " ") + "\n")
	}
	return b.String()
}

func (s Style) lines(notes []Note, width int) (lines []string) {
	addIndented := func(text string) {
		for _, line := range wrap(text, width-2) {
			lines = append(lines, "  "+line)
		}
	}
	for _, note := range notes {
		for _, line := range wrap(note.Text, width) {
			lines = append(lines, s.Paint(note.Colour, line))
		}
		if note.Part != (nodeapi.Part{}) {
			addIndented("Part: " + note.Part.String())
		}
		if note.Advice != "" {
			addIndented(note.Advice)
		}
	}
	return lines
}

// Verdict is one line that names the rows that are not well, the worst first. If there
// are none, it says allClear.
func (s Style) Verdict(rows []Row, allClear string) string {
	var worst nodeapi.Status
	var parts []string
	for _, status := range []nodeapi.Status{nodeapi.Fail, nodeapi.Warn, nodeapi.Unknown} {
		var names []string
		for _, row := range rows {
			if row.Status == status {
				names = append(names, row.Name)
			}
		}
		if len(names) > 0 {
			worst = cmp.Or(worst, status)
			parts = append(parts, strings.ToUpper(string(status))+": "+strings.Join(names, ", "))
		}
	}
	if len(parts) == 0 {
		return s.Paint(string(nodeapi.OK), "OK: "+allClear)
	}
	return s.Paint(string(worst), strings.Join(parts, "; "))
}

// wrap breaks text at spaces. A width too small to be of use means no wrapping.
func wrap(text string, width int) []string {
	const minWidth = 30
	var lines []string
	for width >= minWidth && len(text) > width {
		cut := strings.LastIndexByte(text[:width+1], ' ')
		if cut <= 0 {
			break
		}
		lines, text = append(lines, text[:cut]), text[cut+1:]
	}
	return append(lines, text)
}
