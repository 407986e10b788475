package verdict

import (
	"maps"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

// Damage follows the part. This file holds a latch until its part is replaced, and keeps it with a
// part that is moved.

// holdRuleset is the ruleset from which a part that must be replaced stays failed across reboots.
const holdRuleset probes.Ruleset = 2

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
				p.last.findings[i].Part, _ = x.complete(f.Finding)
			}
		}
		var held []*latch
		for _, l := range p.Evidence.Latches {
			if l.EarlierBoot {
				held = append(held, l) // its subject may be another part's by now
				continue
			}
			if l.Assumed {
				l.Finding.Part = nodeapi.Part{Kind: l.Finding.Part.Kind, Location: l.Finding.Part.Location}
			}
			l.Finding.Part, l.Assumed = x.complete(l.Finding)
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
	case part.Location != "":
		// Without a state file there is no earlier list to compare with.
		there := x.present(part.Kind, func(other listedPart) bool { return other.Location == part.Location })
		if len(there) == 1 && there[0].Serial != "" && !slices.ContainsFunc(x.all, func(other listedPart) bool { return other.Serial == part.Serial }) {
			e.retire(e.listerOf(part.Kind), replacement{old: listedPart{Part: part, EarlierBoot: true}, next: there[0]})
		}
	}
}

// listerOf returns a probe that lists a kind of part. There must be one.
func (e *Engine) listerOf(kind string) *probe {
	i := slices.IndexFunc(e.policy.Probes, func(pp ProbePolicy) bool {
		return slices.ContainsFunc(e.state.Probes[pp.Name].Parts, func(part listedPart) bool { return part.Kind == kind })
	})
	return e.state.Probes[e.policy.Probes[i].Name]
}

// hasHeld reports whether a held latch has a finding's reason and part.
func (e *evidence) hasHeld(f nodeapi.Finding) bool {
	for _, l := range e.Latches {
		if l.Finding.Clears == nodeapi.ByAck && l.Finding.Reason == f.Reason && l.Finding.Part.Serial == f.Part.Serial {
			return f.Clears == nodeapi.ByAck && l.EarlierBoot
		}
	}
	return false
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
