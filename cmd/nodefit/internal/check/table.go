package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
)

// Table is the report for a person. The verdict comes last, next to the prompt.
func (r *Report) Table(style Style) string {
	var b strings.Builder
	r.writeLabels(&b)
	rows := make([]Row, len(r.Probes))
	for i, p := range r.Probes {
		rows[i] = Row{Name: p.Name, Status: p.Status, Notes: p.notes()}
	}
	b.WriteString(style.Table("PROBE", rows))
	b.WriteString("\n")
	if len(r.Gates) > 0 {
		gates := make([]string, len(r.Gates))
		for i, g := range r.Gates {
			gates[i] = g.Name + " " + style.Paint(string(g.State), string(g.State))
		}
		fmt.Fprintf(&b, "Gates: %s\n", strings.Join(gates, ", "))
	}
	b.WriteString(style.Verdict(rows, r.allClear()) + "\n")
	return b.String()
}

// notes gives each finding, and the advice once after the last of its reason.
func (p Probe) notes() (notes []Note) {
	for i, f := range p.Findings {
		note := Note{Text: strings.TrimSpace(f.Reason+" "+f.Subject) + ": " + f.Message, Colour: f.Severity, Part: f.Part}
		if p.Status == nodeapi.Unknown && i == 0 {
			note.Colour = string(nodeapi.Unknown)
		}
		last := i == len(p.Findings)-1 || p.Findings[i+1].Reason != f.Reason
		if last && f.Severity != "info" {
			note.Advice = strings.TrimSpace(f.Remedy + " It clears " + f.Clears.HowItClears(f.Part) + ".")
		}
		notes = append(notes, note)
	}
	return notes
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

func (r *Report) allClear() string {
	if len(r.probesWith(nodeapi.OK)) == 0 {
		return "nothing here for these probes to judge"
	}
	return "no fault found"
}
