package testoutput

import (
	"math"
	"slices"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
)

const (
	maxTests    = 32
	maxFindings = 64   // in one test
	maxFigures  = 1024 // in one test, which may have one for each core
	maxName     = 128  // bytes in a name, a subject, a unit or a field of a part
)

// An outcome gathers one test's findings and figures. Everything that a reader returns goes
// through one, so this is the only place that cleans and bounds.
type outcome struct {
	name     string
	isAbsent bool                 // the machine has nothing to test
	findings []testreport.Finding // the worst first, so that dropping the last never changes the status
	figures  []testreport.Figure
}

func (o *outcome) test() testreport.Test {
	test := testreport.Test{Name: cleanName(o.name), Status: o.status(), Figures: o.figures}
	test.Add(o.findings...)
	return test
}

func (o *outcome) status() nodeapi.Status {
	switch {
	case len(o.findings) > 0 && statusOf(o.findings[0]) != nodeapi.OK:
		return statusOf(o.findings[0])
	case o.isAbsent:
		return nodeapi.Absent
	}
	return nodeapi.OK
}

// couldNotTest records a problem with the output as a whole.
func (o *outcome) couldNotTest(message string, args ...any) {
	o.add(testreport.CouldNotTest.On(cleanName(o.name), message, args...))
}

// add records a finding, unless it repeats one, or there is no room left beside worse ones.
func (o *outcome) add(f testreport.Finding) {
	f.Subject, f.Part = cleanName(f.Subject), cleanPart(f.Part)
	f.Message, f.Remedy = nodeapi.Clean(f.Message), nodeapi.Clean(f.Remedy)
	if slices.Contains(o.findings, f) {
		return
	}
	at := len(o.findings)
	for at > 0 && isWorse(statusOf(f), statusOf(o.findings[at-1])) {
		at--
	}
	o.findings = slices.Insert(o.findings, at, f)
	o.findings = o.findings[:min(len(o.findings), maxFindings)]
}

// measure records a figure. Of several for the same thing it keeps the best, since noise only
// ever slows a test down.
func (o *outcome) measure(f testreport.Figure) {
	f.Name, f.Subject, f.Unit = cleanName(f.Name), cleanName(f.Subject), cleanName(f.Unit)
	f.Part, f.Model = cleanPart(f.Part), nodeapi.Clean(f.Model)
	if f.Name == "" || math.IsNaN(f.Value) || math.IsInf(f.Value, 0) || f.Value <= 0 {
		return
	}
	for i := range o.figures {
		if old := &o.figures[i]; old.Subject == f.Subject && old.Name == f.Name && old.Model == f.Model && old.Unit == f.Unit {
			old.Value = max(old.Value, f.Value)
			return
		}
	}
	if len(o.figures) < maxFigures {
		o.figures = append(o.figures, f)
	}
}

// statusOf returns the status of a test that has only this finding.
func statusOf(f testreport.Finding) nodeapi.Status {
	switch {
	case f.Severity == testreport.Fail:
		return nodeapi.Fail
	case f.Reason == testreport.CouldNotTest.Name:
		return nodeapi.Unknown
	case f.Severity == testreport.Warn:
		return nodeapi.Warn
	}
	return nodeapi.OK
}

// bestToWorst is the order that [testreport.Test.Add] keeps.
var bestToWorst = []nodeapi.Status{nodeapi.Absent, nodeapi.OK, nodeapi.Warn, nodeapi.Unknown, nodeapi.Fail}

func isWorse(a, b nodeapi.Status) bool {
	return slices.Index(bestToWorst, a) > slices.Index(bestToWorst, b)
}

func cleanName(text string) string { return nodeapi.Cut(nodeapi.Clean(text), maxName) }

func cleanPart(p nodeapi.Part) nodeapi.Part {
	return nodeapi.Part{
		Kind: cleanName(p.Kind), Location: cleanName(p.Location), Serial: cleanName(p.Serial),
		Model: cleanName(p.Model), Firmware: cleanName(p.Firmware),
	}
}
