package probetest

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

var (
	jammed = &probes.Reason{Name: "Jammed", Severity: probes.Fail, Clears: probes.ByReboot, Ruleset: 2}
	speed  = &probes.Metric{Name: "fan_rpm", Labels: []string{"fan"}}
)

type fanSettings struct {
	Name string `yaml:"name"`
}

func (s *fanSettings) SetDefaults() { s.Name = "fan0" }

type fan struct {
	fanSettings
	check func(*probes.Result)
}

func (f fan) Check(context.Context, probes.Request) (res probes.Result, _ error) {
	f.check(&res)
	return res, nil
}

func (f fan) ReadLog(rec host.Record) []probes.Finding {
	if rec.Text != "fan jammed" {
		return nil
	}
	return []probes.Finding{jammed.On(f.Name, "is jammed").Over(probes.Rate{Count: 2, Window: time.Hour})}
}

func fanProbe(check func(*probes.Result)) probes.Definition {
	return probes.Definition{
		Name: "fan", Condition: "FanReady", Reasons: []*probes.Reason{jammed}, Metrics: []*probes.Metric{speed},
		New: probes.Using(func(_ probes.Env, s fanSettings) probes.Probe { return fan{s, check} }),
	}
}

func nothing(*probes.Result) {}

func TestSettingsAreReadAsInTheConfig(t *testing.T) {
	for settings, want := range map[string]string{"": "fail fan0", "name: rear": "fail rear", "severities: {Jammed: warn}": "warn fan0"} {
		agent := Start(t, fanProbe(nothing), settings, nil)
		agent.Log("fan jammed", "fan jammed")
		got := agent.Check()
		assert.Equal(t, want, fmt.Sprint(got.Status, " ", got.Findings[0].Subject))
	}
}

func TestARecordCountsOnceThroughRestartsAndARebootClearsIt(t *testing.T) {
	agent := Start(t, fanProbe(nothing), "", nil)
	agent.Log("fan jammed")
	agent.Check()
	agent.Restart()
	assert.Equal(t, OK, agent.Check().Status)
	agent.Log("fan jammed")
	assert.Equal(t, Fail, agent.Check().Status)
	agent.UseRuleset(probes.FirstRuleset)
	assert.Equal(t, Warn, agent.Check().Status)
	agent.Reboot()
	assert.Equal(t, OK, agent.Check().Status)
}

func TestACrashOrAHangIsUnknownAsInTheAgent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.EqualError(t, Start(t, fanProbe(func(*probes.Result) { panic("oops") }), "", nil).Check().Err, "the probe crashed: oops")

		unstick := make(chan struct{})
		agent := Start(t, fanProbe(func(*probes.Result) { <-unstick }), "timeout: 3s", nil)
		for range 2 {
			assert.EqualError(t, agent.Check().Err, "the check did not finish within 3s")
		}
		close(unstick)
		synctest.Wait()
		assert.Equal(t, OK, agent.Check().Status)
	})
}

// complaints is a test that keeps its errors instead of failing.
type complaints struct {
	testing.TB
	errors []string
}

func (c *complaints) Errorf(format string, args ...any) {
	c.errors = append(c.errors, fmt.Sprintf(format, args...))
}

func TestWhatTheDefinitionLeavesOutFailsTheTest(t *testing.T) {
	c := &complaints{TB: t}
	Start(c, fanProbe(func(res *probes.Result) {
		res.Add((&probes.Reason{Name: "Noisy", Severity: probes.Warn}).On("fan0", "is noisy"))
		res.Measure(&probes.Metric{Name: "fan_decibels"}, 90)
		res.Measure(speed, 1200)
	}), "", nil).Check()
	assert.Equal(t, []string{
		"the probe reported Noisy, which is not among its Definition's Reasons",
		"the probe measured fan_decibels, which is not among its Definition's Metrics",
		"the probe measured fan_rpm with 0 label values, and it has 1 labels",
	}, c.errors)
}
