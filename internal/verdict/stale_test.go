package verdict

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// A state file is a second behind after kill -9, and any age on a full disk.
func TestAStaleStateFileBringsNoFailureBack(t *testing.T) {
	damaged := func(s *sim) { s.logFinding(damage.On("DIMM_A1", "is damaged")) }
	acknowledge := func(value string) func(*sim) {
		return func(s *sim) { s.annotate(nodeapi.AckPrefix+"a", value) }
	}
	for name, tc := range map[string]struct{ fail, mend func(*sim) }{
		"one that recovered":        {func(s *sim) { s.set("a", failing) }, func(s *sim) { s.set("a", healthy) }},
		"one that was acknowledged": {damaged, acknowledge("1")},
		"one that was acknowledged again": {
			func(s *sim) { damaged(s); acknowledge("1")(s); s.run(time.Second); damaged(s) },
			acknowledge("2"),
		},
		"a flap that was acknowledged": {
			func(s *sim) {
				for range 6 {
					s.set("a", failing)
					s.set("a", healthy)
				}
			},
			acknowledge("1"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t)
			tc.fail(s)
			s.run(time.Minute)
			assert.Equal(t, "closed", s.gate())
			stale := s.stored()
			tc.mend(s)
			s.run(2 * time.Minute)

			s.start(stale)
			for range 60 {
				if !assert.Equal(t, "True Healthy", s.conditionOfA()) || !assert.Empty(t, s.taints()) {
					break
				}
				s.run(time.Second)
			}
		})
	}
}

func TestASlewedClockChangesNothingAtARestart(t *testing.T) {
	for name, state := range restarts {
		t.Run(name, func(t *testing.T) {
			s := newSim(t)
			s.run(time.Minute)
			booted := s.plan.Summary.Booted
			s.now.Wall = s.now.Wall.Add(2 * time.Second)
			s.start(state(s))
			assert.Equal(t, booted, s.plan.Summary.Booted)
		})
	}
}

// The next agent knows of the fault from the Node alone, and reads its evidence after the order.
func TestAnAcknowledgementLeftForADeadAgentClearsWhatItHadPublished(t *testing.T) {
	logged := func(s *sim) { s.logFinding(damage.On("DIMM_A1", "is damaged")) }
	counts := func(n uint64) func(*sim) {
		counter := probes.Counter{Finding: damage.On("DIMM_A1", "is damaged"), Value: n, Age: time.Hour}
		return func(s *sim) { s.set("a", Report{Result: probes.Result{Counters: []probes.Counter{counter}}}) }
	}
	for name, tc := range map[string]struct{ before, fail, again func(*sim) }{
		"in the log":   {func(*sim) {}, logged, logged},
		"in a counter": {counts(0), counts(1), counts(2)},
	} {
		for how, state := range restarts {
			t.Run(name+" "+how, func(t *testing.T) {
				s := newSim(t)
				tc.before(s)
				stale := state(s)
				s.advanceClock(1500 * time.Millisecond)
				tc.fail(s)
				require.Equal(t, "False Damage", s.conditionOfA())
				s.node.Annotations[nodeapi.AckPrefix+"a"] = "1"
				s.advanceClock(time.Minute)

				s.start(stale)
				s.run(time.Minute)
				assert.Equal(t, "True Healthy", s.conditionOfA())
				s.start(State{})
				s.run(time.Minute)
				assert.Equal(t, "True Healthy", s.conditionOfA(), "it stays cleared")
				tc.again(s)
				assert.Equal(t, "False Damage", s.conditionOfA(), "a new fault still counts")
			})
		}
	}
}

func TestAnAcknowledgementLeftForADeadAgentSparesALaterFault(t *testing.T) {
	s := newSim(t)
	s.logFinding(damage.On("DIMM_A1", "is damaged"))
	s.node.Annotations[nodeapi.AckPrefix+"a"] = "1"
	s.advanceClock(time.Minute)
	later := s.log[0]
	later.At, later.Position = s.now.Uptime, host.Position{Seq: 2, Stamp: s.now.Uptime}
	s.log = append(s.log, later)

	s.start(State{})
	s.run(time.Minute)
	assert.Equal(t, "False Damage", s.conditionOfA())
}
