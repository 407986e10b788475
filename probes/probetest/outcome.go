package probetest

import (
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

// A Status is the verdict on a probe.
type Status = nodeapi.Status

// The statuses that an Outcome can have.
const (
	OK      = nodeapi.OK
	Warn    = nodeapi.Warn
	Fail    = nodeapi.Fail
	Unknown = nodeapi.Unknown
	Absent  = nodeapi.Absent
)

// A Finding is a finding as the agent publishes it, with the fields that
// "nodefit check -o json" prints: Reason, Severity, Subject, Part, Message, Action and more.
type Finding = nodeapi.Finding

// An Outcome is the verdict after one check.
type Outcome struct {
	Status Status
	// Findings are all that stand, latched ones too, worst first.
	Findings []Finding
	// Features are all that stand, those of earlier checks too.
	Features map[string]string
	// Result and Err are what this check returned.
	Result probes.Result
	Err    error
}

// Problems returns "Reason subject" for each finding above info, worst first.
func (o Outcome) Problems() []string { return o.list(false) }

// Notes returns "Reason subject" for each info finding.
func (o Outcome) Notes() []string { return o.list(true) }

func (o Outcome) list(info bool) []string {
	var list []string
	for _, f := range o.Findings {
		if (f.Severity == string(probes.Info)) == info {
			list = append(list, strings.TrimSpace(f.Reason+" "+f.Subject))
		}
	}
	return list
}

// Reading returns the value measured for a metric and its label values, if any.
func (o Outcome) Reading(metric string, labels ...string) (float64, bool) {
	for _, r := range o.Result.Readings {
		if r.Metric.Name == metric && slices.Equal(r.Labels, labels) {
			return r.Value, true
		}
	}
	return 0, false
}
