package verdict

import (
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes/host"
)

// restore rebuilds as much state as a summary holds.
func restore(s *nodeapi.Summary) State {
	state := State{BootID: s.BootID, Booted: s.Booted, Uptime: s.At.Duration(), Recheck: &s.Recheck, Shutdown: s.ShutdownUntil.Duration()}
	state.Acceptance = s.Acceptance
	for _, g := range s.Gates {
		put(&state.Gates, g.Name, &gate{
			State: g.State, Since: g.Since.Duration(), Tried: !g.Untried, PendingBefore: g.PendingBefore.Duration(), Causes: g.Causes,
			ForWork: g.ForWork, Scope: restoreScope(g.Devices),
		})
	}
	for _, published := range s.Probes {
		put(&state.Probes, published.Name, restoreProbe(published, s.At))
	}
	return state
}

func restoreProbe(published nodeapi.Probe, at nodeapi.Seconds) *probe {
	p := &probe{
		Evidence:   evidence{Dismissed: (*host.Position)(published.Dismissed)},
		Status:     published.Status,
		Since:      published.Since.Duration(),
		Absent:     published.Status == nodeapi.Absent,
		Features:   published.Features,
		Ack:        &published.Ack,
		failsAt:    published.FailsAt.Duration(),
		recovering: published.RecoversAt != 0,
	}
	if w := published.Work; w != nil {
		p.Work = work{Name: w.Name, Since: w.Since.Duration(), Until: w.Until.Duration()}
	}
	if l := levelOf(published.Status); l != levelUnknown {
		p.Damper = damper{Decided: true, Level: l, Raw: l}
	}
	for _, f := range published.Findings {
		p.EventsSent = append(p.EventsSent, keyOf(f))
		if f.Escalated != "" {
			p.EventsSent = append(p.EventsSent, escalationKey(f))
		}
		if f.Reason == flapping.Name {
			p.Flap = flapScore{Hold: &f, At: published.HeldUntil.Duration()}
			continue
		}
		p.Findings = append(p.Findings, f)
		if f.Clears.IsLatch() {
			put(&p.Evidence.Latches, keyOf(f), &latch{Finding: f, Last: at.Duration(), Expires: f.Until.Duration(), EventSent: true, adopted: true})
		}
	}
	return p
}

// restoreFailure rebuilds a failed probe from nothing but its condition.
func restoreFailure(now Moment, c Condition) *probe {
	return &probe{
		Damper:   damper{Decided: true, Level: levelFail, Raw: levelFail},
		Status:   nodeapi.Fail,
		Since:    now.Uptime,
		Findings: []nodeapi.Finding{{Reason: c.Reason, Severity: string(nodeapi.Fail), Message: nodeapi.Clean(c.Message), Clears: nodeapi.ByRecovery}},
	}
}
