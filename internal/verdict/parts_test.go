package verdict

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

var (
	secondError = probes.Escalation{Episodes: 2, Window: 30 * 24 * time.Hour, AcrossBoots: true, Action: probes.ActionReplace, Ruleset: 2}
	badBit      = &probes.Reason{
		Name: "BadBit", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot, Action: probes.ActionReboot, PartKind: "dimm", Escalation: secondError,
	}
	badBitLogged = &probes.Reason{
		Name: "BadBitLogged", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot, Action: probes.ActionReboot, PartKind: "dimm",
		Escalation: secondError, Echoes: "BadBit",
	}
	wornOut = &probes.Reason{Name: "WornOut", Severity: probes.Fail, Certain: true, Action: probes.ActionReplace, PartKind: "dimm"}
	noisy   = &probes.Reason{Name: "Noisy", Severity: probes.Warn, Certain: true, Clears: probes.ByQuiet, Quiet: time.Hour, PartKind: "dimm"}
)

// listing has a module for each serial number, in slots A1, A2 and so on. "-" is an empty slot.
func listing(serials ...string) Report {
	var r Report
	r.Result.ListParts("dimm")
	for i, serial := range serials {
		if slot := fmt.Sprint("A", i+1); serial != "-" {
			r.Result.Parts["dimm"] = append(r.Result.Parts["dimm"], probes.Installed{Part: module(slot, serial), ID: slot, Names: []string{slot}})
		}
	}
	return r
}

func module(slot, serial string) probes.Part {
	return probes.Part{Kind: "dimm", Location: slot, Serial: serial}
}

func with(r Report, findings ...probes.Finding) Report {
	r.Result.Findings = findings
	return r
}

// partsSim has probe a list two modules.
func partsSim(t *testing.T, ruleset probes.Ruleset) *sim {
	return newSim(t, reporting("a", listing("one", "two")), func(s *sim) {
		s.policy.Ruleset = ruleset
		s.policy.Probes[0].Reasons = []*probes.Reason{badBit, wornOut, noisy}
		s.policy.Probes[1].Reasons = []*probes.Reason{badBitLogged}
	})
}

func (s *sim) errorIn(slot, serial string) {
	s.logFinding(badBit.On(slot, "an error in %s", slot).About(module(slot, serial)))
}

func (s *sim) rebootWith(state State, serials ...string) {
	s.results["a"] = listing(serials...)
	s.reboot(state)
	s.run(3 * time.Second)
}

// once has one check of probe b report an event.
func (s *sim) once(f probes.Finding) {
	s.set("b", with(healthy, f))
	s.results["b"] = healthy
	s.run(3 * time.Second)
}

// faults gives "subject serial action clears" for each finding above info.
func (s *sim) faults() (faults []string) {
	for _, p := range s.plan.Summary.Probes {
		for _, f := range p.Findings {
			if f.Severity != "info" {
				faults = append(faults, fmt.Sprint(f.Subject, " ", f.Part.Serial, " ", f.Action, " ", f.Clears))
			}
		}
	}
	return faults
}

// condemnedSim has had two errors in module "one", ten days apart.
func condemnedSim(t *testing.T) *sim {
	s := partsSim(t, 2)
	s.errorIn("A1", "one")
	require.Equal(t, []string{"A1 one reboot reboot"}, s.faults())
	s.now.Wall = s.now.Wall.Add(10 * 24 * time.Hour)
	s.rebootWith(s.stored(), "one", "two")
	require.Empty(t, s.faults())
	s.errorIn("A1", "one")
	require.Equal(t, []string{"A1 one replace acknowledgement"}, s.faults())
	return s
}

func TestWhatBecomesOfAPartThatMustBeReplaced(t *testing.T) {
	for name, tc := range map[string]struct {
		serials, want []string
		replaced      int
	}{
		"it stays":                            {serials: []string{"one", "two"}, want: []string{"A1 one replace acknowledgement"}},
		"it is replaced":                      {serials: []string{"new", "two"}, replaced: 1},
		"it is swapped with its neighbour":    {serials: []string{"two", "one"}, want: []string{"A2 one replace acknowledgement"}},
		"its slot is empty":                   {serials: []string{"-", "two"}, want: []string{"A1 one replace acknowledgement"}},
		"its serial number can't be read":     {serials: []string{"", "two"}, want: []string{"A1 one replace acknowledgement"}},
		"it is moved, and a new one is added": {serials: []string{"new", "two", "one"}, want: []string{"A3 one replace acknowledgement"}},
	} {
		for how, state := range restarts {
			t.Run(name+", "+how, func(t *testing.T) {
				s := condemnedSim(t)
				s.rebootWith(state(s), tc.serials...)
				assert.Equal(t, tc.want, s.faults())
				assert.Len(t, s.engine.TakeNotes(), tc.replaced)
				s.rebootWith(s.stored(), tc.serials...)
				assert.Equal(t, tc.want, s.faults(), "after another reboot")
				assert.Empty(t, s.engine.TakeNotes())
			})
		}
	}
}

