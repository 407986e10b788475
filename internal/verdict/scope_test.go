package verdict

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes"
)

var deviceScope = gateWith(func(g *GatePolicy) { g.DeviceScope = true })

// threeGPUs is a check that lists three GPUs, and has some findings.
func threeGPUs(findings ...probes.Finding) (r Report) {
	r.Result.Add(findings...)
	var gpus []probes.Installed
	for _, id := range []string{"g0", "g1", "g2"} {
		gpus = append(gpus, probes.Installed{ID: id, Names: []string{id, "uuid-" + id}})
	}
	r.Result.ListParts(probes.PartGPU, gpus...)
	return r
}

func onlyOn(gpu string, reason *probes.Reason) probes.Finding {
	f := reason.On(gpu, "is at fault").About(probes.Part{Kind: probes.PartGPU})
	f.Confined = true
	return f
}

// scope is the gate's state, followed by the devices that it is closed for, if it spares the node.
func (s *sim) scope() string {
	text := s.gate()
	for _, device := range s.plan.Devices["net"] {
		text += " " + device.Subject
	}
	return text
}

func TestAConfinedFaultClosesTheGateOnlyForItsDevice(t *testing.T) {
	for name, restart := range restarts {
		s := newSim(t, deviceScope, reporting("a", threeGPUs()))
		s.logFinding(onlyOn("g1", damage))
		s.start(restart(s))
		assert.Equal(t, "closed g1", s.scope(), name)
		assert.Contains(t, s.plan.Devices["net"][0].Names, "uuid-g1", name)

		s.logFinding(onlyOn("g0", damage))
		assert.Equal(t, "closed g0 g1", s.scope(), name)
		s.logFinding(onlyOn("g2", damage))
		assert.Equal(t, "closed", s.scope(), "a fault of every GPU is the node's")
	}
}

func TestWhatTakesTheWholeNode(t *testing.T) {
	for name, cause := range map[string]func(*sim){
		"a fault that is not confined":   func(s *sim) { s.logFinding(damage.On("driver", "hangs")) },
		"a wider event for the same GPU": func(s *sim) { s.logFinding(damage.On("g1", "has broken the fabric")) },
		"another probe of the gate":      func(s *sim) { s.set("b", failing); s.run(2 * time.Minute) },
		"a gate with no device scope": func(s *sim) {
			s.policy.Gates[0].DeviceScope = false
			s.start(s.stored())
		},
	} {
		s := newSim(t, deviceScope, reporting("a", threeGPUs()))
		s.logFinding(onlyOn("g1", damage))
		cause(s)
		assert.Equal(t, "closed", s.scope(), name)
	}
}

func TestTheScopeIsDampedBothWays(t *testing.T) {
	s := newSim(t, deviceScope, reporting("a", threeGPUs()))
	s.logFinding(onlyOn("g1", damage))
	driverDown := threeGPUs(linkDown.On("driver", "does not answer"))

	s.set("a", driverDown)
	s.run(20 * time.Second)
	s.set("a", threeGPUs())
	s.run(time.Minute)
	assert.Equal(t, "closed g1", s.scope())

	s.set("a", driverDown)
	s.run(45 * time.Second)
	assert.Equal(t, "closed", s.scope())
	s.set("a", threeGPUs())
	s.run(45 * time.Second)
	assert.Equal(t, "closed", s.scope())
	s.run(30 * time.Second)
	assert.Equal(t, "closed g1", s.scope())
}

func TestABootDoesNotWaitForAGPUThatIsKnownToBeBroken(t *testing.T) {
	s := newSim(t, deviceScope, joining, reporting("a", threeGPUs(onlyOn("g1", linkDown))))
	s.run(time.Minute)
	assert.Equal(t, "pending", s.scope(), "this one may still come up")

	s = newSim(t, deviceScope, joining, reporting("a", threeGPUs(onlyOn("g1", damage))))
	assert.Equal(t, "closed g1", s.scope())
}

func TestABlipDoesNotWidenTheScope(t *testing.T) {
	for name, restart := range restarts {
		s := newSim(t, deviceScope, reporting("a", threeGPUs(onlyOn("g1", linkDown))))
		s.run(time.Minute)
		s.set("a", threeGPUs(linkDown.On("driver", "does not answer")))
		assert.Equal(t, "closed g1", s.scope(), name)
		s.start(restart(s))
		assert.Equal(t, "closed g1", s.scope(), name)
	}
}
