package verdict

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
)

// A Device is a part that a gate keeps out of service, in place of the whole node.
type Device struct {
	// Subject is that of its finding, and Names are all that the part is known by.
	Subject string
	Names   []string
}

// A target is what one fault keeps out of service.
type target struct{ kind, subject string }

// wholeNode is the target of every fault that is not confined to a part.
var wholeNode = target{}

// A targetState damps one target. A probe that has failed publishes further findings at once,
// and without this each passing one would move the taint from a device to the node and back.
type targetState struct {
	on bool
	// changing is set while the findings differ from on, and since is when that began.
	changing bool
	since    time.Duration
}

// faultTargets returns the targets of a gate's members. A target is true if its fault is certain.
func (e *Engine) faultTargets(g *gate, members []string) map[target]bool {
	targets := map[target]bool{}
	for _, name := range members {
		p, explained := e.state.Probes[name], false
		if p != nil && p.Flap.Hold == nil {
			for _, f := range p.Findings {
				if findingLevel(f) < g.policy.closingLevel() {
					continue
				}
				t := wholeNode
				if f.Confined {
					t = target{f.Part.Kind, f.Subject}
				}
				targets[t], explained = targets[t] || f.Certain, true
			}
		}
		if !explained { // it is another writer's condition, or a probe that is unknown or flapping
			targets[wholeNode] = true
		}
	}
	return targets
}

// onlyBrokenDevices reports whether a gate has DeviceScope, and fails only for certain faults of single parts.
func (e *Engine) onlyBrokenDevices(g *gate, failing []string) bool {
	if !g.policy.DeviceScope || len(failing) == 0 {
		return false
	}
	for t, certain := range e.faultTargets(g, failing) {
		if t == wholeNode || !certain {
			return false
		}
	}
	return true
}

// updateScope brings a gate's targets up to date.
func (e *Engine) updateScope(now time.Duration, g *gate) {
	if !g.policy.DeviceScope || g.State != nodeapi.Closed {
		g.scope = nil
		return
	}
	faults := e.faultTargets(g, g.Causes)
	// With none of its earlier faults left, the gate is closed for the new ones.
	takeAll := true
	for t, state := range g.scope {
		_, found := faults[t]
		takeAll = takeAll && !(found && state.on)
	}
	if g.scope == nil {
		g.scope = map[target]*targetState{}
	}
	for t := range faults {
		g.scope[t] = cmp.Or(g.scope[t], &targetState{})
	}
	damping, measured := e.dampingOf(g, now)
	for t, state := range g.scope {
		certain, found := faults[t]
		if found != state.on && !state.changing {
			state.since = now
		}
		state.changing = found != state.on
		if state.changing && (found && (certain || takeAll || measured-state.since >= damping.FailAfter) || !found && measured-state.since >= damping.RecoverAfter) {
			*state = targetState{on: found}
		}
	}
	maps.DeleteFunc(g.scope, func(_ target, state *targetState) bool { return !state.on && !state.changing })
}

// dampingOf returns the longest timers of a gate's causes, and how far all of those have been measured.
func (e *Engine) dampingOf(g *gate, now time.Duration) (longest Damping, measured time.Duration) {
	measured = now
	for _, name := range g.Causes {
		if p := e.state.Probes[name]; p != nil {
			longest.FailAfter = max(longest.FailAfter, p.policy.Damping.FailAfter)
			longest.RecoverAfter = max(longest.RecoverAfter, p.policy.Damping.RecoverAfter)
			measured = min(measured, p.lastMeasured())
		}
	}
	return longest, measured
}

// addDevices adds a closed gate's devices to the plan, if it is closed only for those.
func (e *Engine) addDevices(plan *Plan, entry *nodeapi.Gate, g *gate) {
	x := e.partsNow()
	var devices []Device
	faulty := map[string][]string{} // the IDs of the parts, by kind
	for t, state := range g.scope {
		if !state.on {
			continue
		}
		if t == wholeNode {
			return
		}
		device := Device{Subject: t.subject, Names: []string{t.subject}}
		if part, listed := x.find(nodeapi.Finding{Subject: t.subject, Part: nodeapi.Part{Kind: t.kind}}); listed {
			device.Names, faulty[t.kind] = part.subjects(), append(faulty[t.kind], part.ID)
		}
		devices = append(devices, device)
	}
	for kind, ids := range faulty {
		sound := x.present(kind, func(part listedPart) bool { return !slices.Contains(ids, part.ID) })
		if slices.Sort(ids); len(sound) == 0 && len(slices.Compact(ids)) > 1 {
			return // what stops all of several parts lies in what they share
		}
	}
	if len(devices) == 0 {
		return
	}
	slices.SortFunc(devices, func(a, b Device) int { return cmp.Compare(a.Subject, b.Subject) })
	put(&plan.Devices, g.policy.Name, devices)
	entry.Devices = &nodeapi.DeviceScope{}
	for _, device := range devices {
		entry.Devices.Subjects = append(entry.Devices.Subjects, device.Subject)
	}
}
