package verdict

import (
	"maps"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
)

// maxRetired is how many replaced parts are remembered.
const maxRetired = 64

// A retiredPart has been replaced, and is not in the node.
type retiredPart struct {
	nodeapi.Part
	// Lister is the probe that listed it.
	Lister string `json:"lister"`
	// Held has a held finding of each probe that had one, in case the part comes back.
	Held map[string]nodeapi.Finding `json:"held,omitempty"`
}

func (e *Engine) retiredIndex(part nodeapi.Part) int {
	return slices.IndexFunc(e.state.Retired, func(r retiredPart) bool { return r.Kind == part.Kind && r.Serial == part.Serial })
}

// retire acts on a replacement that the probe lister has seen.
func (e *Engine) retire(lister *probe, r replacement) {
	old := r.old.Part
	// Some parts share a serial number, and two probes may list one part.
	if len(e.partsNow().present(old.Kind, func(l listedPart) bool { return l.Serial == old.Serial && l.ID != r.old.ID })) > 0 {
		return
	}
	if e.retiredIndex(old) < 0 {
		e.state.Retired = append(e.state.Retired[max(0, len(e.state.Retired)+1-maxRetired):], retiredPart{Part: old, Lister: lister.policy.Name})
		e.addEvent(Normal, "PartReplaced", "%s has been replaced by serial %s", old, r.next.Serial)
		e.addNote(nodeapi.HistoryEntry{Kind: nodeapi.ReplacedEntry, Probe: lister.policy.Name, Part: old, NewPart: difference(r.next.Part, old)})
	}
	e.forget(&e.state.Retired[e.retiredIndex(old)])
	if !r.old.EarlierBoot && !r.old.Assumed { // it was swapped while the node ran
		for _, p := range e.state.Probes {
			p.forgetCounts(r.old)
		}
	}
	e.unsaved = true
}

// bringBack fails a part again that was held when it left. A dying drive may drop off the bus
// while another is added, and a bad DIMM may be taken from the wrong box.
func (e *Engine) bringBack(part nodeapi.Part) {
	i := e.retiredIndex(part)
	if i < 0 {
		return
	}
	for name, f := range e.state.Retired[i].Held {
		if p := e.state.Probes[name]; p != nil && p.grader.inForce >= holdRuleset {
			f.Message, f.Subject = strings.Replace(f.Message, f.Subject, part.Serial, 1), part.Serial // until it is given its name
			p.Evidence.addLatch(keyOf(f), &latch{Finding: f, EarlierBoot: true, UntilReplaced: true, reason: p.declared(f.Reason)})
		}
	}
	e.state.Retired = slices.Delete(e.state.Retired, i, i+1)
}

// forget clears all evidence about a part that has been replaced.
func (e *Engine) forget(part *retiredPart) {
	all := maps.Clone(e.state.Probes)
	maps.Copy(all, e.state.SwitchedOff)
	damaged := false
	for name, p := range all {
		damaged = p.forget(name, part) || damaged
	}
	if damaged {
		for name, p := range all {
			p.forgetUnplaced(part.Kind, name == part.Lister)
		}
	}
}

// forget reports whether any of what it cleared was damage.
func (p *probe) forget(name string, part *retiredPart) (damaged bool) {
	e := &p.Evidence
	p.clear(func(l *latch) bool {
		f := l.Finding
		if f.Part.Serial == "" || !f.Part.Is(part.Part) || l.Assumed { // an assumed one is the new part's
			return false
		}
		if damaged = damaged || isDamage(f); f.Clears == nodeapi.ByAck && mustBeReplaced(f) {
			put(&part.Held, name, f)
		}
		return true
	})
	maps.DeleteFunc(e.Episodes, func(key string, _ *episodes) bool { return key == serialKey(reasonOfKey(key), part.Serial) })
	for key, serial := range e.PastSerials {
		if serial == part.Serial {
			damaged = true
			e.forgetPastDamage(key)
		}
	}
	return damaged
}

// forgetPastDamage also makes a first fault of a latch that was taken for that damage coming back.
func (e *evidence) forgetPastDamage(key string) {
	delete(e.PastDamage, key)
	delete(e.PastSerials, key)
	if l := e.Latches[key]; l != nil && l.Finding.Clears == nodeapi.ByAck && !l.UntilReplaced && !l.EarlierBoot {
		l.Finding.Clears, l.Finding.Escalated = nodeapi.ByReboot, ""
	}
}

// forgetUnplaced follows the replacement of a damaged part. One error is often reported twice, and
// only once with its part. So earlier boots' damage to some unnamed part of that kind goes too, and
// in the probe that lists the kind, damage that names no kind at all.
func (p *probe) forgetUnplaced(kind string, isLister bool) {
	e := &p.Evidence
	mayBeIt := func(other string) bool { return other == kind || other == "" && isLister }
	isAbout := func(key string) bool {
		reason := p.declared(reasonOfKey(key))
		return reason != nil && mayBeIt(reason.PartKind)
	}
	p.clear(func(l *latch) bool {
		part := l.Finding.Part
		return l.EarlierBoot && part == nodeapi.Part{Kind: part.Kind} && mayBeIt(part.Kind)
	})
	for key := range e.PastDamage {
		if e.PastSerials[key] == "" && isAbout(key) {
			e.forgetPastDamage(key)
		}
	}
	maps.DeleteFunc(e.Episodes, func(key string, ep *episodes) bool {
		return ep.Ended && isAbout(key) && !strings.HasPrefix(key, serialKey(reasonOfKey(key), ""))
	})
}

// difference leaves out what a new part has in common with the old.
func difference(next, old nodeapi.Part) nodeapi.Part {
	unless := func(value, same string) string {
		if value == same {
			return ""
		}
		return value
	}
	return nodeapi.Part{
		Location: unless(next.Location, old.Location), Serial: next.Serial,
		Model: unless(next.Model, old.Model), Firmware: unless(next.Firmware, old.Firmware),
	}
}

// forgetCounts drops the counts that go by the names of a part.
func (p *probe) forgetCounts(part listedPart) {
	isAbout := func(key string) bool {
		reason := p.declared(reasonOfKey(key))
		return reason != nil && reason.PartKind != "" && slices.ContainsFunc(part.subjects(), func(subject string) bool {
			return strings.HasPrefix(key+" ", findingKey(reason.Name, subject)+" ")
		})
	}
	maps.DeleteFunc(p.Evidence.Tallies, func(key string, _ tally) bool { return isAbout(key) })
	maps.DeleteFunc(p.Evidence.Episodes, func(key string, _ *episodes) bool { return isAbout(key) })
}

// clear dismisses latches whose cause is known to have gone, so the verdict need not wait.
func (p *probe) clear(match func(*latch) bool) {
	before := len(p.Evidence.Latches)
	p.Evidence.dismissLatches(func(_ string, l *latch) bool { return match(l) })
	if len(p.Evidence.Latches) < before {
		p.SkipRecoveryDelay, p.Flap = true, flapScore{}
	}
}
