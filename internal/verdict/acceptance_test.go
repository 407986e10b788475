package verdict

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/probes"
)

const (
	acceptancePending = joinKey + "-acceptance"
	acceptanceFailed  = "nodefit.io/acceptance"
)

func withAcceptance(s *sim) {
	s.policy.Acceptance = true
	s.policy.Probes = append(s.policy.Probes, ProbePolicy{
		Name: nodeapi.AcceptanceName, Condition: ConditionPolicy{Type: nodeapi.AcceptanceCondition}, Damping: Damping{Flap: Flap{HalfLife: time.Minute}},
	})
	s.policy.Gates = append(s.policy.Gates, GatePolicy{
		Name: nodeapi.AcceptanceName, Probes: []string{nodeapi.AcceptanceName}, Effect: "NoSchedule", UnknownTimeout: time.Hour, PendingTimeout: 15 * time.Minute,
	})
}

func withGPU(serial, firmware string) Report {
	var r Report
	r.Result.ListParts(probes.PartGPU, probes.Installed{ID: "0000:18:00.0", Part: probes.Part{Location: "SXM 1", Serial: serial, Model: "H100", Firmware: firmware}})
	return r
}

var (
	testPassed = acceptance.Test{Name: "burn", Status: nodeapi.OK}
	testFailed = acceptance.Test{Name: "burn", Status: nodeapi.Fail, Findings: []testreport.Finding{
		testreport.WrongResult.On("GPU 0", "1 of 9 products was wrong").About(nodeapi.Part{Kind: probes.PartGPU, Serial: "S1"}),
	}}
	testNotRun = acceptance.Test{Name: "burn", Status: nodeapi.Unknown, Findings: []testreport.Finding{testreport.CouldNotTest.On("", "the image cannot be pulled")}}
)

func (s *sim) tests() nodeapi.Acceptance { return *s.plan.Summary.Acceptance }

func (s *sim) acceptanceGate() string { return s.node.Labels["nodefit.io/gate.acceptance"] }

// answer plays the controller, which has run the tests for the latest demand.
func (s *sim) answer(tests ...acceptance.Test) {
	s.run(time.Second)
	record := acceptance.Record{Result: acceptance.Result{For: s.tests().Demand.ID, Finished: s.now.Wall, Tests: tests}}
	s.annotate(nodeapi.AcceptanceAnnotation, record.Encode())
}

func newTestedSim(t *testing.T, outcome acceptance.Test) *sim {
	s := newSim(t, withAcceptance, joining, reporting("a", withGPU("S1", "96.00")))
	s.answer(outcome)
	return s
}

func TestANewNodeIsPendingUntilItsTestsPass(t *testing.T) {
	for name, state := range restarts {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, withAcceptance, joining)
			s.run(10 * time.Minute)
			writes := s.writes
			s.start(state(s))
			s.run(10 * time.Minute)
			assert.Equal(t, []string{acceptancePending}, s.taints())
			assert.Equal(t, "Unknown TestsDue", s.condition(nodeapi.AcceptanceCondition))
			assert.Equal(t, writes, s.writes, "neither the wait nor a restart is a write")

			s.answer(testPassed)
			assert.Empty(t, s.taints())
			assert.Equal(t, "True Healthy", s.condition(nodeapi.AcceptanceCondition))
		})
	}
}

func TestSwitchingAcceptanceOnGatesNoNodeThatIsAtWork(t *testing.T) {
	s := newSim(t, reporting("a", withGPU("S1", "96.00")))
	s.annotate(nodeapi.AcceptAnnotation, "left from an earlier time")
	withAcceptance(s)
	s.engine.Configure(s.now, s.policy)
	s.run(time.Minute)
	assert.Empty(t, s.taints())
	assert.Equal(t, "True NotTested", s.condition(nodeapi.AcceptanceCondition))

	s.reboot(s.stored())
	assert.Empty(t, s.taints(), "nor does its next reboot")
}

