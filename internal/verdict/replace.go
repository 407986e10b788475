package verdict

import (
	"maps"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

// Damage follows the part. This file holds a latch until its part is replaced, keeps it with a
// part that is moved, and clears what is known of one that has been replaced.

const (
	// holdRuleset is the ruleset from which a part that must be replaced stays failed across reboots.
	holdRuleset probes.Ruleset = 2
	// maxRetired is how many replaced parts are remembered.
	maxRetired = 64
)

func mustBeReplaced(f nodeapi.Finding) bool {
	return findingLevel(f) == levelFail && f.Action == string(probes.ActionReplace) && f.Part.Kind != ""
}

func (l *latch) isAboutOtherThan(serial string) bool {
	return l.Finding.Part.Serial != "" && l.Finding.Part.Serial != serial
}

// holdUntilReplaced makes a graded latch outlast reboots, for as long as its part must be replaced.
func (p *probe) holdUntilReplaced(l *latch) {
	f := &l.Finding
	// Damage that is held for having come back is past a reboot's help, whatever the ruleset.
	if rule := l.reason.Escalation; f.Clears == nodeapi.ByAck && !l.UntilReplaced && f.Escalated != "" && rule.AcrossBoots && rule.Action != "" && f.SameAs == "" {
		takeStrongerAction(f, rule)
	}
	switch hold := p.grader.inForce >= holdRuleset && mustBeReplaced(p.regrade(*f)); {
	case hold && f.Clears == nodeapi.ByReboot:
		f.Clears, l.UntilReplaced = nodeapi.ByAck, true
	case !hold && l.UntilReplaced && !l.EarlierBoot && l.reason.Clears == probes.ByReboot:
		f.Clears, l.UntilReplaced = nodeapi.ByReboot, false
	}
}

// holdFailedParts adds a latch to the next boot's evidence for each part that must be replaced,
// and whose finding had none that lasts. A broken drive may well tell nothing after a reboot.
// Without a serial number its replacement would go unseen, so such a part is just measured again.
func (p *probe) holdFailedParts(next *evidence) {
	if p.Damper.Raw != levelFail || p.recovering {
		return
	}
	for _, f := range p.Findings {
		if mustBeReplaced(f) && f.Part.Serial != "" && (f.Clears == nodeapi.ByRecovery || f.Clears == nodeapi.ByQuiet) && next.Latches[keyOf(f)] == nil {
			f.Clears, f.Until = nodeapi.ByAck, 0
			next.addLatch(keyOf(f), &latch{Finding: f, EventSent: true, EarlierBoot: true, UntilReplaced: true})
		}
	}
}

func (p *probe) dropHeldUnderFirstRuleset() {
	if p.grader.inForce < holdRuleset {
		maps.DeleteFunc(p.Evidence.Latches, func(_ string, l *latch) bool { return l.UntilReplaced && l.EarlierBoot })
	}
}

// followParts gives each finding its part, and finds out what has become of the latches' parts.
func (e *Engine) followParts() {
	x := e.partsNow()
	for _, pp := range e.policy.Probes {
		p := e.state.Probes[pp.Name]
		if p.last != nil {
			for i, f := range p.last.findings {
				p.last.findings[i].Part = x.complete(f.Finding)
			}
		}
		var held []*latch
		for _, l := range p.Evidence.Latches {
			if l.EarlierBoot {
				held = append(held, l) // its subject may be another part's by now
			} else {
				l.Finding.Part = x.complete(l.Finding)
			}
		}
		slices.SortFunc(held, func(a, b *latch) int { return strings.Compare(keyOf(a.Finding), keyOf(b.Finding)) })
		for _, l := range held {
			e.followHeld(p, l)
		}
	}
}

func (e *Engine) followHeld(p *probe, l *latch) {
	x, part := e.partsNow(), l.Finding.Part
	switch {
	case part.Serial == "" || p.Evidence.Latches[keyOf(l.Finding)] != l:
	case x.holds(part):
		listed, _ := x.find(l.Finding)
		l.Finding.Part = listed.Part
		if !listed.answersTo(l.Finding.Subject) || l.Finding.Subject == part.Serial {
			p.Evidence.rename(l, listed.subjects()[0], part.Serial)
		}
	case slices.ContainsFunc(e.state.Retired, part.Is):
		e.forget(part) // it was adopted from a Node that was out of date
	case part.Location != "":
		// Without a state file there is no earlier list to compare with.
		there := x.present(part.Kind, func(other listedPart) bool { return other.Location == part.Location })
		if len(there) == 1 && there[0].Serial != "" && !slices.ContainsFunc(x.all, func(other listedPart) bool { return other.Serial == part.Serial }) {
			e.retire(p, replacement{old: listedPart{Part: part, EarlierBoot: true}, next: there[0]})
		}
	}
}

// rename gives a latch the first of some subjects that no other has for its reason.
func (e *evidence) rename(l *latch, subjects ...string) {
	f := &l.Finding
	for _, subject := range subjects {
		if key := findingKey(f.Reason, subject); e.Latches[key] == nil {
			delete(e.Latches, keyOf(*f))
			if f.Subject != "" {
				f.Message = nodeapi.Clean(strings.Replace(f.Message, f.Subject, subject, 1))
			}
			f.Subject, e.Latches[key] = subject, l
			return
		}
	}
}

// retire acts on a replacement that the probe lister has seen.
func (e *Engine) retire(lister *probe, r replacement) {
	old := r.old.Part
	// Some parts share a serial number, and two probes may list one part.
	if len(e.partsNow().present(old.Kind, func(l listedPart) bool { return l.Serial == old.Serial && l.ID != r.old.ID })) > 0 {
		return
	}
	e.state.Retired = slices.DeleteFunc(e.state.Retired, r.next.Is)
	if !slices.ContainsFunc(e.state.Retired, old.Is) {
		e.state.Retired = append(e.state.Retired[max(0, len(e.state.Retired)+1-maxRetired):], old)
		e.addEvent(Normal, "PartReplaced", "%s has been replaced by serial %s", old, r.next.Serial)
		e.addNote(nodeapi.HistoryEntry{Kind: nodeapi.ReplacedEntry, Probe: lister.policy.Name, Part: old, NewPart: difference(r.next.Part, old)})
	}
	if e.forget(old) {
		lister.forgetUnplaced(old.Kind)
	}
	if !r.old.EarlierBoot { // it was swapped while the node ran
		for _, p := range e.state.Probes {
			p.forgetCounts(r.old)
		}
	}
	e.unsaved = true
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

// forget clears all evidence about a part with a serial number, and reports whether any was of damage.
func (e *Engine) forget(part nodeapi.Part) (damaged bool) {
	for _, group := range []map[string]*probe{e.state.Probes, e.state.SwitchedOff} {
		for _, p := range group {
			damaged = p.forget(part) || damaged
		}
	}
	return damaged
}

func (p *probe) forget(part nodeapi.Part) (damaged bool) {
	e := &p.Evidence
	p.clear(func(l *latch) bool {
		isAbout := l.Finding.Part.Serial != "" && l.Finding.Part.Is(part)
		damaged = damaged || isAbout && isDamage(l.Finding)
		return isAbout
	})
	maps.DeleteFunc(e.Episodes, func(key string, _ *episodes) bool { return key == serialKey(reasonOfKey(key), part.Serial) })
	for key, serial := range e.PastSerials {
		if serial != part.Serial {
			continue
		}
		damaged = true
		delete(e.PastDamage, key)
		delete(e.PastSerials, key)
		if l := e.Latches[key]; l != nil && l.Finding.Clears == nodeapi.ByAck && !l.UntilReplaced && !l.EarlierBoot {
			l.Finding.Clears, l.Finding.Escalated = nodeapi.ByReboot, "" // this is the new part's first fault
		}
	}
	return damaged
}

// forgetUnplaced follows the replacement of a damaged part. One error is often reported twice,
// and only once with its part. So earlier boots' damage that names no part goes too.
func (p *probe) forgetUnplaced(kind string) {
	e := &p.Evidence
	p.clear(func(l *latch) bool {
		return l.EarlierBoot && (l.Finding.Part == nodeapi.Part{} || l.Finding.Part == nodeapi.Part{Kind: kind})
	})
	maps.DeleteFunc(e.PastDamage, func(key string, _ time.Time) bool { return e.PastSerials[key] == "" })
	maps.DeleteFunc(e.Episodes, func(key string, ep *episodes) bool {
		return ep.Ended && !strings.HasPrefix(key, serialKey(reasonOfKey(key), ""))
	})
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
