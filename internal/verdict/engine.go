// Package verdict decides what a node is fit for. It takes probes' results and
// the Node as it stands, and gives the Node as it should be.
//
// It is pure: it does no I/O, starts no goroutine, and is told the time.
package verdict

import (
	"maps"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// bootedSlack lets the boot time follow a wall clock that is stepped, but not one that is slewed.
const bootedSlack = time.Minute

// A Moment is a time on both clocks. Uptime measures everything within a boot.
type Moment struct {
	Uptime time.Duration
	Wall   time.Time
}

// A Report is the outcome of one check.
type Report struct {
	Probe string
	// Started is the uptime at which the check began.
	Started time.Duration
	Result  probes.Result
	Err     error
}

// A Sighting is a finding in the kernel log.
type Sighting struct {
	Probe    string
	Finding  probes.Finding
	Position host.Position
	At       time.Duration
}

// An Engine holds the verdicts of one node for one boot. Its methods take in
// facts, and Step draws the conclusions. It is not safe for concurrent use.
type Engine struct {
	policy Policy
	state  State
	// resumed is the Uptime of the state that it started from; zero if that is of another boot.
	resumed time.Duration
	// rebooted is set if that state came from an earlier boot.
	rebooted bool
	node     Node
	// goingDown is what the host itself says of a shutdown.
	goingDown     bool
	heardShutdown bool
	configError   string

	plan     *Plan
	labels   map[string]string
	features map[string]string
	events   []Event
	// misread holds the operator's annotations that have been complained of.
	misread map[string]string
	unsaved bool
}

// New returns an Engine that carries on from a stored state, which it takes over.
func New(now Moment, bootID string, policy Policy, stored State) *Engine {
	maps.DeleteFunc(stored.Probes, func(_ string, p *probe) bool { return p == nil || !p.valid() })
	maps.DeleteFunc(stored.Gates, func(_ string, g *gate) bool { return g == nil })
	e := &Engine{state: stored, resumed: stored.Uptime, unsaved: true}
	if stored.BootID != bootID {
		e.state, e.resumed = stored.reboot(now, bootID), 0
		e.rebooted = stored.BootID != ""
	}
	for _, p := range e.state.Probes {
		p.Damper.interrupt(now.Uptime)
		p.Evidence.interruptEpisodes()
	}
	e.Configure(now, policy)
	if e.rebooted {
		e.armAll(now, 0)
	}
	return e
}

// Configure changes the policy. What it no longer names is forgotten.
func (e *Engine) Configure(now Moment, policy Policy) {
	e.policy, e.features, e.unsaved = policy, nil, true
	// A label that arrives just after the node does may bring an override with a gate.
	comingUp := e.anyPending()
	oldProbes, oldGates := e.state.Probes, e.state.Gates
	e.state.Probes, e.state.Gates = map[string]*probe{}, map[string]*gate{}
	for _, pp := range policy.Probes {
		p := oldProbes[pp.Name]
		if p == nil {
			p = &probe{}
		}
		if p.Ack == nil && e.node.UID != "" {
			p.Ack = new(e.node.Annotations[nodeapi.AckPrefix+pp.Name])
		}
		p.configure(pp, policy.graderFor(pp))
		e.state.Probes[pp.Name] = p
	}
	for _, gp := range policy.Gates {
		g := oldGates[gp.Name]
		if g == nil {
			g = &gate{State: nodeapi.Open, Since: now.Uptime}
			if comingUp {
				g.arm(now.Uptime, 0)
			}
		}
		g.policy, e.state.Gates[gp.Name] = gp, g
	}
}

// Misconfigured takes the reason why the config file is not the one in force, or nil.
func (e *Engine) Misconfigured(err error) {
	if e.configError = ""; err != nil {
		e.configError = nodeapi.Clean(err.Error())
	}
}

// Record takes the outcome of a check.
func (e *Engine) Record(now Moment, r Report) {
	if p := e.state.Probes[r.Probe]; p != nil && p.Silence == nil {
		e.unsaved = p.record(now, r) || e.unsaved
	}
}

// RecordLogFinding takes a finding from the kernel log. Evidence counts even while its
// probe is silenced: the damage is no less real afterwards.
func (e *Engine) RecordLogFinding(now Moment, s Sighting) {
	if p := e.state.Probes[s.Probe]; p != nil && !p.Evidence.dismissed(s.Position) {
		p.recordLogFinding(now, s)
		e.unsaved = true
	}
}

// LogPosition is the last record of this boot that counted for a probe.
func (e *Engine) LogPosition(name string) host.Position { return e.state.Probes[name].Evidence.Log }

// Advice tells the runner how to treat a probe.
type Advice struct {
	// Paused probes are not checked.
	Paused bool
	// Due is set when the verdict needs a check that has not been made.
	Due bool
	// Urgent probes are checked every few seconds, as something waits on them.
	Urgent bool
	// Request holds what the next check is to be told of the earlier ones.
	Request probes.Request
}

// Advise says how to treat a probe, as of the last Step.
func (e *Engine) Advise(name string) Advice {
	p := e.state.Probes[name]
	advice := Advice{Paused: p.Silence != nil, Due: p.last == nil, Request: probes.Request{Known: p.Inventory, Memories: p.Memories}}
	advice.Urgent = p.urgent(e.state.Uptime) && p.policy.Condition.Type != ""
	for _, g := range e.state.Gates {
		if g.State == nodeapi.Pending && slices.Contains(g.policy.Probes, name) {
			advice.Due = advice.Due || p.last.started < g.Fresh
			advice.Urgent = advice.Urgent || slices.Contains(g.Causes, name)
		}
	}
	return advice
}

// Step brings every verdict up to date. It returns the same Plan as before if
// nothing has changed; a Plan is never modified.
func (e *Engine) Step(now Moment) *Plan {
	e.state.Uptime = now.Uptime
	if booted := now.Wall.Add(-now.Uptime); booted.Sub(e.state.Booted).Abs() > bootedSlack {
		e.state.Booted = booted.UTC().Round(time.Second)
	}
	e.checkAnnotations()
	e.watchShutdown(now)
	e.armGates(now)
	for _, pp := range e.policy.Probes {
		p := e.state.Probes[pp.Name]
		e.followSilence(now, p)
		before := p.Damper
		p.judge(now.Uptime, e.comingUp(pp.Name))
		e.unsaved = e.unsaved || p.Damper != before
		e.announceProbe(now, p)
	}
	for _, gp := range e.policy.Gates {
		g := e.state.Gates[gp.Name]
		before := g.State
		if m := e.survey(g); !e.shuttingDown(now) {
			g.step(now.Uptime, m)
		}
		e.announceGate(g, before)
	}
	if plan := e.draft(now); e.plan == nil || !plan.equal(e.plan) {
		e.plan, e.unsaved = plan, true
	}
	return e.plan
}

// armGates makes pending the gates that the join taint or a shutdown asks to be.
func (e *Engine) armGates(now Moment) {
	joining := e.node.hasTaint(e.policy.Taints.PendingPrefix)
	for _, g := range e.state.Gates {
		if joining && !g.Tried || e.shuttingDown(now) && g.State != nodeapi.Pending {
			g.arm(now.Uptime, 0)
		}
	}
}

// comingUp reports whether a pending gate is waiting for a probe.
func (e *Engine) comingUp(name string) bool {
	for _, g := range e.state.Gates {
		if g.State == nodeapi.Pending && slices.Contains(g.policy.Probes, name) {
			return true
		}
	}
	return false
}

func (e *Engine) armAll(now Moment, fresh time.Duration) {
	for _, g := range e.state.Gates {
		g.arm(now.Uptime, fresh)
	}
}

// Waiting reports whether the mere passing of time may soon change a verdict.
func (e *Engine) Waiting() bool {
	soon := e.state.Booted.Add(e.state.Uptime + 3*bootedSlack)
	for _, p := range e.state.Probes {
		if p.Silence != nil && p.Silence.Until.Before(soon) || p.Flap.Hold != nil {
			return true
		}
	}
	return e.anyPending()
}

func (e *Engine) anyPending() bool {
	for _, g := range e.state.Gates {
		if g.State == nodeapi.Pending {
			return true
		}
	}
	return false
}

// Findings returns all of a probe's findings as they stand, with no damping and no limit.
func (e *Engine) Findings(name string) []nodeapi.Finding {
	return e.state.Probes[name].standing(e.state.Uptime)
}

// FlapScore returns a probe's flap score.
func (e *Engine) FlapScore(name string) float64 {
	p := e.state.Probes[name]
	return p.Flap.value(e.state.Uptime, p.policy.Damping.Flap)
}
