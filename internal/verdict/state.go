package verdict

import (
	"maps"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

// State is what an Engine needs in order to carry on after a restart. It is
// stored as JSON, and the zero value is that of a node never seen before.
type State struct {
	BootID string    `json:"bootID"`
	Booted time.Time `json:"booted"`
	// Uptime is the time of the last Step.
	Uptime  time.Duration `json:"uptime"`
	NodeUID string        `json:"nodeUID,omitempty"`
	// Recheck is the last value seen of its annotation; nil before any Node was.
	Recheck *string `json:"recheck,omitempty"`
	// Shutdown is when the gates stop waiting for the host to go down.
	Shutdown time.Duration     `json:"shutdown,omitempty"`
	Probes   map[string]*probe `json:"probes,omitempty"`
	Gates    map[string]*gate  `json:"gates,omitempty"`
	// SwitchedOff holds the probes that ran under an earlier config.
	SwitchedOff map[string]*probe `json:"switchedOff,omitempty"`
	// Retired are the latest parts to have been replaced.
	Retired []retiredPart `json:"retired,omitempty"`
	// Joining is set while a new node starts, until the acceptance gate has taken note of it.
	Joining bool `json:"joining,omitempty"`
	// Acceptance is nil while that gate is switched off. Its map is replaced and never changed, because summaries share it.
	Acceptance *nodeapi.Acceptance `json:"acceptance,omitempty"`
	// WaivedTests is what Acceptance.Waived was when the gate was last switched off.
	WaivedTests string `json:"waivedTests,omitempty"`
}

// valid drops empty entries from a stored probe, and reports whether the rest is usable.
// Someone may have edited the state file.
func (p *probe) valid() bool {
	maps.DeleteFunc(p.Evidence.Latches, func(_ string, l *latch) bool { return l == nil })
	maps.DeleteFunc(p.Evidence.Episodes, func(_ string, e *episodes) bool { return e == nil || len(e.Starts) == 0 })
	d := p.Damper
	return min(d.Level, d.Raw) >= levelOK && max(d.Level, d.Raw) <= levelFail
}

// afterReboot returns the part of the state that is kept in a new boot. A reboot is often the
// repair, so timers, tallies and flap scores start again. A gate keeps only its time pending.
func (s State) afterReboot(now Moment, bootID string, ruleset probes.Ruleset) State {
	next := State{BootID: bootID, NodeUID: s.NodeUID, Recheck: s.Recheck, Retired: s.Retired, Acceptance: s.acceptanceAfterReboot(), WaivedTests: s.WaivedTests}
	for name, p := range s.Probes {
		put(&next.Probes, name, p.afterReboot(now, s.Booted, ruleset))
		next.Probes[name].Work = p.Work.afterReboot(s.Uptime, now.Uptime)
	}
	for name, p := range s.SwitchedOff {
		put(&next.SwitchedOff, name, p.afterReboot(now, s.Booted, ruleset))
	}
	for name, g := range s.Gates {
		pending, unknown := g.timePending(s.Uptime), g.timeUnknown(s.Uptime)
		if s.Uptime < s.Shutdown {
			pending, unknown = g.PendingBefore, g.UnknownBefore // the gate was waiting for the host to go down, and not for its probes
		}
		put(&next.Gates, name, &gate{State: nodeapi.Pending, Since: now.Uptime, Tried: true, PendingBefore: pending, UnknownBefore: unknown})
	}
	return next
}

func (p *probe) afterReboot(now Moment, booted time.Time, ruleset probes.Ruleset) *probe {
	evidence := p.Evidence.afterReboot(now, booted)
	if ruleset >= holdRuleset {
		p.holdFailedParts(&evidence)
	}
	return &probe{
		Evidence:  evidence,
		Parts:     partsAfterReboot(p.Parts),
		Inventory: p.Inventory,
		Memories:  withoutLifetime(p.Memories, probes.ThisBoot),
		Features:  p.Features,
		Ack:       p.Ack,
	}
}

// Rewrite returns a copy of the state in which each probe's inventory and
// memories are what change makes of them. change must not modify its argument.
func (s State) Rewrite(change func(probe string, stored probes.Request) probes.Request) State {
	s.Probes = maps.Clone(s.Probes)
	for name, p := range s.Probes {
		if p != nil {
			changed, stored := *p, change(name, probes.Request{Known: p.Inventory, Memories: p.Memories})
			changed.Inventory, changed.Memories = stored.Known, stored.Memories
			s.Probes[name] = &changed
		}
	}
	return s
}

// Unsaved reports whether the state has changed since Save.
func (e *Engine) Unsaved() bool { return e.unsaved }

// Save returns the state, to be encoded before the Engine is used again.
func (e *Engine) Save() State {
	e.unsaved, e.savedUptime = false, e.state.Uptime
	return e.state
}