func TestWhichRebootsRepeatTheTests(t *testing.T) {
	needsReboot := &probes.Reason{Name: "Wedged", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot, Action: probes.ActionReboot}
	for name, c := range map[string]struct {
		before func(*sim)
		after  Report
		why    string
	}{
		"a plain one":              {after: withGPU("S1", "96.00")},
		"one during a passing ill": {before: func(s *sim) { s.set("b", failing); s.run(time.Minute) }, after: withGPU("S1", "96.00")},
		"a new part":               {after: withGPU("S2", "96.00"), why: "changed (gpu)"},
		"new firmware":             {after: withGPU("S1", "97.00"), why: "changed (gpu)"},
		"a repair":                 {before: func(s *sim) { s.logFinding(needsReboot.On("gpu0", "hangs")) }, after: withGPU("S1", "96.00"), why: "mend a fault"},
	} {
		for how, state := range restarts {
			t.Run(name+" "+how, func(t *testing.T) {
				s := newTestedSim(t, testPassed)
				if c.before != nil {
					c.before(s)
				}
				s.results = map[string]Report{"a": c.after} // b is slow to start
				s.reboot(state(s))
				s.run(time.Minute)
				assert.Contains(t, s.taints(), acceptancePending, "there is no gap before the parts are known")
				s.set("b", healthy)

				assert.Equal(t, c.why != "", s.tests().Due)
				assert.Equal(t, c.why != "", slices.Contains(s.taints(), acceptancePending))
				assert.Contains(t, s.tests().Demand.Why, c.why)
				s.answer(testPassed)
				s.reboot(state(s))
				assert.Empty(t, s.taints(), "and the tests are not repeated again")
			})
		}
	}
}

func TestAChangeOnANodeAtWorkWaitsForTheNextRecheck(t *testing.T) {
	s := newTestedSim(t, testPassed)
	s.set("a", withGPU("S1", "97.00"))
	s.run(time.Minute)
	assert.Empty(t, s.taints())
	assert.Contains(t, s.node.Conditions[nodeapi.AcceptanceCondition].Message, "will run at its next reboot or release")

	s.annotate(nodeapi.RecheckAnnotation, "1")
	assert.Equal(t, []string{acceptancePending}, s.taints())
}

func TestAFailedTestClosesTheGateAtOnceAndNamesItsPart(t *testing.T) {
	s := newTestedSim(t, testFailed)
	assert.Equal(t, []string{acceptanceFailed}, s.taints())
	require.Len(t, s.plan.Taints, 1)
	assert.NotNil(t, s.plan.Taints[0].Budget)
	assert.False(t, s.plan.Taints[0].Damaged, "a test can be wrong everywhere, so it must not use the slots for damage")
	probe, _ := s.plan.Summary.Probe(nodeapi.AcceptanceName)
	require.Len(t, probe.Findings, 1)
	f := probe.Findings[0]
	assert.Equal(t, []string{"WrongResult", "replace", "SXM 1", "tests"}, []string{f.Reason, f.Action, f.Part.Location, string(f.Clears)})
}

func TestOnlyAPassOrAPersonClearsAFailedTest(t *testing.T) {
	for name, state := range restarts {
		t.Run(name, func(t *testing.T) {
			s := newTestedSim(t, testFailed)
			s.reboot(state(s))
			s.run(time.Minute)
			assert.Equal(t, []string{acceptanceFailed}, s.taints())
			assert.False(t, s.tests().Due, "a reboot gives a part that computes wrongly no second chance")

			s.annotate(nodeapi.AcceptAnnotation, "1")
			s.annotate(nodeapi.RecheckAnnotation, "1")
			s.run(3 * time.Hour)
			assert.Equal(t, []string{acceptanceFailed}, s.taints(), "tests that never come do not open the gate")
			assert.Equal(t, "True WrongResult", s.condition(nodeapi.ReplacementCondition), "and are no cure")
			s.answer(testPassed)
			assert.Empty(t, s.taints())

			s.answer(testFailed)
			s.annotate("nodefit.io/ack.acceptance", "1")
			s.start(state(s))
			s.run(time.Minute)
			assert.Empty(t, s.taints())
			assert.Equal(t, "True NotTested", s.condition(nodeapi.AcceptanceCondition))
			s.answer(testFailed)
			assert.Equal(t, []string{acceptanceFailed}, s.taints(), "the acknowledgement was for one result")
		})
	}
}

func TestTestsThatCannotBeRunEndAsTheGateSays(t *testing.T) {
	for hold, want := range map[bool]string{false: "open", true: "closed"} {
		s := newSim(t, withAcceptance, joining, func(s *sim) { s.policy.Gates[1].HoldOnUnknown = hold })
		s.answer(testNotRun)
		s.run(59 * time.Minute)
		assert.Equal(t, "pending", s.acceptanceGate())
		s.run(2 * time.Minute)
		assert.Equal(t, want, s.acceptanceGate())
		assert.Equal(t, "Unknown TestsDue", s.condition(nodeapi.AcceptanceCondition), "it is no pass, and no fault")
		assert.Contains(t, s.node.Conditions[nodeapi.AcceptanceCondition].Message, "the image cannot be pulled")
		if !hold {
			s.reboot(s.stored())
			assert.Equal(t, "open", s.acceptanceGate(), "it does not wait again after each reboot")
		}
	}
}

