package verdict

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

func TestWhatCountsAsDamage(t *testing.T) {
	worn := &probes.Reason{Name: "Worn", Severity: probes.Fail, Certain: true}
	regraded := func(reason *probes.Reason, to probes.Severity) func(*sim) {
		return func(s *sim) { s.policy.Probes[0].Severities = map[string]probes.Severity{reason.Name: to} }
	}
	for name, c := range map[string]struct {
		reason *probes.Reason
		setUp  []func(*sim)
		want   bool
	}{
		"a certain fault that a reboot clears": {damage, nil, true},
		"not a threshold":                      {linkDown, nil, false},
		"not one that clears by itself":        {worn, nil, false},
		"not a warning that was made to fail":  {lockup, []func(*sim){regraded(lockup, probes.Fail)}, false},
		"not a rule of the user's":             {damage, []func(*sim){func(s *sim) { s.policy.Probes[0].Custom = true }}, false},
		"not damage that was made to warn":     {damage, []func(*sim){regraded(damage, probes.Warn)}, false},
		"unless warnings close the gate":       {damage, []func(*sim){regraded(damage, probes.Warn), gateWith(func(g *GatePolicy) { g.FailOnWarn = true })}, true},
	} {
		for how, state := range restarts {
			t.Run(name+" "+how, func(t *testing.T) {
				found := Report{Result: probes.Result{Findings: []probes.Finding{c.reason.On("part", "is bad")}}}
				s := newSim(t, append(c.setUp, reporting("a", found), reporting("b", failing))...)
				s.run(time.Minute)
				assert.Equal(t, c.want, s.plan.Taints[0].Damaged)
				s.start(state(s))
				assert.Equal(t, c.want, s.plan.Taints[0].Damaged)
			})
		}
	}
}

func TestAReasonThatTheConfigChoseIsNotDamage(t *testing.T) {
	for how, state := range restarts {
		t.Run(how, func(t *testing.T) {
			s := newSim(t)
			chosen := damage.On("gpu", "a workload's fault")
			chosen.ByConfig = true
			s.logFinding(chosen)
			s.start(state(s))
			assert.False(t, s.plan.Taints[0].Damaged)

			s.logFinding(damage.On("gpu", "a broken chip"))
			s.logFinding(chosen)
			assert.True(t, s.plan.Taints[0].Damaged)
			assert.Contains(t, s.node.Conditions["nodefit.io/AReady"].Message, "a broken chip")
		})
	}
}

func TestTimePendingAddsUpAcrossReboots(t *testing.T) {
	s := newSim(t, joining, reporting("a", failing))
	for range 3 {
		// As after a power cut, the next boot has only what the engine had asked to be saved.
		var saved State
		for range 4 * 60 {
			if s.run(time.Second); s.engine.Unsaved() {
				saved = s.stored()
			}
		}
		s.reboot(saved)
		require.Equal(t, "pending", s.gate())
	}
	s.start(State{}) // the annotation has it too
	s.run(3*time.Minute - time.Second)
	assert.Equal(t, "pending", s.gate())
	s.run(time.Minute)
	assert.Equal(t, "closed", s.gate())

	s.reboot(s.stored())
	assert.Equal(t, "closed", s.gate(), "its time is used up")
}

func TestTimeUnknownAddsUpAcrossReboots(t *testing.T) {
	for want, hold := range map[string]bool{"open": false, "closed": true} {
		t.Run(want, func(t *testing.T) {
			s := newSim(t, joining, reporting("a", checkFails), gateWith(func(g *GatePolicy) { g.HoldOnUnknown, g.PendingTimeout = hold, 5*time.Minute }))
			s.run(4 * time.Minute)
			s.reboot(s.stored())
			s.run(time.Minute - time.Second)
			assert.Equal(t, "pending", s.gate())
			s.run(time.Second)
			assert.Equal(t, want, s.gate())
		})
	}
}

func TestTimeUnknownInEarlierBootsDoesNotCutACheckShort(t *testing.T) {
	s := newSim(t, joining, reporting("a", checkFails))
	s.run(4 * time.Minute)
	delete(s.results, "a")
	s.reboot(s.stored())
	s.run(4 * time.Minute)
	assert.Equal(t, "pending", s.gate())
}

func TestTimeFailingIsNotTimeUnknown(t *testing.T) {
	s := newSim(t, joining, reporting("a", failing))
	s.run(10 * time.Minute)
	s.results["a"] = checkFails
	s.reboot(s.stored())
	s.run(4 * time.Minute)
	assert.Equal(t, "pending", s.gate())
}

func TestAGateWhoseTimeIsUsedUpStillWaitsForItsChecks(t *testing.T) {
	s := newSim(t, joining, reporting("a", failing))
	s.run(time.Hour)
	delete(s.results, "a")
	s.reboot(s.stored())
	s.run(4 * time.Minute)
	assert.Equal(t, "pending", s.gate())
}

func TestWhatGivesAGateItsWholeTimeAgain(t *testing.T) {
	for name, happen := range map[string]func(*sim){
		"passing": func(s *sim) {
			s.set("a", healthy)
			s.results["a"] = failing
			s.reboot(s.stored())
		},
		"a recheck": func(s *sim) { s.annotate(nodeapi.RecheckAnnotation, "1") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, joining, reporting("a", failing))
			s.run(14 * time.Minute)
			happen(s)
			s.run(14 * time.Minute)
			assert.Equal(t, "pending", s.gate())
		})
	}
}

func TestWaitingForAShutdownIsNotTimePending(t *testing.T) {
	s := newSim(t)
	s.engine.SetHostShuttingDown(true)
	s.run(9 * time.Minute)
	s.results["a"] = failing
	s.reboot(s.stored())
	s.run(14 * time.Minute)
	assert.Equal(t, "pending", s.gate())
}
