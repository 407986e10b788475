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

// wholeNode stands for the subject of every fault that is not confined to a part.
const wholeNode = ""

// A target is a subject that a closed gate keeps out of service, or is about to. Targets are damped
// too: a probe that has failed publishes further findings at once, and each passing one would
// otherwise move the taint from a device to the node and back.
type target struct {
	// Kind is that of its part.
	Kind string `json:"kind,omitempty"`
	On   bool   `json:"on,omitempty"`
	// Changing is set while the findings differ from On, and Since is when that began.
	Changing bool          `json:"changing,omitempty"`
	Since    time.Duration `json:"since,omitempty"`
}

// A fault is what the findings say of one target.
type fault struct {
	kind    string
	certain bool
}

func restoreScope(published *nodeapi.DeviceScope) (scope map[string]target) {
	if published != nil {
		for _, subject := range published.Subjects {
			put(&scope, subject, target{On: true})
		}
	}
	return scope
}

// sparesNode reports whether the gate is closed only for some devices.
func (g *gate) sparesNode() bool {
	return !g.Scope[wholeNode].On && slices.ContainsFunc(slices.Collect(maps.Values(g.Scope)), func(t target) bool { return t.On })
}

// faultsOf returns the faults of some of a gate's members, by subject.
func (e *Engine) faultsOf(g *gate, members []string) map[string]fault {
	faults := map[string]fault{}
	add := func(subject, kind string, certain bool) {
		faults[subject] = fault{kind, certain || faults[subject].certain}
	}
	for _, name := range members {
		p := e.state.Probes[name]
		if p == nil || p.Flap.Hold != nil { // another writer's condition, or a probe that is flapping
			add(wholeNode, "", true)
			continue
		}
		explained := false
		for _, f := range p.Findings {
			switch {
			case findingLevel(f) < g.policy.closingLevel():
				continue
			case f.Confined:
				add(f.Subject, f.Part.Kind, f.Certain)
			default:
				add(wholeNode, "", f.Certain)
			}
			explained = true
		}
		if !explained { // it has become unknown
			add(wholeNode, "", false)
		}
	}
	return faults
}

// onlyBrokenDevices reports whether a gate has DeviceScope, and fails only for certain faults of single parts.
func (e *Engine) onlyBrokenDevices(g *gate, failing []string) bool {
	if !g.policy.DeviceScope || len(failing) == 0 {
		return false
	}
	for subject, f := range e.faultsOf(g, failing) {
		if subject == wholeNode || !f.certain {
			return false
		}
	}
	return true
}

// updateScope brings a gate's targets up to date.
func (e *Engine) updateScope(now time.Duration, g *gate) {
	if !g.policy.DeviceScope || g.State != nodeapi.Closed {
		g.Scope = nil
		return
	}
	faults, justClosed := e.faultsOf(g, g.Causes), len(g.Scope) == 0
	for subject, f := range faults {
		t := g.Scope[subject]
		t.Kind = f.kind
		put(&g.Scope, subject, t)
	}
	damping, measured := e.dampingOf(g, now)
	for subject, t := range g.Scope {
		f, found := faults[subject]
		if found != t.On && !t.Changing {
			t.Since = now
		}
		t.Changing = found != t.On
		due := measured-t.Since >= damping.RecoverAfter
		if found {
			due = justClosed || f.certain || measured-t.Since >= damping.FailAfter
		}
		if t.Changing && due {
			t = target{Kind: t.Kind, On: found}
		}
		g.Scope[subject] = t
	}
	maps.DeleteFunc(g.Scope, func(_ string, t target) bool { return !t.On && !t.Changing })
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
	if !g.sparesNode() {
		return
	}
	x := e.partsNow()
	var devices []Device
	faulty := map[string][]string{} // the IDs of the parts, by kind
	for subject, t := range g.Scope {
		if !t.On {
			continue
		}
		device := Device{Subject: subject, Names: []string{subject}}
		if part, listed := x.find(nodeapi.Finding{Subject: subject, Part: nodeapi.Part{Kind: t.Kind}}); listed {
			device.Names, faulty[t.Kind] = part.subjects(), append(faulty[t.Kind], part.ID)
		}
		devices = append(devices, device)
	}
	for kind, ids := range faulty {
		sound := x.present(kind, func(part listedPart) bool { return !slices.Contains(ids, part.ID) })
		if slices.Sort(ids); len(sound) == 0 && len(slices.Compact(ids)) > 1 {
			return // what stops all of several parts lies in what they share
		}
	}
	slices.SortFunc(devices, func(a, b Device) int { return cmp.Compare(a.Subject, b.Subject) })
	put(&plan.Devices, g.policy.Name, devices)
	entry.Devices = &nodeapi.DeviceScope{}
	for _, device := range devices {
		entry.Devices.Subjects = append(entry.Devices.Subjects, device.Subject)
	}
}
