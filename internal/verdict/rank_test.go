package verdict

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

var (
	noise = &probes.Reason{Name: "Noise", Severity: probes.Warn, Certain: true, Clears: probes.ByQuiet, Quiet: 24 * time.Hour}
	// Its name sorts before "Damage".
	alarm  = &probes.Reason{Name: "Alarm", Severity: probes.Fail, Certain: true, Clears: probes.ByQuiet, Quiet: time.Hour}
	raised = &probes.Reason{Name: "Raised", Severity: probes.Warn, Certain: true, Clears: probes.ByQuiet, Quiet: time.Hour, Raised: probes.Raise{Ruleset: 2, Severity: probes.Fail}}
	// repeats fails at its second episode, and chatters only gets a stronger action.
	repeats = &probes.Reason{
		Name: "Repeats", Severity: probes.Warn, Certain: true, Clears: probes.ByQuiet, Quiet: time.Hour,
		Escalation: probes.Escalation{Episodes: 2, Window: time.Hour, Severity: probes.Fail},
	}
	chatters = &probes.Reason{
		Name: "Chatters", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: time.Hour,
		Escalation: probes.Escalation{Episodes: 2, Window: time.Hour, Action: probes.ActionReset},
	}
)

func declaringRankedReasons(s *sim) {
	s.policy.Probes[0].Reasons = []*probes.Reason{noise, alarm, raised, repeats, chatters, lockup, damage, appFault, linkDown, linkSlow}
}

func regrading(severities map[string]probes.Severity) func(*sim) {
	return func(s *sim) { s.policy.Probes[0].Severities = severities }
}

// flood logs a finding on each of n subjects.
func (s *sim) flood(f probes.Finding, n int) {
	prefix := f.Subject
	for i := range n {
		s.advanceClock(time.Microsecond)
		f.Subject = fmt.Sprint(prefix, i)
		s.engine.RecordLogFinding(s.now, Sighting{Probe: "a", At: s.now.Uptime, Finding: f})
	}
	s.tick()
}

func countReason(findings []nodeapi.Finding, reason string) int {
	return len(slices.DeleteFunc(slices.Clone(findings), func(f nodeapi.Finding) bool { return f.Reason != reason }))
}

func TestASeriousLatchGetsInAndStaysWhateverFloodsTheRest(t *testing.T) {
	for name, tc := range map[string]struct {
		setUp         func(*sim)
		lesser, worse *probes.Reason
	}{
		"regraded up":          {regrading(map[string]probes.Severity{"AppFault": probes.Fail}), noise, appFault},
		"others regraded down": {regrading(map[string]probes.Severity{"Damage": probes.Info}), damage, lockup},
		"raised by a ruleset":  {func(s *sim) { s.policy.Ruleset = 2 }, noise, raised},
		"damage among fails":   {func(*sim) {}, alarm, damage},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, declaringRankedReasons, tc.setUp)
			s.flood(tc.lesser.On("before", "x"), 3*maxLatches)
			s.flood(tc.worse.On("part", "x"), maxLatches)
			s.flood(tc.lesser.On("after", "x"), 3*maxLatches)
			findings := s.engine.Findings("a")
			assert.Equal(t, maxLatches, countReason(findings, tc.worse.Name))
			assert.Len(t, findings, maxLatches+1)
		})
	}
}

func TestALatchThatALaterConfigFailsWasNotDropped(t *testing.T) {
	s := newSim(t, declaringRankedReasons)
	s.logFinding(lockup.On("first", "x"))
	s.flood(raised.On("part", "x"), 2*maxLatches)
	s.logFinding(noise.On("last", "x"))
	for _, reason := range []string{"Lockup", "Noise"} {
		regrading(map[string]probes.Severity{reason: probes.Fail})(s)
		s.engine.Configure(s.now, s.policy)
		s.tick()
		assert.Equal(t, "False "+reason, s.conditionOfA())
	}
}

func TestLatchesAreBoundedHoweverManyReasonsThereAre(t *testing.T) {
	s := newSim(t)
	for i := range 4 * maxLatches {
		s.flood((&probes.Reason{Name: fmt.Sprint("R", i), Severity: probes.Warn, Clears: probes.ByReboot}).On("part", "x"), 1)
	}
	s.logFinding(damage.On("dimm", "broken"))
	assert.Equal(t, "False Damage", s.conditionOfA())
	assert.Len(t, s.engine.Findings("a"), maxLatches+maxSpareLatches)
}

