package verdict

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

var (
	thriceOrLong = probes.Escalation{Episodes: 3, Window: time.Hour, Lasting: 5 * time.Minute, Severity: probes.Fail, Action: probes.ActionReboot}

	stall   = &probes.Reason{Name: "Stall", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 30 * time.Minute, Escalation: thriceOrLong}
	hot     = &probes.Reason{Name: "Hot", Severity: probes.Warn, Escalation: thriceOrLong}
	badCell = &probes.Reason{
		Name: "BadCell", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot, Action: probes.ActionReboot,
		Escalation: probes.Escalation{Episodes: 2, Window: 30 * 24 * time.Hour, AcrossBoots: true, Action: probes.ActionReplace},
	}
)

func escalating(s *sim) { s.policy.Probes[0].Reasons = []*probes.Reason{stall, hot, badCell} }

// logStalls logs a stall now, and then at each of so many further intervals.
func (s *sim) logStalls(more int, every time.Duration) {
	s.logFinding(stall.On("cpu0", "is stuck"))
	for range more {
		s.run(every)
		s.logFinding(stall.On("cpu0", "is stuck"))
	}
}

func (s *sim) grade() string {
	f := s.worstOfA()
	return fmt.Sprint(f.Severity, " ", f.Action, " ", f.Escalated)
}

func TestWhenLoggedEventsEscalate(t *testing.T) {
	for name, tt := range map[string]struct {
		more  int
		every time.Duration
		want  string
	}{
		"one line":                       {0, 0, "warn inspect "},
		"a burst is one episode":         {100, 0, "warn inspect "},
		"two episodes":                   {1, 10 * time.Minute, "warn inspect "},
		"three within the window":        {2, 10 * time.Minute, "fail reboot repeated"},
		"many, but too far apart":        {5, 31 * time.Minute, "warn inspect "},
		"one that stops just short":      {11, 25 * time.Second, "warn inspect "},
		"one that lasts and is going on": {13, 25 * time.Second, "fail reboot lasting"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, escalating)
			s.logStalls(tt.more, tt.every)
			s.run(40 * time.Second)
			assert.Equal(t, tt.want, s.grade())
		})
	}
}

func TestSubjectsAreCountedApart(t *testing.T) {
	s := newSim(t, escalating)
	for i := range 5 {
		s.logFinding(stall.On(fmt.Sprint("cpu", i), "is stuck"))
		s.run(2 * time.Minute)
	}
	assert.Equal(t, "True Stall", s.conditionOfA())
}

func TestALongEpisodeThatHasStoppedOnlyWarns(t *testing.T) {
	s := newSim(t, escalating)
	s.logStalls(20, 25*time.Second)
	assert.Equal(t, "closed", s.gate())
	assert.Equal(t, "cpu0: is stuck (it has not stopped)", s.node.Conditions["nodefit.io/AReady"].Message)
	s.run(3 * time.Minute)
	assert.Equal(t, "warn inspect ", s.grade())
	assert.Equal(t, []string{"Stall", "Stall", "GateClosed", "GateOpened"}, s.eventReasons(), "the escalation has an Event of its own")
}

func TestARepeatedFindingFailsUntilItClears(t *testing.T) {
	s := newSim(t, escalating)
	s.logStalls(2, 29*time.Minute) // the first leaves the window two minutes later
	s.run(29 * time.Minute)
	assert.Equal(t, "False Stall", s.conditionOfA())
	s.run(3 * time.Minute)
	assert.Equal(t, "True Healthy", s.conditionOfA())
}

func TestEpisodesSurviveARestartAndCountOnce(t *testing.T) {
	for name, state := range restarts {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, escalating)
			s.logStalls(1, 5*time.Minute)
			s.start(state(s))
			s.run(5 * time.Minute)
			assert.Equal(t, "True Stall", s.conditionOfA())
			s.logStalls(0, 0)
			s.run(time.Minute)
			assert.Equal(t, "False Stall", s.conditionOfA())

			events, writes := len(s.events), s.writes
			s.log = nil
			s.start(state(s))
			s.run(5 * time.Minute)
			assert.Equal(t, "fail reboot repeated", s.grade())
			assert.Equal(t, []int{events, writes}, []int{len(s.events), s.writes})
		})
	}
}