func TestReplacingTheWrongPartClearsNothing(t *testing.T) {
	s := condemnedSim(t)
	s.rebootWith(s.stored(), "one", "new")
	assert.Equal(t, []string{"A1 one replace acknowledgement"}, s.faults())
}

func TestAPartIsReplacedInABootAfterItWasTakenOut(t *testing.T) {
	s := condemnedSim(t)
	s.rebootWith(s.stored(), "-", "two")
	assert.True(t, s.plan.Summary.Parts[1].Missing)
	s.rebootWith(s.stored(), "new", "two")
	assert.Empty(t, s.faults())
	assert.Len(t, s.plan.Summary.Parts, 2)
}

func TestAnAcknowledgementClearsThePartAndItsCount(t *testing.T) {
	s := condemnedSim(t)
	s.annotate(nodeapi.AckPrefix+"a", "1")
	s.rebootWith(s.stored(), "one", "two")
	assert.Empty(t, s.faults())
	s.errorIn("A1", "one")
	assert.Equal(t, []string{"A1 one reboot reboot"}, s.faults())
}

func TestCountsFollowThePartAndNotItsSlot(t *testing.T) {
	s := partsSim(t, 2)
	s.errorIn("A1", "one")
	s.rebootWith(s.stored(), "two", "one")
	s.errorIn("A1", "two")
	s.errorIn("A2", "one")
	assert.Equal(t, []string{"A1 two reboot reboot", "A2 one replace acknowledgement"}, s.faults())
}

func TestASecondErrorCountsOnlyWithinItsWindowAndRuleset(t *testing.T) {
	for name, tc := range map[string]struct {
		ruleset probes.Ruleset
		days    int
		want    string
	}{
		"after 29 days":            {2, 29, "A1 one replace acknowledgement"},
		"after 31 days":            {2, 31, "A1 one reboot reboot"},
		"ruleset 1, after 10 days": {1, 10, "A1 one reboot reboot"},
		"ruleset 1, after 2 days":  {1, 2, "A1 one replace acknowledgement"}, // the first release held this too
	} {
		t.Run(name, func(t *testing.T) {
			s := partsSim(t, tc.ruleset)
			s.errorIn("A1", "one")
			s.now.Wall = s.now.Wall.AddDate(0, 0, tc.days)
			s.rebootWith(s.stored(), "one", "two")
			s.errorIn("A1", "one")
			assert.Equal(t, []string{tc.want}, s.faults())
		})
	}
}

func TestAFailureThatChecksReportOutlastsARebootUnderRuleset2(t *testing.T) {
	for ruleset, want := range map[probes.Ruleset][]string{1: nil, 2: {"A1 one replace acknowledgement"}} {
		for how, state := range restarts {
			s := partsSim(t, ruleset)
			s.set("a", with(listing("one", "two"), wornOut.On("A1", "worn")))
			s.rebootWith(state(s), "one", "two")
			assert.Equal(t, want, s.faults(), "ruleset %d, %s", ruleset, how)
			s.rebootWith(s.stored(), "new", "two")
			assert.Empty(t, s.faults())
		}
	}
}

func TestAPartThatHasRecoveredIsNotHeld(t *testing.T) {
	for how, state := range restarts {
		s := partsSim(t, 2)
		s.set("a", with(listing("one", "two"), wornOut.On("A1", "worn")))
		s.set("a", listing("one", "two"))
		require.NotEmpty(t, s.faults(), "recoverAfter has not passed")
		s.rebootWith(state(s), "one", "two")
		assert.Empty(t, s.faults(), how)
	}
}

func TestSwappingAPartWhileTheNodeRunsClearsItsFaultsAndCounts(t *testing.T) {
	s := partsSim(t, 2)
	often := probes.Rate{Count: 2, Window: time.Hour}
	s.logFinding(noisy.On("A1", "noise").Over(often))
	s.logFinding(noisy.On("A1", "noise").Over(often))
	require.Equal(t, []string{"A1 one inspect quiet"}, s.faults())
	s.set("a", listing("new", "two"))
	assert.Empty(t, s.faults())
	assert.Contains(t, s.eventReasons(), "PartReplaced")
	s.logFinding(noisy.On("A1", "noise").Over(often))
	assert.Empty(t, s.faults())
}

