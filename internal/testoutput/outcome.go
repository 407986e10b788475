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
	test := testreport.Test{Name: nodeapi.CleanName(o.name), Status: o.status(), Figures: o.figures}
	test.Add(o.findings...)
	return test
}

func (o *outcome) status() nodeapi.Status {
	switch {
	case len(o.findings) > 0 && o.findings[0].Status() != nodeapi.OK:
		return o.findings[0].Status()
	case o.isAbsent:
		return nodeapi.Absent
	}
	return nodeapi.OK
}

// couldNotTest records a problem with the output as a whole.
func (o *outcome) couldNotTest(message string, args ...any) {
	o.add(testreport.CouldNotTest.On(nodeapi.CleanName(o.name), message, args...))
}

// add records a finding, unless it repeats one, or there is no room left beside worse ones.
func (o *outcome) add(f testreport.Finding) {
	f.Subject, f.Part = nodeapi.CleanName(f.Subject), f.Part.Clean()
	f.Message, f.Remedy = nodeapi.Clean(f.Message), nodeapi.Clean(f.Remedy)
	if slices.Contains(o.findings, f) {
		return
	}
	at := len(o.findings)
	for at > 0 && isWorse(f.Status(), o.findings[at-1].Status()) {
		at--
	}
	o.findings = slices.Insert(o.findings, at, f)
	o.findings = o.findings[:min(len(o.findings), maxFindings)]
}

// measure records a figure. Of several for the same thing it keeps the best, since noise only
// ever slows a test down.
func (o *outcome) measure(f testreport.Figure) {
	f.Name, f.Subject, f.Unit = nodeapi.CleanName(f.Name), nodeapi.CleanName(f.Subject), nodeapi.CleanName(f.Unit)
	f.Part, f.Model = f.Part.Clean(), nodeapi.Clean(f.Model)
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

func isWorse(a, b nodeapi.Status) bool { return testreport.CompareStatus(a, b) > 0 }
