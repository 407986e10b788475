package verdict

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/internal/nodeapi"
)

// switchOffAndOn switches probe "a" off, calls meanwhile, and switches it on again.
func (s *sim) switchOffAndOn(meanwhile func(*sim)) {
	on := s.policy
	s.policy.Probes, s.policy.Gates = on.Probes[1:], nil
	s.engine.Configure(s.now, s.policy)
	s.run(time.Minute)
	meanwhile(s)
	s.policy = on
	s.engine.Configure(s.now, on)
	s.engine.ObserveNode(s.now, s.node)
	resume := s.engine.LogPosition("a")
	for _, sighting := range s.log {
		if sighting.Position.After(resume) {
			s.engine.RecordLogFinding(s.now, sighting)
		}
	}
	s.run(time.Minute)
}

func TestSwitchingAProbeOffAndOnIsNoAcknowledgement(t *testing.T) {
	broken := damage.On("dimm", "broken")
	acknowledge := func(s *sim) { s.annotate(nodeapi.AckPrefix+"a", "1") }
	nothing := func(*sim) {}
	restart := func(s *sim) { s.engine = New(s.now, fmt.Sprint("boot-", s.boots), s.policy, s.stored()) }
	reboot := func(s *sim) {
		s.boots++
		s.log = nil
		restart(s)
	}
	comeBack := func(s *sim) {
		s.reboot(s.stored())
		s.logFinding(broken)
		s.reboot(s.stored())
	}
	for name, c := range map[string]struct {
		before, meanwhile func(*sim)
		want              string
	}{
		"damage stays":                           {nothing, nothing, "False Damage"},
		"an acknowledgement stays":               {acknowledge, nothing, "True Healthy"},
		"an acknowledgement outlasts a restart":  {acknowledge, restart, "True Healthy"},
		"an acknowledgement meanwhile counts":    {nothing, acknowledge, "True Healthy"},
		"a reboot meanwhile clears damage":       {nothing, reboot, "True Healthy"},
		"damage that came back stays":            {comeBack, nothing, "False Damage"},
		"damage that came back outlasts reboots": {comeBack, reboot, "False Damage"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t)
			s.logFinding(broken)
			c.before(s)
			s.switchOffAndOn(c.meanwhile)
			assert.Equal(t, c.want, s.conditionOfA())
			assert.NotContains(t, s.eventReasons(), "AnnotationIgnored")
		})
	}
}

func TestAProbeThatIsSwitchedOnIsNotHealthyUntilMeasured(t *testing.T) {
	s := newSim(t)
	s.switchOffAndOn(func(s *sim) { delete(s.results, "a") })
	assert.Equal(t, "none", s.conditionOfA())
}

func TestManyRemovedProbesDoNotPushOutDamage(t *testing.T) {
	s := newSim(t)
	s.logFinding(damage.On("dimm", "broken"))
	s.log = nil
	s.switchOffAndOn(func(s *sim) {
		for i := range 3 * maxSwitchedOff {
			s.engine.Configure(s.now, Policy{Probes: []ProbePolicy{{Name: fmt.Sprint("custom-", i)}}})
		}
		assert.Len(t, s.stored().SwitchedOff, maxSwitchedOff)
	})
	assert.Equal(t, "False Damage", s.conditionOfA())
}
