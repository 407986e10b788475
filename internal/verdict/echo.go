package verdict

import (
	"maps"
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
)

// The kernel and the BMC both report a memory error, but either may miss one. This file keeps one
// fault to one finding and one acknowledgement, and counts the faults that either has seen.

// twinGap is how far apart two probes' reports must be, to be of different faults. Firmware may log
// an error only when the machine next starts.
const twinGap = time.Hour

// A twin is another probe's reason for the same fault.
type twin struct {
	probe  *probe
	reason string
}

// pairEchoes finds the twins, both ways.
func (e *Engine) pairEchoes() {
	for _, p := range e.state.Probes {
		p.twins = nil
	}
	for _, pp := range e.policy.Probes {
		for _, echo := range pp.Reasons {
			if echo.Echoes == "" {
				continue
			}
			for _, other := range e.policy.Probes {
				if p, original := e.state.Probes[pp.Name], e.state.Probes[other.Name]; original != p && original.declared(echo.Echoes) != nil {
					put(&p.twins, echo.Name, twin{original, echo.Echoes})
					put(&original.twins, echo.Echoes, twin{p, echo.Name})
					break
				}
			}
		}
	}
}

// earlierEpisodes returns the starts of a part's episodes that a twin counted, and that cannot be the one at some time.
func (p *probe) earlierEpisodes(reason, serial string, at time.Duration) []time.Duration {
	t, ok := p.twins[reason]
	if !ok || t.probe.Evidence.Episodes[serialKey(t.reason, serial)] == nil {
		return nil
	}
	starts := t.probe.Evidence.Episodes[serialKey(t.reason, serial)].Starts
	return slices.DeleteFunc(slices.Clone(starts), func(start time.Duration) bool {
		bootInBetween := start < 0 && at >= 0
		return at-start < twinGap && !bootInBetween
	})
}

// forgetTwinsCounts goes with an acknowledgement.
func (p *probe) forgetTwinsCounts() {
	for _, t := range p.twins {
		e := &t.probe.Evidence
		maps.DeleteFunc(e.Episodes, func(key string, _ *episodes) bool { return reasonOfKey(key) == t.reason })
		maps.DeleteFunc(e.PastDamage, func(key string, _ time.Time) bool { return reasonOfKey(key) == t.reason })
	}
}

func (e *Engine) linkEchoes(now time.Duration) {
	for _, p := range e.state.Probes {
		for _, l := range p.Evidence.Latches {
			if l.reason != nil && l.reason.Echoes != "" {
				e.linkEcho(p, l, now)
			}
		}
	}
}

func (e *Engine) linkEcho(p *probe, echo *latch, now time.Duration) {
	f := &echo.Finding
	linkedTo := e.state.Probes[f.SameAs]
	f.SameAs = ""
	p.gradeLatch(echo, now)
	other, original := p.findOriginal(echo)
	switch {
	case original != nil:
		// The echo stands by itself if it knows worse, as from an error that crashed the node.
		own, first := p.regrade(*f), other.regrade(original.Finding)
		needsMore := own.Action == string(probes.ActionReplace) && first.Action != own.Action
		if _, userSet := other.policy.Severities[first.Reason]; userSet || findingLevel(own) <= findingLevel(first) && !needsMore {
			f.SameAs = other.policy.Name
		}
	case linkedTo != nil: // the original has cleared
		p.clear(func(l *latch) bool { return l == echo })
	}
}

func (p *probe) findOriginal(echo *latch) (*probe, *latch) {
	if t, ok := p.twins[echo.Finding.Reason]; ok {
		for _, l := range t.probe.Evidence.Latches {
			if l.Finding.Reason == t.reason && l.Finding.Part.Is(echo.Finding.Part) {
				return t.probe, l
			}
		}
	}
	return nil, nil
}
