package burn

import (
	"fmt"
	"slices"
	"strings"

	"nodefit.io/nodefit/cmd/nodefit/internal/check"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
)

// Table is a report for a person. The verdict comes last, next to the prompt.
func Table(report testreport.Report, style check.Style) string {
	rows := make([]check.Row, len(report.Tests))
	for i, t := range report.Tests {
		rows[i] = check.Row{Name: t.Name, Status: t.Status, Notes: notes(t)}
	}
	return style.Table("TEST", rows) + "\n" + style.Verdict(rows, "no fault found") + "\n"
}

// notes gives a test's faults, then its figures, and then what is only information.
func notes(t testreport.Test) []check.Note {
	var faults, figures, information []check.Note
	for i, f := range t.Findings {
		note := check.Note{Text: strings.TrimSpace(f.Reason+" "+f.Subject) + ": " + f.Message, Colour: string(f.Severity), Part: f.Part}
		if f.Reason == testreport.CouldNotTest.Name {
			note.Colour = string(nodeapi.Unknown)
		} else if f.Severity == testreport.Info {
			information = append(information, note)
			continue
		}
		// Findings that share their advice get it once, after the last of them.
		if !slices.ContainsFunc(t.Findings[i+1:], func(later testreport.Finding) bool { return later.Remedy == f.Remedy }) {
			note.Advice = f.Remedy
		}
		faults = append(faults, note)
	}
	for _, f := range t.Figures {
		figures = append(figures, check.Note{Text: fmt.Sprintf("%s %s: %.6g %s", f.Name, f.Subject, f.Value, f.Unit)})
	}
	return slices.Concat(faults, figures, information)
}
