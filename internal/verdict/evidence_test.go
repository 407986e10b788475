package verdict

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

func counting(f probes.Finding, value uint64, age time.Duration) Report {
	return Report{Result: probes.Result{Counters: []probes.Counter{{Finding: f, Value: value, Age: age}}}}
}

func TestAnEventClearsAfterQuietCountedFromTheLatest(t *testing.T) {
	s := newSim(t)
	s.logFinding(lockup.On("cpu0", "stuck"))
	s.run(9 * time.Minute)
	s.logFinding(lockup.On("cpu0", "stuck again"))
	s.run(10 * time.Minute)
	assert.Equal(t, "True Lockup", s.conditionOfA())
	s.run(DefaultDamping().RecoverAfter + 2*time.Second)
	assert.Equal(t, "True Healthy", s.conditionOfA())
	assert.Equal(t, []string{"Lockup", "ProbeRecovered"}, s.eventReasons())
}

func TestAWorkloadsFaultIsOnlyAnEvent(t *testing.T) {
	s := newSim(t)
	s.logFinding(appFault.On("gpu0", "page fault"))
	s.logFinding(appFault.On("gpu0", "page fault"))
	assert.Equal(t, "True Healthy", s.conditionOfA())
	assert.Equal(t, []Event{{Normal, "AppFault", "a: gpu0: page fault"}}, s.events)
}

func TestDamageFailsAtOnceExplainsItselfAndClearsOnReboot(t *testing.T) {
	s := newSim(t, reporting("a", absent))
	s.logFinding(damage.On("dimm", "broken"))
	assert.Equal(t, "False Damage", s.conditionOfA(), "evidence counts even with no device")
	assert.Equal(t, Event{Warning, "Damage", "a: dimm: broken. Replace it. It clears on reboot or acknowledgement."}, s.events[0])
	s.run(time.Hour)
	assert.Equal(t, []string{failedKey}, s.taints())
	s.reboot(s.stored())
	assert.Empty(t, s.taints())
}

func TestRepeatOffenders(t *testing.T) {
	for name, c := range map[string]struct {
		gap     time.Duration
		subject string
		want    string
	}{
		"the same part within a week": {6 * 24 * time.Hour, "dimm", "False Damage"},
		"the same part after a week":  {8 * 24 * time.Hour, "dimm", "True Healthy"},
		"another part":                {time.Hour, "other", "True Healthy"},
		"a clock that went back":      {-24 * time.Hour, "dimm", "True Healthy"},
	} {
		for how, state := range restarts {
			t.Run(name+" "+how, func(t *testing.T) {
				s := newSim(t)
				s.logFinding(damage.On("dimm", "broken"))
				s.now.Wall = s.now.Wall.Add(c.gap)
				s.reboot(state(s))
				require.Equal(t, "True Healthy", s.conditionOfA())
				s.logFinding(damage.On(c.subject, "broken"))
				s.reboot(state(s))
				s.reboot(state(s))
				assert.Equal(t, c.want, s.conditionOfA())
				s.annotate("nodefit.io/ack.a", "1")
				assert.Equal(t, "True Healthy", s.conditionOfA())
			})
		}
	}
}

func TestAnAcknowledgementActsOnce(t *testing.T) {
	for how, state := range restarts {
		t.Run(how, func(t *testing.T) {
			s := newSim(t, reporting("a", counting(damage.On("dimm", "counted"), 1, time.Hour)))
			s.logFinding(damage.On("gpu", "logged"))
			s.annotate("nodefit.io/ack.a", "1")
			assert.Equal(t, "True Healthy", s.conditionOfA())
			assert.Empty(t, s.taints())

			s.run(time.Minute)
			s.start(state(s))
			assert.Equal(t, "True Healthy", s.conditionOfA(), "the same log and counter are read again")

			s.logFinding(damage.On("gpu", "logged"))
			s.start(state(s))
			assert.Equal(t, "False Damage", s.conditionOfA(), "a new fault counts")
		})
	}
}

func TestAnAcknowledgementLeavesALiveFailure(t *testing.T) {
	s := newSim(t, reporting("a", failing))
	s.run(time.Minute)
	s.annotate("nodefit.io/ack.a", "1")
	assert.Equal(t, "False LinkDown", s.conditionOfA())
}

func TestAnOldAcknowledgementDoesNotClearWhatANewAgentFinds(t *testing.T) {
	s := newSim(t, reporting("a", counting(damage.On("dimm", "counted"), 1, time.Hour)), func(s *sim) {
		s.node.Annotations["nodefit.io/ack.a"] = "from last year"
	})
	s.run(time.Minute)
	assert.Equal(t, "False Damage", s.conditionOfA())
}

func TestARepairClearsOnlyEarlierEvidence(t *testing.T) {
	s := newSim(t)
	s.logFinding(damage.On("gpu", "lost"))
	s.set("a", Report{Result: probes.Result{Repairs: []probes.Repair{{Reason: damage, Subject: "gpu"}}}})
	assert.Len(t, s.engine.Findings("a"), 1, "this check began no later than the fault")
	s.run(interval + DefaultDamping().RecoverAfter)
	assert.Equal(t, "True Healthy", s.conditionOfA())
}

