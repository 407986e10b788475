package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
)

// A Style says what the output can show.
type Style struct {
	Colour bool
	// Width is where text wraps; 0 for never.
	Width int
}

var colours = map[string]string{
	"ok": "32", "open": "32",
	"warn": "33",
	"fail": "1;31", "closed": "1;31",
	"unknown": "35",
	"absent":  "2", "info": "2",
}

func (s Style) paint(colourKey, text string) string {
	if !s.Colour {
		return text
	}
	return "\x1b[" + colours[colourKey] + "m" + text + "\x1b[0m"
}

// Table is the report for a person. The verdict comes last, next to the prompt.
func (r *Report) Table(style Style) string {
	var b strings.Builder
	r.writeLabels(&b)
	nameWidth := len("PROBE")
	for _, p := range r.Probes {
		nameWidth = max(nameWidth, len(p.Name))
	}
	const statusWidth = len("unknown")
	indent := nameWidth + 2 + statusWidth + 2
	fmt.Fprintf(&b, "%-*s  %-*s  FINDINGS\n", nameWidth, "PROBE", statusWidth, "STATUS")
	for _, p := range r.Probes {
		status := string(p.Status)
		row := fmt.Sprintf("%-*s  %s%*s  %s", nameWidth, p.Name, style.paint(status, status), statusWidth-len(status), "",
			strings.Join(p.lines(style, style.Width-indent), "\n"+strings.Repeat(" ", indent)))
		b.WriteString(strings.TrimRight(row, " ") + "\n")
	}
	b.WriteString("\n")
	if len(r.Gates) > 0 {
		gates := make([]string, len(r.Gates))
		for i, g := range r.Gates {
			gates[i] = g.Name + " " + style.paint(string(g.State), string(g.State))
		}
		fmt.Fprintf(&b, "Gates: %s\n", strings.Join(gates, ", "))
	}
	b.WriteString(style.paint(string(r.Status()), r.verdict()) + "\n")
	return b.String()
}

// lines gives each finding, and the advice once after the last of its reason.
func (p Probe) lines(style Style, width int) (lines []string) {
	for i, f := range p.Findings {
		colourKey := f.Severity
		if p.Status == nodeapi.Unknown && i == 0 {
			colourKey = string(nodeapi.Unknown)
		}
		for _, line := range wrap(strings.TrimSpace(f.Reason+" "+f.Subject)+": "+f.Message, width) {
			lines = append(lines, style.paint(colourKey, line))
		}
		if f.Part != (nodeapi.Part{}) {
			for _, line := range wrap("Part: "+f.Part.String(), width-2) {
				lines = append(lines, "  "+line)
			}
		}
		last := i == len(p.Findings)-1 || p.Findings[i+1].Reason != f.Reason
		if last && f.Severity != "info" {
			for _, line := range wrap(strings.TrimSpace(f.Remedy+" It clears "+f.Clears.HowItClears(f.Part)+"."), width-2) {
				lines = append(lines, "  "+line)
			}
		}
	}
	return lines
}

func (r *Report) writeLabels(b *strings.Builder) {
	heading := ""
	for _, key := range slices.Sorted(maps.Keys(r.Labels)) {
		cut := strings.IndexByte(key, '/') + 1
		if next := strings.TrimSpace("LABELS " + key[:cut]); next != heading {
			heading = next
			b.WriteString(heading + "\n")
		}
		fmt.Fprintf(b, "  %s=%s\n", key[cut:], r.Labels[key])
	}
	if heading != "" {
		b.WriteString("\n")
	}
}

func (r *Report) verdict() string {
	var parts []string
	for _, status := range []nodeapi.Status{nodeapi.Fail, nodeapi.Warn, nodeapi.Unknown} {
		if names := r.probesWith(status); len(names) > 0 {
			parts = append(parts, strings.ToUpper(string(status))+": "+strings.Join(names, ", "))
		}
	}
	switch {
	case len(parts) > 0:
		return strings.Join(parts, "; ")
	case len(r.probesWith(nodeapi.OK)) == 0:
		return "OK: nothing here for these probes to judge"
	}
	return "OK: no fault found"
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
