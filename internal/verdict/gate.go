package verdict

import (
	"slices"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
)

// gate is the state of one gate. Its exported fields are stored.
type gate struct {
	State nodeapi.GateState `json:"state"`
	Since time.Duration     `json:"since"`
	// Tried is false for a gate that started open on a running node, until it changes state or
	// all its members pass. The join taint makes an untried gate pending.
	Tried bool `json:"tried,omitempty"`
	// PendingBefore is how long the gate was pending before Since, and after it was last open.
	// It counts toward pendingTimeout, so that reboots cannot keep a pending taint on for ever.
	PendingBefore time.Duration `json:"pendingBefore,omitempty"`
	// UnknownBefore is the last stretch of PendingBefore, in which no member failed. It counts
	// toward unknownTimeout in the same way.
	UnknownBefore time.Duration `json:"unknownBefore,omitempty"`
	// Causes are the members that keep it from being open.
	Causes []string `json:"causes,omitempty"`
	// LastFailure is the last moment at which a member failed while the gate was pending.
	LastFailure time.Duration `json:"failed,omitempty"`
	// MinCheckStart applies while the gate is pending: a check that began earlier cannot open
	// it.
	MinCheckStart time.Duration `json:"fresh,omitempty"`

	// ForWork is set while it is pending for planned work.
	ForWork bool `json:"forWork,omitempty"`
	// Scope is what a closed gate with DeviceScope keeps out of service, by subject.
	Scope map[string]target `json:"scope,omitempty"`

	policy GatePolicy
	// empty is true while the gate has nothing to judge. It is then not published.
	empty bool
}

// members names those of a gate's probes and conditions that do not pass.
type members struct {
	failing, unknown []string
	// unchecked is set if the gate waits for a probe's check to end.
	unchecked bool
	// atWork are the probes that are paused for planned work. Each is also failing or unknown.
	atWork []string
	// final is set if waiting for the failing members would gain nothing.
	final bool
	// awaited is set if the unknown members have a deadline of their own, in place of the gate's.
	awaited bool
}

// waitOnlyForWork reports whether work is under way, and nothing fails that it does not cover.
func (m members) waitOnlyForWork() bool {
	return len(m.atWork) > 0 && !m.final && !slices.ContainsFunc(m.failing, func(name string) bool { return !slices.Contains(m.atWork, name) })
}

// makePending makes the gate pending. Only checks that begin at minCheckStart or later can
// open it.
func (g *gate) makePending(now, minCheckStart time.Duration) {
	*g = gate{
		State: nodeapi.Pending, Since: now, Tried: true, PendingBefore: g.PendingBefore, UnknownBefore: g.UnknownBefore,
		MinCheckStart: minCheckStart, policy: g.policy, empty: g.empty,
	}
}

// timePending is how long the gate has been pending since it was last open. A wait for planned
// work does not count, since that has its own limit.
func (g *gate) timePending(now time.Duration) time.Duration {
	if g.State != nodeapi.Pending || g.ForWork {
		return g.PendingBefore
	}
	// Whole seconds, since the annotation keeps no more.
	return (g.PendingBefore + max(0, now-g.Since)).Truncate(time.Second)
}

// timeUnknown is how long the gate has been pending since a member last failed.
func (g *gate) timeUnknown(now time.Duration) time.Duration {
	if g.State != nodeapi.Pending || g.ForWork {
		return 0
	}
	return g.UnknownBefore + max(0, now-max(g.Since, g.LastFailure))
}

// closesAt is when a pending gate closes if it still fails.
func (g *gate) closesAt() time.Duration {
	return g.Since + max(0, g.policy.PendingTimeout-g.PendingBefore)
}

// step changes the gate's state as its members require. The package comment has the diagram.
func (g *gate) step(now time.Duration, m members) {
	switch g.State {
	case nodeapi.Pending:
		g.stepPending(now, m)
	case nodeapi.Closed:
		// An unknown member keeps the gate closed only if it was one of the causes. A
		// probe that never could measure must not keep a recovered node tainted.
		unknown := slices.DeleteFunc(m.unknown, func(name string) bool { return !slices.Contains(g.Causes, name) })
		g.setCauses(m.failing, unknown)
		if len(g.Causes) == 0 {
			g.setState(now, nodeapi.Open)
		}
	default:
		if len(m.failing) > 0 && !g.policy.StartupOnly {
			g.setCauses(m.failing)
			g.setState(now, nodeapi.Closed)
		}
		g.Tried = g.Tried || len(m.failing)+len(m.unknown) == 0
	}
}