func TestDamageThatNamesNoPartGoesWithTheDamagedPartOnly(t *testing.T) {
	s := partsSim(t, 2)
	for range 2 {
		s.errorIn("A1", "one")
		s.logFinding(badBit.On("memory", "a page was lost"))
		s.rebootWith(s.stored(), "one", "two")
	}
	s.rebootWith(s.stored(), "one", "other")
	require.Len(t, s.faults(), 2)
	s.rebootWith(s.stored(), "new", "other")
	assert.Empty(t, s.faults())
}

func TestAFindingGetsThePartThatAnotherProbeLists(t *testing.T) {
	s := partsSim(t, 2)
	s.set("b", with(healthy, wornOut.On("bond0/A2", "worn"), wornOut.On("A1/1", "worn"), wornOut.On("A9", "worn")))
	assert.Equal(t, []string{"A1/1 one replace recovery", "A9  replace recovery", "bond0/A2 two replace recovery"}, s.faults())
}

func TestOneErrorThatTwoProbesSeeIsOneFindingAndOneAcknowledgement(t *testing.T) {
	s := partsSim(t, 2)
	s.errorIn("A1", "one")
	s.once(badBitLogged.On("slot 1", "logged").About(module("A1", "one")))
	assert.Equal(t, []string{"A1 one reboot reboot"}, s.faults())
	assert.Equal(t, "logged (the a probe reports this)", s.engine.Findings("b")[0].Detail())
	s.annotate(nodeapi.AckPrefix+"a", "1")
	assert.Empty(t, s.engine.Findings("b"))
	assert.Equal(t, "open", s.gate())
	s.run(5 * time.Minute)
	s.once(badBitLogged.On("slot 1", "logged").About(module("A1", "one")))
	assert.Equal(t, []string{"slot 1 one reboot reboot"}, s.faults(), "its count started again too")
}

func TestAnErrorThatCrashedTheNodeCountsAfterTheReboot(t *testing.T) {
	s := partsSim(t, 2)
	crash := func() {
		s.run(5 * time.Minute)
		s.rebootWith(s.stored(), "one", "two")
		f := badBitLogged.On("A1", "logged").About(module("A1", "one"))
		f.Age = 3 * time.Minute
		s.once(f)
		s.once(f) // the same burst
	}
	crash()
	assert.Empty(t, s.faults(), "the reboot has already happened")
	crash()
	assert.Equal(t, []string{"A1 one replace acknowledgement"}, s.faults())
}

func TestARestartWritesNothingForTheParts(t *testing.T) {
	for how, state := range restarts {
		s := partsSim(t, 2)
		s.run(time.Minute)
		before, stored := s.plan.Summary.Parts, state(s)
		delete(s.results, "a") // its check is slow
		s.start(stored)
		assert.Equal(t, before, s.plan.Summary.Parts, how)
	}
}

func TestThePartIsHeldExactlyUntilItLeavesTheMachine(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		s, serials := condemnedSim(t), []string{"one", "two", "three", "four"}
		s.rebootWith(s.stored(), serials...)
		for step := range 8 {
			i, j := random.IntN(4), random.IntN(4)
			if serials[i], serials[j] = serials[j], serials[i]; random.IntN(3) == 0 {
				serials[i] = fmt.Sprint("new-", step)
			}
			s.rebootWith(s.stored(), serials...)
			var want []string
			if at := slices.Index(serials, "one"); at >= 0 {
				want = []string{fmt.Sprintf("A%d one replace acknowledgement", at+1)}
			}
			require.Equal(t, want, s.faults(), "seed %d, step %d: %v", seed, step, serials)
		}
	}
}

// rebootWithLateNode reboots, and has the probes checked before the Node is seen.
func (s *sim) rebootWithLateNode(before func(), serials ...string) {
	state, node := s.stored(), s.node
	s.boots++
	s.log, s.now = nil, Moment{Uptime: time.Minute, Wall: s.now.Wall.Add(3 * time.Minute)}
	s.engine, s.results["a"] = New(s.now, fmt.Sprint("boot-", s.boots), s.policy, state), listing(serials...)
	s.engine.Step(s.now)
	before()
	for name, r := range s.results {
		r.Probe, r.Started = name, s.now.Uptime
		s.engine.Record(s.now, r)
	}
	s.engine.Step(s.now)
	s.engine.ObserveNode(s.now, node)
	s.run(15 * time.Second)
}