func TestCounters(t *testing.T) {
	rated := lockup.On("dimm", "too many").Over(probes.Rate{Count: 10, Window: time.Hour})
	type sample struct {
		after time.Duration
		value uint64
	}
	for name, c := range map[string]struct {
		age     time.Duration
		samples []sample
		raised  bool
	}{
		"a past that does not matter":    {0, []sample{{0, 5000}, {time.Minute, 5009}}, false},
		"growth up to the threshold":     {0, []sample{{0, 5000}, {time.Minute, 5005}, {time.Minute, 5010}}, true},
		"growth wider than the window":   {0, []sample{{0, 0}, {time.Minute, 5}, {2 * time.Hour, 10}}, false},
		"a young count":                  {time.Minute, []sample{{0, 10}}, true},
		"an old count, spread thin":      {100 * time.Hour, []sample{{0, 900}}, false},
		"an old count that is too large": {100 * time.Hour, []sample{{0, 1100}}, true},
		"a reset":                        {0, []sample{{0, 5000}, {time.Minute, 2}}, false},
		"errors after a reset":           {0, []sample{{0, 5000}, {time.Minute, 2}, {time.Minute, 10}}, true},
		"sums that would overflow":       {0, []sample{{0, 0}, {0, math.MaxUint64}, {0, 1}}, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t)
			for _, sample := range c.samples {
				s.advanceClock(sample.after)
				s.set("a", counting(rated, sample.value, c.age))
			}
			assert.Equal(t, c.raised, s.conditionOfA() == "True Lockup", s.conditionOfA())
		})
	}
}

func TestAFloodOfSubjectsIsBoundedAndHidesNoFailure(t *testing.T) {
	s := newSim(t)
	for i := range 3 * maxTallies / 2 {
		s.advanceClock(time.Millisecond)
		s.engine.RecordLogFinding(s.now, Sighting{Probe: "a", At: s.now.Uptime, Finding: lockup.On(fmt.Sprint(i), "stuck")})
		s.engine.RecordLogFinding(s.now, Sighting{Probe: "a", At: s.now.Uptime, Finding: appFault.On(fmt.Sprint(i), "x").Over(probes.Rate{Count: 9, Window: time.Hour})})
	}
	s.logFinding(damage.On("dimm", "broken"))
	assert.Equal(t, "False Damage", s.conditionOfA())
	assert.Len(t, s.engine.Findings("a"), maxLatches)
	assert.Len(t, s.stored().Probes["a"].Evidence.Tallies, maxTallies)
	assert.Len(t, s.plan.Summary.Probes[0].Findings, nodeapi.MaxFindings)
}

func TestPropertyAnyTextFromTheHostMakesACleanMessage(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	pieces := []string{"\x1b[2J", "\x00", "\xff", "\n", "é", "日本語", "\u202e", "\u0085", " ", "word", "%s"}
	junk := func() string {
		var b strings.Builder
		for range random.IntN(400) {
			b.WriteString(pieces[random.IntN(len(pieces))])
		}
		return b.String()
	}
	for range 200 {
		s := newSim(t)
		s.logFinding(damage.On(junk(), "%s", junk()))
		for _, text := range []string{s.node.Conditions["nodefit.io/AReady"].Message, s.events[0].Message} {
			require.LessOrEqual(t, len(text), nodeapi.MaxMessage)
			require.True(t, utf8.ValidString(text))
			require.False(t, strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }), "%q", text)
		}
	}
}

func TestAFeatureGoesOnlyOnConfirmedAbsence(t *testing.T) {
	const prefix = "declared.feature.node.kubernetes.io/"
	declaring := func(f probes.Features) Report { return Report{Result: probes.Result{Features: f}} }
	s := newSim(t, reporting("a", declaring(probes.Features{"gpu.count": "8", "storage.csi.x": "true", "storage.csi.y": "true"})))
	s.set("a", checkFails)
	s.reboot(State{})
	assert.Equal(t, "8", s.node.Labels[prefix+"gpu.count"])

	s.set("a", declaring(probes.Features{"gpu.count": "", "storage.csi.*": "", "storage.csi.y": "true"}))
	delete(s.node.Labels, "nodefit.io/gate.net")
	assert.Equal(t, map[string]string{prefix + "storage.csi.y": "true"}, s.node.Labels)
}

func TestTheInventoryOutlivesRebootsUntilAcknowledged(t *testing.T) {
	drives := probes.Inventory{"drives": {"a", "b"}}
	s := newSim(t, reporting("a", Report{Result: probes.Result{Inventory: drives}}))
	s.results["a"] = checkFails
	s.reboot(s.stored())
	assert.Equal(t, drives, s.engine.Advise("a").Request.Known)

	inFlight := Report{Probe: "a", Started: s.now.Uptime, Result: probes.Result{Inventory: drives}}
	s.advanceClock(time.Second)
	s.annotate("nodefit.io/ack.a", "1")
	s.engine.Record(s.now, inFlight)
	assert.Empty(t, s.engine.Advise("a").Request.Known, "a check from before the acknowledgement must not undo it")
}