func TestTheTimeoutStandsStillWhileAnotherGateKeepsTheNodeOut(t *testing.T) {
	s := newSim(t, withAcceptance, joining, reporting("a", failing))
	s.run(5 * time.Hour)
	assert.ElementsMatch(t, []string{failedKey, acceptancePending}, s.taints())
	assert.True(t, s.tests().Held)

	s.set("a", healthy)
	s.run(50 * time.Minute)
	assert.False(t, s.tests().Held)
	s.annotate(nodeapi.AcceptanceAnnotation, acceptance.Record{Run: &acceptance.Run{Result: acceptance.Result{For: s.tests().Demand.ID}}}.Encode())
	s.run(59 * time.Minute)
	assert.Equal(t, []string{acceptancePending}, s.taints(), "tests that begin late still get their whole time")
	s.run(2 * time.Minute)
	assert.Empty(t, s.taints())
}

func TestTheTimeoutAddsUpAcrossReboots(t *testing.T) {
	s := newSim(t, withAcceptance, joining)
	s.run(40 * time.Minute)
	s.reboot(s.stored())
	s.run(19 * time.Minute)
	assert.Equal(t, "pending", s.acceptanceGate())
	s.run(2 * time.Minute)
	assert.Equal(t, "open", s.acceptanceGate())
}

func TestATaintThatKeepsNoPodOutDoesNotStopTheTimeout(t *testing.T) {
	s := newSim(t, withAcceptance, joining, reporting("a", failing), gateWith(func(g *GatePolicy) { g.Effect = "PreferNoSchedule" }))
	s.run(80 * time.Minute)
	assert.Equal(t, []string{failedKey}, s.taints())
}

func TestANodeThatWasNotDrainedIsPendingOnlyBriefly(t *testing.T) {
	s := newTestedSim(t, testPassed)
	s.results["a"] = withGPU("S1", "97.00")
	s.reboot(s.stored())
	s.annotate(nodeapi.AcceptanceAnnotation, acceptance.Record{Waits: acceptance.WaitsForPods, WaitsFor: s.tests().Demand.ID}.Encode())
	s.run(4 * time.Minute)
	assert.Equal(t, []string{acceptancePending}, s.taints())
	s.run(2 * time.Minute)
	assert.Empty(t, s.taints())
	assert.True(t, s.tests().Due)
}

func TestAPartThatIsSwappedWhileItsGateIsClosedIsTested(t *testing.T) {
	s := newTestedSim(t, testPassed)
	broken := withGPU("S1", "96.00")
	broken.Result.Add(linkDown.On("0000:18:00.0", "is dead"))
	s.set("a", broken)
	s.run(time.Minute)
	require.Equal(t, []string{failedKey}, s.taints())
	s.set("a", withGPU("S2", "96.00"))
	for range 120 {
		s.run(time.Second)
		require.NotEmpty(t, s.taints())
	}
	assert.Equal(t, []string{acceptancePending}, s.taints())
}

func TestWhatLooksLikeAChangeOfHardwareAndIsNone(t *testing.T) {
	otherGPUs := func(serials ...string) (r Report) {
		var parts []probes.Installed
		for _, serial := range serials {
			parts = append(parts, probes.Installed{ID: "bay " + serial, Part: probes.Part{Serial: serial}})
		}
		r.Result.ListParts(probes.PartGPU, parts...)
		return r
	}
	for name, happen := range map[string]func(*sim){
		"a part has come and gone": func(s *sim) { s.set("b", otherGPUs("X", "Y")); s.set("b", otherGPUs("X")) },
		"one of two probes that list a kind is switched off": func(s *sim) {
			s.policy.Probes, s.policy.Gates[0].Probes = slices.Delete(s.policy.Probes, 1, 2), []string{"a"}
		},
		"a driver is not up": func(s *sim) { s.results["a"] = withGPU("", "") },
	} {
		for how, state := range restarts {
			s := newSim(t, withAcceptance, joining, reporting("a", withGPU("S1", "96.00")), reporting("b", otherGPUs("X")))
			s.answer(testPassed)
			happen(s)
			s.reboot(state(s))
			assert.False(t, s.tests().Due, "%s, %s", name, how)
		}
	}
}

