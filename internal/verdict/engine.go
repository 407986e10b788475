package verdict

import (
	"maps"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// bootTimeTolerance is how far the calculated boot time must move before the stored one is
// updated. So it follows a jump of the wall clock, but not each small correction.
const bootTimeTolerance = time.Minute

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

// A Sighting is a finding in the kernel log, with the position and the uptime of its record.
type Sighting struct {
	Probe    string
	Finding  probes.Finding
	Position host.Position
	At       time.Duration
}

// An Engine holds the verdicts of one node for one boot. Most of its methods only record an
// input, and Step calculates the verdicts. It is not safe for concurrent use.
type Engine struct {
	policy Policy
	state  State
	// storedUptime is the Uptime of the state that it started from; zero if that is from
	// another boot.
	storedUptime time.Duration
	// rebooted is set if that state came from an earlier boot.
	rebooted bool
	node     Node
	// hostShuttingDown is the latest value given to SetHostShuttingDown.
	hostShuttingDown bool
	// sawShutdownSignal is set if this process has seen the host or the kubelet announce the
	// shutdown.
	sawShutdownSignal bool
	configError       string
	held              nodeapi.HeldLabels
	identify          nodeapi.IdentifyAnswer

	plan       *Plan
	labels     map[string]string
	features   map[string]string
	parts      partIndex
	acceptance acceptanceView
	events     []Event
	notes      []nodeapi.HistoryEntry
	// ignoredAnnotations holds the annotations that have had an AnnotationIgnored Event, with
	// their values.
	ignoredAnnotations map[string]string
	unsaved            bool
	// savedUptime is the state's Uptime at the last Save.
	savedUptime time.Duration
}

// New returns an Engine that continues from a stored state. The caller must not use that state
// again.
func New(now Moment, bootID string, policy Policy, stored State) *Engine {
	unusable := func(_ string, p *probe) bool { return p == nil || !p.valid() }
	maps.DeleteFunc(stored.Probes, unusable)
	maps.DeleteFunc(stored.SwitchedOff, unusable)
	maps.DeleteFunc(stored.Gates, func(_ string, g *gate) bool { return g == nil })
	e := &Engine{state: stored, storedUptime: stored.Uptime, unsaved: true}
	if stored.BootID != bootID {
		e.state = stored.afterReboot(now, bootID, policy.ruleset())
		e.storedUptime = 0
		e.rebooted = stored.BootID != ""
	}
	for _, p := range e.state.Probes {
		p.Damper.restartRecoveryTimers(now.Uptime)
		p.Evidence.interruptEpisodes()
	}
	e.Configure(now, policy)
	if e.rebooted {
		for _, g := range e.state.Gates {
			g.makePending(now.Uptime, 0)
		}
	}
	return e
}

// Configure changes the policy. It forgets the gates that the policy no longer names.
func (e *Engine) Configure(now Moment, policy Policy) {
	e.policy = policy
	e.features = nil // the labels must be rendered again
	e.parts.fresh = false
	e.unsaved = true
	// While the node is starting, a new gate starts as pending too. A label that is
	// set just after the node joins may select an override that adds a gate.
	nodeIsStarting := e.anyPending()
	oldProbes, oldGates := e.state.Probes, e.state.Gates
	e.state.Probes, e.state.Gates = map[string]*probe{}, map[string]*gate{}
	for _, pp := range policy.Probes {
		p := oldProbes[pp.Name]
		if p == nil {
			p = e.state.takeSwitchedOff(pp.Name)
		}
		if p.Ack == nil && e.node.UID != "" {
			p.Ack = new(e.node.Annotations[nodeapi.AckPrefix+pp.Name])
		}
		p.configure(pp, policy.graderFor(pp))
		e.state.Probes[pp.Name] = p
	}
	for name, p := range oldProbes {
		if e.state.Probes[name] == nil {
			e.state.keepSwitchedOff(name, p)
		}
	}
	if !policy.Acceptance {
		e.state.forgetAcceptance()
	}
	e.pairEchoes()
	for _, gp := range policy.Gates {
		g := oldGates[gp.Name]
		if g == nil {
			g = &gate{State: nodeapi.Open, Since: now.Uptime}
			if nodeIsStarting {
				g.makePending(now.Uptime, 0)
			}
		}
		g.policy = gp
		e.state.Gates[gp.Name] = g
	}
}

// SetConfigError records why the config file is not the one in force. nil means that it is.
func (e *Engine) SetConfigError(err error) {
	e.configError = ""
	if err != nil {
		e.configError = nodeapi.Clean(err.Error())
	}
}

// SetHeldLabels records the labels that go on selecting overrides, so that an agent with no state
// file finds them on the Node.
func (e *Engine) SetHeldLabels(held nodeapi.HeldLabels) {
	e.held = nodeapi.HeldLabels{}
	if len(held.Labels) > 0 {
		e.held = held
	}
}

// SetIdentify records the agent's answer to the identify annotation.
func (e *Engine) SetIdentify(answer nodeapi.IdentifyAnswer) { e.identify = answer }

// Record takes the outcome of a check.
func (e *Engine) Record(now Moment, r Report) {
	if p := e.state.Probes[r.Probe]; p != nil && !p.paused() && r.Started >= p.notBefore {
		e.recordParts(p, r.Result.Parts) // first, so that clearing an old part's counts spares the new one's
		e.unsaved = p.record(now, r) || e.unsaved
	}
}

// RecordLogFinding takes a finding from the kernel log. It counts even while its probe is
// silenced, because the damage is still there when the silence ends. One from the time of
// planned work does not: the work may have caused it.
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
	// Urgent probes are checked every few seconds, because a timer or a pending gate waits for
	// them.
	Urgent bool
	// Request holds the inventory and the memories that earlier checks left for the next.
	Request probes.Request
}