func TestAnAcknowledgementOrARebootStartsTheCountAgain(t *testing.T) {
	for name, clear := range map[string]func(*sim){
		"acknowledgement": func(s *sim) { s.annotate(nodeapi.AckPrefix+"a", "1") },
		"reboot":          func(s *sim) { s.reboot(s.stored()) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, escalating)
			s.logStalls(1, 5*time.Minute)
			clear(s)
			s.run(5 * time.Minute)
			s.logStalls(0, 0)
			s.run(time.Minute)
			assert.Equal(t, "warn inspect ", s.grade())
		})
	}
}

func TestEpisodesAcrossBoots(t *testing.T) {
	const day = 24 * time.Hour
	for between, want := range map[time.Duration]string{
		0:           "fail replace repeated",
		29 * day:    "fail replace repeated",
		31 * day:    "fail reboot ",
		-3650 * day: "fail reboot ", // the clock has been reset
	} {
		t.Run(between.String(), func(t *testing.T) {
			s := newSim(t, escalating)
			s.logFinding(badCell.On("dimm", "lost data"))
			assert.Equal(t, "fail reboot ", s.grade())
			s.reboot(s.stored())
			s.now.Wall = s.now.Wall.Add(between)
			s.reboot(s.stored())
			s.logFinding(badCell.On("dimm", "lost data"))
			assert.Equal(t, want, s.grade())
		})
	}
}

func TestOneFaultInTheLogAndInACounterIsOneEpisode(t *testing.T) {
	counting := func(n uint64) Report {
		return Report{Result: probes.Result{Counters: []probes.Counter{{Finding: badCell.On("dimm", "lost data"), Value: n, Age: time.Hour}}}}
	}
	s := newSim(t, escalating)
	s.logFinding(badCell.On("dimm", "lost data"))
	s.advanceClock(time.Hour) // the agent was not running
	s.results["a"] = counting(1)
	s.start(s.stored())
	s.run(time.Hour)
	assert.Equal(t, "fail reboot ", s.grade())

	s.set("a", counting(2))
	assert.Equal(t, "fail replace repeated", s.grade())
}

func TestPresentStateEscalates(t *testing.T) {
	t.Run("when it lasts, however far apart the checks are", func(t *testing.T) {
		s := newSim(t, escalating, reporting("a", finding(hot)))
		for range 2 {
			s.advanceClock(2 * time.Minute)
			s.tick()
		}
		s.run(40 * time.Second)
		assert.Equal(t, "warn inspect ", s.grade())
		s.run(time.Minute)
		assert.Equal(t, "fail reboot lasting", s.grade())
	})
	t.Run("when it keeps coming back", func(t *testing.T) {
		s := newSim(t, escalating)
		for _, want := range []string{"warn inspect ", "warn inspect ", "fail reboot repeated"} {
			s.set("a", finding(hot))
			s.run(time.Minute)
			assert.Equal(t, want, s.grade())
			s.set("a", healthy)
			s.run(5 * time.Minute)
			assert.Equal(t, "True Healthy", s.conditionOfA())
		}
	})
	t.Run("and not because checks fail in between", func(t *testing.T) {
		s := newSim(t, escalating, reporting("a", finding(hot)))
		for range 2 {
			s.set("a", checkFails)
			s.run(90 * time.Second)
			s.set("a", finding(hot))
		}
		s.run(time.Minute)
		assert.Equal(t, "warn inspect ", s.grade())
	})
}

func TestAnEpisodeThatGoesOnCostsNoWrites(t *testing.T) {
	s := newSim(t, escalating, reporting("a", finding(hot)))
	s.run(10 * time.Minute)
	writes := s.writes
	s.engine.Save()
	s.run(time.Hour)
	assert.Equal(t, writes, s.writes)
	assert.False(t, s.engine.Unsaved())
}

func TestANewerEscalationOnlyWarnsUnderTheOlderRuleset(t *testing.T) {
	newer := *stall
	newer.Escalation.Ruleset = 2
	s := newSim(t, underRuleset(1))
	for range 20 {
		s.logFinding(newer.On("cpu0", "is stuck"))
		s.run(25 * time.Second)
	}
	assert.Equal(t, "cpu0: is stuck (it has not stopped; ruleset 2 would fail it)", s.worstOfA().Text())
	assert.Equal(t, "inspect", s.worstOfA().Action)
	assert.Equal(t, "open", s.gate())
	assert.Equal(t, netByA, s.wouldClose())
}