func TestACleanRebootRetestsANodeWhoseTestAskedForOne(t *testing.T) {
	s := newTestedSim(t, acceptance.Test{Name: "dcgm", Status: nodeapi.Fail, Findings: []testreport.Finding{testreport.NeedsReboot.On("GPU 0", "has left the bus")}})
	s.engine.SetHostShuttingDown(true)
	s.run(5 * time.Second)
	s.reboot(s.stored())
	assert.Contains(t, s.tests().Demand.Why, "mend a fault")
}

func TestAFailureOutlivesItsNodeAndAWaiverOutlivesTheSwitch(t *testing.T) {
	s := newTestedSim(t, testFailed)
	s.node = Node{UID: "registered again", Annotations: map[string]string{}, Conditions: map[string]Condition{}}
	s.edit(addJoinTaint)
	s.run(61 * time.Minute)
	assert.Equal(t, []string{acceptanceFailed}, s.taints())

	s = newTestedSim(t, testFailed)
	s.annotate("nodefit.io/ack.acceptance", "1")
	on, off := s.policy, newSim(t).policy
	for _, s.policy = range []Policy{off, on} {
		s.engine.Configure(s.now, s.policy)
		s.run(time.Minute)
	}
	assert.Empty(t, s.taints())
}

func TestANodeThatNoTestIsForIsLetInAndSaysSo(t *testing.T) {
	s := newSim(t, withAcceptance, joining)
	s.annotate(nodeapi.AcceptanceAnnotation, acceptance.Record{Result: acceptance.Result{For: s.tests().Demand.ID, Finished: s.now.Wall, Exempt: true}}.Encode())
	assert.Empty(t, s.taints())
	assert.Equal(t, "True NotTested", s.condition(nodeapi.AcceptanceCondition))
}

func TestARecordThatMakesNoSenseIsNoPass(t *testing.T) {
	for name, c := range map[string]struct {
		tests []acceptance.Test
		want  string
	}{
		"no test":                {want: "Unknown TestsDue"},
		"an unknown status":      {[]acceptance.Test{{Name: "burn", Status: "great"}}, "Unknown TestsDue"},
		"one of two not run":     {[]acceptance.Test{testPassed, testNotRun}, "Unknown TestsDue"},
		"a failure, and no more": {[]acceptance.Test{{Name: "burn", Status: nodeapi.Fail}}, "False TestFailed"},
		"a reason of the agent's": {[]acceptance.Test{{Name: "burn", Status: nodeapi.Fail, Findings: []testreport.Finding{
			{Reason: nodeapi.CheckFailed, Severity: testreport.Fail, Action: "explode"},
		}}}, "False TestFailed"},
	} {
		s := newSim(t, withAcceptance, joining)
		s.answer(c.tests...)
		assert.Equal(t, c.want, s.condition(nodeapi.AcceptanceCondition), name)
		assert.NotEmpty(t, s.taints(), name)
	}
	s := newTestedSim(t, testFailed)
	s.annotate(nodeapi.AcceptanceAnnotation, "{")
	assert.Equal(t, "Unknown CheckFailed", s.condition(nodeapi.AcceptanceCondition))
	assert.Equal(t, []string{acceptanceFailed}, s.taints())
}

// With onUnknown: hold, nothing that happens lets a new node take pods before a test has passed.
func TestNoSequenceOfMishapsLetsAnUntestedNodeIn(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := newSim(t, withAcceptance, joining, func(s *sim) { s.policy.Gates[1].HoldOnUnknown, s.policy.Gates[1].UnknownTimeout = true, time.Minute })
		mishaps := []func(){
			func() { s.start(s.stored()) },
			func() { s.start(State{}) },
			func() { s.reboot(s.stored()) },
			func() { s.reboot(State{}) },
			func() { s.answer(testNotRun) },
			func() { s.answer(testFailed) },
			func() { s.set("a", []Report{healthy, failing, withGPU("S1", "1"), withGPU("S2", "1")}[random.IntN(4)]) },
			func() { s.annotate(nodeapi.RecheckAnnotation, s.now.Wall.String()) },
			func() { s.annotate(nodeapi.AcceptAnnotation, s.now.Wall.String()) },
			func() { s.annotate(nodeapi.AcceptanceAnnotation, "{}") },
			func() { s.run(2 * time.Minute) },
		}
		for step := range 25 {
			i := random.IntN(len(mishaps))
			mishaps[i]()
			require.Contains(t, []string{"pending", "closed"}, s.acceptanceGate(), "seed %d, step %d, mishap %d", seed, step, i)
		}
	}
}