func (g *gate) stepPending(now time.Duration, m members) {
	// The gate's timers stand still during work, and go on afterwards from where they were.
	if atWork := len(m.atWork) > 0; atWork != g.ForWork {
		g.PendingBefore, g.UnknownBefore = g.timePending(now), 0
		g.makePending(now, g.MinCheckStart)
		g.ForWork = atWork
	}
	if len(m.failing) > 0 {
		g.LastFailure, g.UnknownBefore = now, 0
	}
	waited := g.timeUnknown(now)
	if m.unchecked {
		waited -= g.UnknownBefore // whatever earlier boots found, this one's checks get their time
	}
	unknownTimedOut := waited >= g.policy.UnknownTimeout
	blocking := m.unknown
	if !g.policy.HoldOnUnknown {
		blocking = nil
	}
	switch {
	case m.final:
		g.setCauses(m.failing)
		g.setState(now, nodeapi.Closed)
	case m.waitOnlyForWork(), m.awaited:
		g.setCauses(m.failing, m.unknown)
	case len(m.failing)+len(blocking) == 0 && (len(m.unknown) == 0 || unknownTimedOut):
		g.setCauses()
		g.setState(now, nodeapi.Open)
	case (len(m.failing) > 0 || len(blocking) > 0 && unknownTimedOut) && now >= g.closesAt():
		g.setCauses(m.failing, blocking)
		g.setState(now, nodeapi.Closed)
	default:
		g.setCauses(m.failing, m.unknown)
	}
}

func (g *gate) setCauses(names ...[]string) {
	g.Causes = slices.Sorted(slices.Values(slices.Concat(names...)))
}

func (g *gate) setState(now time.Duration, state nodeapi.GateState) {
	g.PendingBefore = g.timePending(now)
	if state == nodeapi.Open {
		g.PendingBefore = 0
	}
	g.State, g.Since = state, now
	g.Tried = true
	g.LastFailure, g.UnknownBefore, g.MinCheckStart, g.ForWork = 0, 0, 0, false // only a pending gate uses these
}

// taint is what the gate holds in enforce mode.
func (g *gate) taint(keys TaintKeys) *nodeapi.Taint {
	switch g.State {
	case nodeapi.Pending:
		effect := g.policy.Effect
		if effect == "NoExecute" { // the budget does not limit pending taints, so they must not evict pods
			effect = "NoSchedule"
		}
		return &nodeapi.Taint{Key: keys.Pending(g.policy.Name), Value: nodeapi.PendingValue, Effect: effect}
	case nodeapi.Closed:
		return &nodeapi.Taint{Key: keys.Failed(g.policy.Name), Value: nodeapi.FailedValue, Effect: g.policy.Effect}
	}
	return nil
}

// classifyMembers finds which of a gate's members fail and which are unknown. It also sets
// g.empty.
func (e *Engine) classifyMembers(g *gate) members {
	if e.isAcceptance(g.policy.Name) {
		return e.classifyAcceptance(e.state.Probes[nodeapi.AcceptanceName])
	}
	var m members
	pending := g.State == nodeapi.Pending
	g.empty = len(g.policy.Conditions) == 0
	for _, name := range g.policy.Probes {
		p := e.state.Probes[name]
		status := p.status()
		// A probe with no verdict yet does not count while the gate is open. So a newly
		// installed agent publishes a gate only once it knows that a member is present.
		g.empty = g.empty && (status == nodeapi.Absent || status == "" && g.State == nodeapi.Open)
		atWork := p.Work.underWay() && p.Silence == nil && status != nodeapi.Absent
		if atWork {
			m.atWork = append(m.atWork, name)
		}
		switch {
		case p.Silence != nil:
		case status == nodeapi.Fail, status == nodeapi.Warn && g.policy.FailOnWarn:
			m.failing = append(m.failing, name)
			m.final = m.final || p.workWentWrong()
			m.unchecked = m.unchecked || pending && p.last == nil
		case atWork:
			m.unknown = append(m.unknown, name)
		case pending && p.policy.Optional && !g.policy.HoldOnUnknown:
		case pending && (p.last == nil || p.last.started < g.MinCheckStart):
			m.unknown, m.unchecked = append(m.unknown, name), true
		case status == nodeapi.Unknown, status == "", p.measuredOnlyInPart():
			m.unknown = append(m.unknown, name)
		}
	}
	for _, required := range g.policy.Conditions {
		switch status := e.node.Conditions[required.Type].Status; status {
		case required.Status:
		case "", StatusUnknown:
			m.unknown = append(m.unknown, required.Type)
		default:
			m.failing = append(m.failing, required.Type)
		}
	}
	// The rest of a node need not wait for a device that is known to be broken.
	m.final = m.final || pending && len(m.unknown) == 0 && !m.unchecked && e.onlyBrokenDevices(g, m.failing)
	return m
}