func TestEpisodesAreBounded(t *testing.T) {
	s := newSim(t, escalating)
	for i := range 2 * maxEpisodeKeys {
		s.engine.RecordLogFinding(s.now, Sighting{Probe: "a", Finding: stall.On(fmt.Sprint(i), "is stuck"), At: s.now.Uptime})
	}
	assert.Len(t, s.stored().Probes["a"].Evidence.Episodes, maxEpisodeKeys)
	s.advanceClock(2 * time.Hour)
	s.tick()
	assert.Empty(t, s.stored().Probes["a"].Evidence.Episodes)
}

// unmeasured are the ways in which an hour can pass with no check that measures.
var unmeasured = map[string]func(*sim){
	"a silence": func(s *sim) {
		s.silence("a", time.Hour)
		s.run(time.Hour + time.Second)
	},
	"checks that fail": func(s *sim) {
		s.set("a", checkFails)
		s.run(time.Hour)
		s.set("a", finding(hot))
	},
	"a stopped agent": func(s *sim) {
		state := s.stored()
		s.advanceClock(time.Hour)
		s.start(state)
	},
}

func TestUnmeasuredTimeDoesNotMakeAFindingLasting(t *testing.T) {
	for name, interrupt := range unmeasured {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, escalating, reporting("a", finding(hot)))
			interrupt(s)
			s.run(time.Minute)
			assert.Equal(t, "warn inspect ", s.grade())
			s.run(5 * time.Minute)
			assert.Equal(t, "fail reboot lasting", s.grade())
		})
		t.Run(name+", once it has lasted", func(t *testing.T) {
			s := newSim(t, escalating, reporting("a", finding(hot)))
			s.run(6 * time.Minute)
			interrupt(s)
			s.run(2 * time.Minute)
			assert.Equal(t, "fail reboot lasting", s.grade())
		})
	}
}

func TestACounterThatOutlivesRebootsIsOneEpisode(t *testing.T) {
	const lifetime = 1000 * time.Hour
	f := badCell.On("dimm", "lost data")
	s := newSim(t, escalating, reporting("a", counting(f, 1, lifetime)))
	s.reboot(s.stored())
	s.run(5 * time.Minute)
	assert.Equal(t, "fail inspect ", s.grade(), "another reboot would not clear it")

	s.set("a", counting(f, 2, lifetime))
	assert.Equal(t, "fail replace repeated", s.grade())
}

func TestACounterOfThisBootBeginsAnotherEpisode(t *testing.T) {
	s := newSim(t, escalating, reporting("a", counting(badCell.On("dimm", "lost data"), 1, time.Minute)))
	s.reboot(s.stored())
	assert.Equal(t, "fail replace repeated", s.grade())
}

func TestOneFaultInTheLogAndInALaterCheckIsOneEpisode(t *testing.T) {
	s := newSim(t, escalating)
	s.logFinding(badCell.On("dimm", "lost data"))
	s.results["a"] = Report{Result: probes.Result{Findings: []probes.Finding{badCell.On("dimm", "lost data")}}}
	for range 2 {
		s.advanceClock(5 * time.Minute) // the probe's interval is longer than the gap
		s.tick()
		assert.Equal(t, "fail reboot ", s.grade())
	}
}

func TestAcknowledgedEpisodesDoNotCountWhenTheLogIsReadBeforeTheNode(t *testing.T) {
	for _, stallBeforeRestart := range []bool{true, false} {
		s := newSim(t, escalating)
		s.logStalls(1, 5*time.Minute)
		s.annotate(nodeapi.AckPrefix+"a", "1")
		s.run(5 * time.Minute)
		if stallBeforeRestart {
			s.logStalls(0, 0)
			s.run(time.Minute)
		}

		// The state file is lost, and the API server answers late.
		s.engine = New(s.now, "boot-0", s.policy, State{})
		for _, sighting := range s.log {
			s.engine.RecordLogFinding(s.now, sighting)
		}
		s.engine.ObserveNode(s.now, s.node)
		if !stallBeforeRestart {
			s.logStalls(0, 0)
		}
		s.run(time.Minute)
		assert.Equal(t, "warn inspect ", s.grade())
	}
}
