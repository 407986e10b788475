package probes

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func validDefinition() Definition {
	return Definition{
		Name: "my-fans", Condition: "FansReady", Gate: "hardware",
		Reasons: []*Reason{{Name: "FanSlow", Severity: Warn, Escalation: Escalation{Lasting: time.Minute, Severity: Fail}}},
		Metrics: []*Metric{{Name: "my_fans_rpm", Labels: []string{"fan"}}},
		New:     Using(func(Env, struct{}) Probe { return nil }),
	}
}

func TestAMistakeInADefinitionIsNamed(t *testing.T) {
	require.NoError(t, validDefinition().Validate())
	for want, spoil := range map[string]func(d *Definition, r *Reason){
		"its Name must be up to":       func(d *Definition, _ *Reason) { d.Name = "Fans" },
		`without "nodefit.io/"`:        func(d *Definition, _ *Reason) { d.Condition = "nodefit.io/FansReady" },
		"cannot be Ready":              func(d *Definition, _ *Reason) { d.Condition = "Ready" },
		"its Gate must be":             func(d *Definition, _ *Reason) { d.Gate = "-x" },
		"needs a Condition":            func(d *Definition, _ *Reason) { d.Condition = "" },
		"100ms or more":                func(d *Definition, _ *Reason) { d.Interval = 30 },
		"its Ruleset must be from 1":   func(d *Definition, _ *Reason) { d.Ruleset = 99 },
		"it has no New":                func(d *Definition, _ *Reason) { d.New = nil },
		"hold a nil":                   func(d *Definition, _ *Reason) { d.Reasons = append(d.Reasons, nil) },
		`"FanSlow" is listed twice`:    func(d *Definition, r *Reason) { d.Reasons = append(d.Reasons, r) },
		`"my_fans_rpm" is listed`:      func(d *Definition, _ *Reason) { d.Metrics = append(d.Metrics, d.Metrics[0]) },
		`must start with "my_fans_"`:   func(d *Definition, _ *Reason) { d.Metrics[0].Name = "rpm" },
		`"1st" is not a label's name`:  func(d *Definition, _ *Reason) { d.Metrics[0].Labels = []string{"1st"} },
		"one CamelCase word":           func(_ *Definition, r *Reason) { r.Name = "Fan slow" },
		"must be Info, Warn or Fail":   func(_ *Definition, r *Reason) { r.Severity = "" },
		`"kick" is not an Action`:      func(_ *Definition, r *Reason) { r.Action = "kick" },
		"ByQuiet and a Quiet time":     func(_ *Definition, r *Reason) { r.Clears = ByQuiet },
		"a Ruleset must be from 1":     func(_ *Definition, r *Reason) { r.Escalation.Ruleset = 99 },
		"in a later ruleset":           func(_ *Definition, r *Reason) { r.Raised = Raise{Severity: Fail} },
		"Episodes, and a Window":       func(_ *Definition, r *Reason) { r.Escalation.Episodes = 3 },
		"must not be negative":         func(_ *Definition, r *Reason) { r.Escalation.Gap = -1 },
		"and a Window, or Lasting":     func(_ *Definition, r *Reason) { r.Escalation.Lasting = 0 },
		"a Severity or an Action":      func(_ *Definition, r *Reason) { r.Escalation.Severity = "" },
		"must be higher than its own":  func(_ *Definition, r *Reason) { r.Escalation.Severity = Warn },
		`"polish" is not an Action`:    func(_ *Definition, r *Reason) { r.Escalation.Action = "polish" },
		`of probe "my-fans": reason "`: func(_ *Definition, r *Reason) { r.Name = "" },
	} {
		d := validDefinition()
		spoil(&d, d.Reasons[0])
		assert.ErrorContains(t, d.Validate(), want)
	}
}