func TestAFindingEscalatesAmidAFlood(t *testing.T) {
	for name, others := range map[string]probes.Finding{"of milder episodes": chatters.On("other", "x"), "of its own latches": repeats.On("other", "x")} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, declaringRankedReasons)
			n := 4 * maxEpisodeKeys
			if others.Reason == repeats {
				n = maxLatches
			}
			s.flood(others, n)
			s.logFinding(repeats.On("part", "x"))
			s.flood(others, n)
			s.advanceClock(5 * time.Minute)
			s.logFinding(repeats.On("part", "x"))
			assert.Equal(t, "False Repeats", s.conditionOfA())
		})
	}
}

func TestASeriousTallySurvivesAFloodOfMilderOnes(t *testing.T) {
	twice := probes.Rate{Count: 2, Window: time.Hour}
	s := newSim(t, declaringRankedReasons, regrading(map[string]probes.Severity{"Lockup": probes.Fail}))
	s.logFinding(lockup.On("part", "x").Over(twice))
	s.flood(noise.On("other", "x").Over(twice), 4*maxTallies)
	s.logFinding(lockup.On("part", "x").Over(twice))
	assert.Equal(t, "False Lockup", s.conditionOfA())
}

func counters(reason *probes.Reason, n int) (r Report) {
	for i := range n {
		r.Result.Count(probes.Counter{Finding: reason.On(fmt.Sprint(i), "x")})
	}
	return r
}

func TestASeriousCounterIsJudgedWhenBaselinesAreFull(t *testing.T) {
	broken := probes.Counter{Finding: damage.On("dimm", "broken"), Value: 1, Age: time.Hour}
	for name, others := range map[string]int{"of counters that have gone": 0, "of milder counters": maxBaselines} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, reporting("a", counters(noise, maxBaselines)))
			next := counters(noise, others)
			next.Result.Count(broken)
			s.set("a", next)
			assert.Equal(t, "False Damage", s.conditionOfA())
			assert.LessOrEqual(t, len(s.stored().Probes["a"].Evidence.Baselines), maxBaselines)
		})
	}
}

func TestCountersThatCannotAllBeJudgedAreNotHealthy(t *testing.T) {
	s := newSim(t, reporting("a", counters(noise, maxBaselines+1)))
	assert.Equal(t, "Unknown CheckFailed", s.conditionOfA())
}

func TestOfAHugeCheckTheMostSeriousFindingsAreKept(t *testing.T) {
	var r Report
	for i := range 4 * maxCheckFindings {
		r.Result.Add(linkDown.On(fmt.Sprint(i), "x"))
	}
	r.Result.Add(linkSlow.On("eth0", "x"))
	s := newSim(t, reporting("a", r), regrading(map[string]probes.Severity{"LinkDown": probes.Warn, "LinkSlow": probes.Fail}))
	findings := s.engine.Findings("a")
	assert.Len(t, findings, maxCheckFindings)
	assert.Equal(t, "LinkSlow", findings[0].Reason)
}

func TestDamageIsPublishedAmongEquallySevereFindings(t *testing.T) {
	s := newSim(t)
	s.flood(alarm.On("part", "x"), 2*nodeapi.MaxFindings)
	s.logFinding(damage.On("dimm", "broken"))
	published := s.plan.Summary.Probes[0].Findings
	assert.Len(t, published, nodeapi.MaxFindings)
	assert.Equal(t, 1, countReason(published, "Damage"))
}

func TestAFindingCountsAsManyEventsAsItSays(t *testing.T) {
	for name, tc := range map[string]struct {
		times []uint64
		want  string
	}{
		"under the threshold": {[]uint64{4998, 0}, "True Healthy"},
		"at it":               {[]uint64{4999, 0}, "True Lockup"},
		"a sum that is huge":  {[]uint64{2, math.MaxUint64}, "True Lockup"},
	} {
		s := newSim(t)
		for _, times := range tc.times {
			f := lockup.On("part", "x").Over(probes.Rate{Count: 5000, Window: time.Hour})
			f.Times = times
			s.logFinding(f)
		}
		assert.Equal(t, tc.want, s.conditionOfA(), name)
	}
}