func TestANodeThatComesLateUndoesNothing(t *testing.T) {
	withUnplaced := func() *sim {
		s := partsSim(t, 2)
		for range 2 {
			s.errorIn("A1", "one")
			s.logFinding(badBit.On("memory", "a page was lost"))
			s.once(badBitLogged.On("sensor 2", "logged")) // a BMC that names no slot
			s.rebootWith(s.stored(), "one", "two")
		}
		require.Len(t, s.faults(), 3)
		return s
	}
	s := withUnplaced()
	s.rebootWithLateNode(func() {}, "new", "two")
	assert.Empty(t, s.faults())

	s = withUnplaced()
	s.rebootWithLateNode(func() {
		s.engine.RecordLogFinding(s.now, Sighting{Probe: "a", Finding: badBit.On("A1", "an error").About(module("A1", "new")), At: time.Second})
	}, "new", "two")
	assert.Equal(t, []string{"A1 new reboot reboot"}, s.faults())

	s = condemnedSim(t)
	s.rebootWithLateNode(func() {}, "two", "one")
	assert.Equal(t, []string{"A2 one replace acknowledgement"}, s.faults())
}

func TestRuleset1HoldsNothingNew(t *testing.T) {
	worn := &probes.Reason{Name: "Worn", Severity: probes.Fail, Certain: true, Clears: probes.ByQuiet, Quiet: time.Minute, Action: probes.ActionReplace, PartKind: "dimm"}
	s := partsSim(t, 1)
	s.logFinding(worn.On("A1", "worn"))
	s.rebootWithLateNode(func() {
		s.engine.RecordLogFinding(s.now, Sighting{Probe: "a", Finding: worn.On("A1", "worn"), At: s.now.Uptime})
	}, "one", "two")
	s.rebootWith(s.stored(), "one", "two")
	assert.Empty(t, s.faults())
}

func TestABadPartThatIsPutBackFailsAgain(t *testing.T) {
	s := condemnedSim(t)
	s.rebootWith(s.stored(), "new", "two")
	require.Empty(t, s.faults())
	for range 2 {
		s.rebootWithLateNode(func() {}, "new", "two", "one")
		assert.Equal(t, []string{"A3 one replace acknowledgement"}, s.faults())
	}
}

func TestAFaultBeforeThePartHasToldItsSerialNumberIsThatParts(t *testing.T) {
	for _, serials := range [][]string{{"new", "two"}, {"two", "one"}, {"one", "two"}} {
		s := partsSim(t, 2)
		s.rebootWith(s.stored(), "", "")
		s.logFinding(badBit.On("A1", "an error"))
		assert.Equal(t, []string{"A1 one reboot reboot"}, s.faults(), "the last one that was seen there")
		s.set("a", listing(serials...))
		assert.Equal(t, []string{"A1 " + serials[0] + " reboot reboot"}, s.faults())
	}
}

func TestAPartWithNoSerialNumberDoesNotTakeItsPredecessors(t *testing.T) {
	s := partsSim(t, 2)
	s.results["a"] = listing("", "two")
	s.results["a"].Result.Parts["dimm"][0].Model = "Other"
	s.reboot(s.stored())
	assert.Equal(t, nodeapi.Part{Kind: "dimm", Location: "A1", Model: "Other"}, s.plan.Summary.Parts[0].Part)
}

func TestErrorsThatDifferentProbesSawAddUp(t *testing.T) {
	logged := badBitLogged.On("A1", "logged").About(module("A1", "one"))
	for gap, want := range map[time.Duration][]string{10 * time.Minute: nil, 48 * time.Hour: {"A1 one replace acknowledgement"}} {
		s := partsSim(t, 2)
		s.errorIn("A1", "one")
		s.now.Wall = s.now.Wall.Add(gap)
		s.rebootWith(s.stored(), "one", "two")
		crash := logged
		crash.Age = 2 * time.Minute
		s.once(crash)
		assert.Equal(t, want, s.faults(), "after %v", gap)
	}

	s := partsSim(t, 2)
	s.once(logged)
	s.rebootWith(s.stored(), "one", "two")
	s.errorIn("A1", "one")
	assert.Equal(t, []string{"A1 one replace acknowledgement"}, s.faults(), "with a boot in between")

	s = partsSim(t, 2)
	for range 2 {
		s.rebootWith(s.stored(), "one", "two")
		s.errorIn("A1", "one")
		s.once(logged)
	}
	s.annotate(nodeapi.AckPrefix+"a", "1")
	s.rebootWith(s.stored(), "one", "two")
	s.errorIn("A1", "one")
	s.once(logged)
	assert.Equal(t, []string{"A1 one reboot reboot"}, s.faults(), "one acknowledgement starts both counts again")
}
