package verdict

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
)

func TestInstallingOnARunningNodeGatesNothing(t *testing.T) {
	s := newSim(t, reporting("a", checkFails), func(s *sim) { delete(s.results, "b") })
	assert.Equal(t, "open", s.gate())
	assert.Empty(t, s.taints())
	assert.Equal(t, "Unknown ProbeUnknown", s.condition(nodeapi.ReadyCondition))
}

func TestAJoiningNodeIsPendingUntilItPasses(t *testing.T) {
	s := newSim(t, joining, reporting("a", failing))
	assert.Equal(t, []string{pendingKey}, s.taints())
	assert.Equal(t, "False LinkDown", s.conditionOfA(), "results are published at once")
	assert.Equal(t, Condition{nodeapi.ReadyCondition, "False", "GatePending", "net is pending (a)"}, s.node.Conditions[nodeapi.ReadyCondition])

	s.set("b", failing)
	for range 10 {
		s.set("a", healthy)
		s.set("a", failing)
	}
	s.set("a", healthy)
	s.set("b", healthy)
	assert.Empty(t, s.taints())
	assert.Zero(t, s.engine.FlapScore("a"), "coming up is not flapping")
	assert.Empty(t, s.eventReasons())
}

func TestAGateWhoseProbesAreAbsentLeavesNoTrace(t *testing.T) {
	s := newSim(t, joining, reporting("a", absent), reporting("b", absent))
	assert.Empty(t, s.taints())
	assert.Empty(t, s.node.Labels)
	assert.Equal(t, "none", s.conditionOfA())
	assert.Equal(t, "True Healthy", s.condition(nodeapi.ReadyCondition))
}

func TestTheJoinTaintPutBack(t *testing.T) {
	t.Run("is lifted from a node that has passed", func(t *testing.T) {
		s := newSim(t, joining)
		s.set("a", failing) // a blip, which is no reason to gate
		s.edit(addJoinTaint)
		assert.Empty(t, s.taints())
	})
	t.Run("gates a node that never has", func(t *testing.T) {
		s := newSim(t, reporting("a", checkFails))
		s.edit(addJoinTaint)
		assert.Equal(t, []string{pendingKey}, s.taints())
	})
	t.Run("gates a Node that was made anew", func(t *testing.T) {
		s := newSim(t)
		s.set("a", failing)
		s.edit(func(n *Node) {
			*n = Node{UID: "new", Annotations: map[string]string{}, Conditions: map[string]Condition{}}
			addJoinTaint(n)
		})
		assert.Equal(t, []string{pendingKey}, s.taints())
	})
}

func TestHowLongAGateStaysPending(t *testing.T) {
	hold := gateWith(func(g *GatePolicy) { g.HoldOnUnknown = true })
	for name, c := range map[string]struct {
		setUp []func(*sim)
		lasts time.Duration
		then  string
	}{
		"failing":          {[]func(*sim){reporting("a", failing)}, 15 * time.Minute, "closed"},
		"unknown":          {[]func(*sim){reporting("a", checkFails)}, 5 * time.Minute, "open"},
		"never measured":   {[]func(*sim){func(s *sim) { delete(s.results, "a") }}, 5 * time.Minute, "open"},
		"unknown and held": {[]func(*sim){reporting("a", checkFails), hold}, 15 * time.Minute, "closed"},
	} {
		for how, state := range restarts {
			t.Run(name+" "+how, func(t *testing.T) {
				s := newSim(t, append(c.setUp, joining)...)
				s.run(c.lasts / 2)
				s.start(state(s))
				s.run(c.lasts/2 - time.Second)
				assert.Equal(t, "pending", s.gate())
				s.run(time.Second)
				assert.Equal(t, c.then, s.gate())
				if c.then == "closed" {
					assert.NotNil(t, s.plan.Taints[0].Budget, "from here on it comes under the budget")
				}
			})
		}
	}
}

func TestAMomentOfUnknownDoesNotOpenAFailingPendingGate(t *testing.T) {
	s := newSim(t, joining, reporting("a", failing))
	s.run(6 * time.Minute)
	s.set("a", checkFails)
	assert.Equal(t, "pending", s.gate())
}

func TestUnknownNeitherClosesNorOpens(t *testing.T) {
	s := newSim(t, reporting("b", checkFails))
	s.run(time.Hour)
	require.Equal(t, "open", s.gate())
	s.set("a", failing)
	s.run(time.Minute)
	s.set("a", checkFails)
	s.run(time.Hour)
	assert.Equal(t, "closed", s.gate())
	s.set("a", healthy)
	s.run(time.Minute)
	assert.Equal(t, "open", s.gate(), "b never had a part in closing it")
}

func TestGateSettings(t *testing.T) {
	t.Run("a startup gate never closes once open", func(t *testing.T) {
		s := newSim(t, joining, gateWith(func(g *GatePolicy) { g.StartupOnly = true }))
		s.logFinding(damage.On("dimm", "broken"))
		assert.Equal(t, "False Damage", s.conditionOfA())
		assert.Empty(t, s.taints())
	})
	t.Run("failOn warn", func(t *testing.T) {
		s := newSim(t, reporting("a", warning), gateWith(func(g *GatePolicy) { g.FailOnWarn = true }))
		assert.Equal(t, []string{failedKey}, s.taints())
	})
	t.Run("a pending taint never evicts", func(t *testing.T) {
		s := newSim(t, joining, reporting("a", failing), gateWith(func(g *GatePolicy) { g.Effect = "NoExecute" }))
		assert.Equal(t, "NoSchedule", s.node.Taints[0].Effect)
		s.run(15 * time.Minute)
		assert.Equal(t, []nodeapi.Taint{{Key: failedKey, Value: "failed", Effect: "NoExecute"}}, s.node.Taints)
	})
	t.Run("another writer's condition", func(t *testing.T) {
		s := newSim(t, joining, gateWith(func(g *GatePolicy) { g.Conditions = []RequiredCondition{{"Deadlock", "False"}} }))
		assert.Equal(t, "pending", s.gate())
		for _, step := range [][2]string{{"False", "open"}, {"True", "closed"}, {"Unknown", "closed"}, {"False", "open"}} {
			s.edit(func(n *Node) { n.Conditions["Deadlock"] = Condition{Status: step[0]} })
			assert.Equal(t, step[1], s.gate())
		}
	})
}