// Advise says how to treat a probe, as of the last Step.
func (e *Engine) Advise(name string) Advice {
	p := e.state.Probes[name]
	advice := Advice{Paused: p.paused(), Due: p.last == nil}
	advice.Request = probes.Request{Known: p.Inventory, Memories: p.Memories, WorkBegan: p.Work.Since, WorkEnded: p.Work.Ended}
	if advice.Paused {
		return advice
	}
	advice.Urgent = p.urgent(e.state.Uptime) && p.policy.Condition.Type != ""
	for _, g := range e.state.Gates {
		if g.State == nodeapi.Pending && slices.Contains(g.policy.Probes, name) {
			advice.Due = advice.Due || p.last.started < g.MinCheckStart
			advice.Urgent = advice.Urgent || slices.Contains(g.Causes, name)
		}
	}
	return advice
}

// Step brings every verdict up to date. It returns the same Plan as before if
// nothing has changed; a Plan is never modified.
func (e *Engine) Step(now Moment) *Plan {
	e.state.Uptime = now.Uptime
	if booted := now.Wall.Add(-now.Uptime); booted.Sub(e.state.Booted).Abs() > bootTimeTolerance {
		e.state.Booted = booted.UTC().Round(time.Second)
	}
	e.warnOfIgnoredAnnotations()
	e.updateShutdown(now)
	e.makePendingOnJoinOrShutdown(now)
	e.followParts()
	e.linkEchoes(now.Uptime)
	for _, pp := range e.policy.Probes {
		if !e.isAcceptance(pp.Name) {
			e.updateSilence(now, e.state.Probes[pp.Name])
			e.stepProbe(now, e.state.Probes[pp.Name])
		}
	}
	for _, gp := range e.policy.Gates {
		if !e.isAcceptance(gp.Name) {
			e.stepGate(now, e.state.Gates[gp.Name])
		}
	}
	if e.policy.Acceptance { // last, since it goes by the other gates
		p := e.state.Probes[nodeapi.AcceptanceName]
		e.updateSilence(now, p)
		e.updateAcceptance(now)
		e.stepProbe(now, p)
		e.stepGate(now, e.state.Gates[nodeapi.AcceptanceName])
	}
	e.state.Joining = e.state.Joining && e.anyPending()
	if plan := e.buildPlan(now); e.plan == nil || !plan.equal(e.plan) {
		e.plan = plan
		e.unsaved = true
	}
	return e.plan
}

func (e *Engine) stepProbe(now Moment, p *probe) {
	e.updateWork(now, p, false)
	before := p.Damper
	p.updateVerdict(now.Uptime, e.pendingGateWaitsFor(p.policy.Name))
	e.unsaved = e.unsaved || p.Damper != before
	e.noteStatusAndAddEvents(now, p)
}

func (e *Engine) stepGate(now Moment, g *gate) {
	before := g.State
	e.makePendingForWork(now.Uptime, g)
	members := e.classifyMembers(g)
	if !e.shuttingDown(now) {
		g.step(now.Uptime, members)
	}
	e.addGateEvent(g, before)
	e.updateScope(now.Uptime, g)
	// The next boot learns from the stored Uptime how long a gate was pending in this one.
	if g.State == nodeapi.Pending && now.Uptime-e.savedUptime > g.policy.PendingTimeout/100 {
		e.unsaved = true
	}
}

// makePendingOnJoinOrShutdown makes a gate pending if the Node has the join taint and the gate
// is untried, or if the host is shutting down.
func (e *Engine) makePendingOnJoinOrShutdown(now Moment) {
	joining := e.node.hasTaint(e.policy.Taints.PendingPrefix)
	for _, g := range e.state.Gates {
		if joining && !g.Tried || e.shuttingDown(now) && g.State != nodeapi.Pending {
			g.makePending(now.Uptime, 0)
		}
	}
}

// pendingGateWaitsFor reports whether a pending gate is waiting for a probe.
func (e *Engine) pendingGateWaitsFor(name string) bool {
	for _, g := range e.state.Gates {
		if g.State == nodeapi.Pending && slices.Contains(g.policy.Probes, name) {
			return true
		}
	}
	return false
}

// NeedsFrequentSteps reports whether a verdict may soon change with no new input: a silence is
// about to end, a flapping probe is held, or a gate is pending.
func (e *Engine) NeedsFrequentSteps() bool {
	soon := e.state.Booted.Add(e.state.Uptime + 3*bootTimeTolerance)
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

// Findings returns all of a probe's current findings, with no damping and no limit on their
// number.
func (e *Engine) Findings(name string) []nodeapi.Finding {
	return e.state.Probes[name].currentFindings(e.state.Uptime)
}

// Measured reports whether a probe's published findings come from a check that still counts.
func (e *Engine) Measured(name string) bool {
	p := e.state.Probes[name]
	return p.last != nil && !p.paused() && p.Damper.Decided
}

// FlapScore returns a probe's flap score.
func (e *Engine) FlapScore(name string) float64 {
	p := e.state.Probes[name]
	return p.Flap.value(e.state.Uptime, p.policy.Damping.Flap)
}
