package verdict

import (
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

// linkEchoes keeps one fault to one finding, where two probes see it. The kernel and the BMC
// both report a memory error, and an operator should have to acknowledge it only once.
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
	other, original := e.findOriginal(p, echo)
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
		delete(p.Evidence.Episodes, keyOf(*f))
		delete(p.Evidence.Episodes, serialKey(f.Reason, f.Part.Serial))
	}
}

func (e *Engine) findOriginal(p *probe, echo *latch) (*probe, *latch) {
	for _, pp := range e.policy.Probes {
		other := e.state.Probes[pp.Name]
		for _, l := range other.Evidence.Latches {
			if other != p && isOriginalOf(l.Finding, echo) {
				return other, l
			}
		}
	}
	return nil, nil
}

func isOriginalOf(f nodeapi.Finding, echo *latch) bool {
	return f.Reason == echo.reason.Echoes && f.Part.Is(echo.Finding.Part)
}