func TestObserveHoldsNoTaintButStillTellsTheTruth(t *testing.T) {
	s := newSim(t, joining, reporting("a", failing))
	s.annotate(nodeapi.ModeAnnotation, "observe")
	assert.Empty(t, s.taints())
	assert.Equal(t, "pending", s.gate())

	s = newSim(t, joining, reporting("a", failing), func(s *sim) { s.policy.Mode = nodeapi.Observe })
	s.annotate(nodeapi.ModeAnnotation, "enforce")
	assert.Empty(t, s.taints(), "the annotation can only switch taints off")
	assert.Equal(t, []string{"AnnotationIgnored"}, s.eventReasons())
}

func TestRecheckWaitsForFreshChecks(t *testing.T) {
	s := newSim(t)
	delete(s.results, "b")
	s.annotate(nodeapi.RecheckAnnotation, "1")
	s.run(time.Minute)
	assert.Equal(t, []string{pendingKey}, s.taints())
	assert.Equal(t, "1", s.plan.Summary.Recheck)
	s.set("b", healthy)
	assert.Empty(t, s.taints())
}

func TestSilence(t *testing.T) {
	s := newSim(t, reporting("a", failing))
	s.run(time.Minute)
	s.annotate("nodefit.io/silence.a", "in two hours")
	s.annotate("nodefit.io/silence.c", "2031-01-01T00:00:00Z")
	assert.Equal(t, []string{"LinkDown", "GateClosed", "AnnotationIgnored", "AnnotationIgnored"}, s.eventReasons())

	s.annotate("nodefit.io/silence.a", nodeapi.Silence{Until: s.now.Wall.Add(time.Hour), Reason: "new cable"}.String())
	assert.Equal(t, "Unknown Silenced", s.conditionOfA())
	assert.Contains(t, s.node.Conditions["nodefit.io/AReady"].Message, "new cable")
	assert.Empty(t, s.taints())
	assert.True(t, s.engine.Advise("a").Paused)

	away := New(s.now, "boot-0", s.policy, s.stored())
	away.Step(s.now)
	assert.True(t, away.Advise("a").Paused, "also after a restart with no API server")

	s.run(time.Hour + time.Minute)
	assert.Equal(t, []string{failedKey}, s.taints())
}

func TestShutdown(t *testing.T) {
	goingDown := func(t *testing.T) *sim {
		s := newSim(t)
		s.engine.SetHostShuttingDown(true)
		s.run(time.Minute)
		require.Equal(t, []string{pendingKey}, s.taints())
		return s
	}
	t.Run("cancelled", func(t *testing.T) {
		s := goingDown(t)
		s.engine.SetHostShuttingDown(false)
		s.run(time.Second)
		assert.Empty(t, s.taints())
	})
	t.Run("that never comes", func(t *testing.T) {
		s := goingDown(t)
		s.run(9*time.Minute - time.Second)
		assert.Equal(t, "pending", s.gate())
		s.run(time.Hour)
		assert.Empty(t, s.taints())
	})
	for how, state := range restarts {
		t.Run("outlasts a restart "+how, func(t *testing.T) {
			s := goingDown(t)
			s.start(state(s))
			s.run(time.Minute)
			assert.Equal(t, "pending", s.gate())
			s.reboot(state(s))
			assert.Empty(t, s.taints())
		})
	}
	t.Run("of an earlier boot is no news", func(t *testing.T) {
		s := newSim(t)
		s.edit(func(n *Node) { n.ShutdownOf = "an earlier boot" })
		assert.Empty(t, s.taints())
		s.edit(func(n *Node) { n.ShutdownOf = "boot-0" })
		assert.Equal(t, "pending", s.gate())
	})
}

func TestAWarningDoesNotStandInForACheckThatFailed(t *testing.T) {
	t.Run("a closed gate stays closed", func(t *testing.T) {
		s := newSim(t, reporting("a", failing))
		s.run(time.Minute)
		s.logFinding(lockup.On("cpu", "is stuck"))
		s.set("a", checkFails)
		for range 15 {
			s.run(time.Minute)
			require.Equal(t, []string{failedKey}, s.taints())
		}
		s.set("a", warning)
		s.run(time.Minute)
		assert.Empty(t, s.taints())
	})
	t.Run("a pending gate stays pending", func(t *testing.T) {
		s := newSim(t, joining, reporting("a", checkFails))
		s.logFinding(lockup.On("cpu", "is stuck"))
		s.run(time.Minute)
		assert.Equal(t, "pending", s.gate())
	})
	t.Run("an open gate stays open", func(t *testing.T) {
		s := newSim(t)
		s.set("a", checkFails)
		s.logFinding(lockup.On("cpu", "is stuck"))
		s.run(time.Minute)
		assert.Equal(t, "open", s.gate())
	})
}
