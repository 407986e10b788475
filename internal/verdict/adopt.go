package verdict

import (
	"maps"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes/host"
)

// adopt takes over the verdicts that an earlier agent published on the Node. The Node knows
// more than the state file if there is no file, or if the last changes were never saved.
func (e *Engine) adopt(now Moment) {
	summary, _ := nodeapi.ReadSummary(e.node.Annotations) // an annotation that cannot be read counts as missing
	noStateFile := e.state.NodeUID == ""
	if summary != nil && noStateFile {
		e.parts.adopted = summary.Parts
	}
	switch {
	case summary == nil:
		if noStateFile {
			e.adoptConditionsAndTaints(now)
		}
	case summary.BootID == e.state.BootID:
		if noStateFile || summary.At >= nodeapi.SecondsOf(e.storedUptime) && !summary.Shortened {
			e.merge(now, restore(summary))
		}
	case noStateFile:
		e.merge(now, restore(summary).afterReboot(now, e.state.BootID, e.policy.ruleset()))
		e.makePendingForJoin(now)
	case e.rebooted:
		// The fault that ended the last boot may have reached the Node and not the disk.
		e.merge(now, restore(summary).afterReboot(now, e.state.BootID, e.policy.ruleset()))
	}
}

// adoptConditionsAndTaints is for a Node that has our conditions or taints, but no state
// annotation.
func (e *Engine) adoptConditionsAndTaints(now Moment) {
	for _, p := range e.state.Probes {
		if c := e.node.Conditions[p.policy.Condition.Type]; c.Status == p.policy.Condition.status(nodeapi.Fail) {
			p.merge(now, restoreFailure(now, c))
		}
	}
	for name, g := range e.state.Gates {
		switch {
		case e.node.hasTaint(e.policy.Taints.Failed(name)):
			g.setState(now.Uptime, nodeapi.Closed)
			g.setCauses(e.classifyMembers(g).failing)
			if len(g.Causes) == 0 {
				g.setCauses(g.policy.Probes) // the member that closed it has become unknown, so it could be any of them
			}
		case e.node.hasTaint(e.policy.Taints.Pending(name)):
			g.makePending(now.Uptime, 0)
			e.state.Joining = e.state.Joining || e.isAcceptance(name) // nothing says why it waited, so test it
		}
	}
}

// merge adds a state that was restored from the annotation to the engine's own.
func (e *Engine) merge(now Moment, from State) {
	// Keep the published boot time. A new calculation could round differently, which would cost a write.
	e.state.Booted = from.Booted
	e.state.Recheck = from.Recheck
	e.mergeAcceptance(from.Acceptance)
	e.state.Shutdown = max(e.state.Shutdown, min(from.Shutdown, now.Uptime+shutdownWait))
	for name, published := range from.Probes {
		if p := e.state.Probes[name]; p != nil {
			p.merge(now, published)
		}
	}
	for name, published := range from.Gates {
		if g := e.state.Gates[name]; g != nil {
			g.merge(now, published)
		}
	}
	// The Node may have come after the check that found a part replaced.
	for i := range e.state.Retired {
		e.forget(&e.state.Retired[i])
	}
}

func (g *gate) merge(now Moment, published *gate) {
	if g.State == published.State && g.Tried && g.Since <= published.Since {
		return
	}
	g.State, g.Since, g.PendingBefore = published.State, min(published.Since, now.Uptime), published.PendingBefore
	g.Tried = published.Tried
	g.Causes, g.ForWork, g.Scope = published.Causes, published.ForWork, published.Scope
}

// merge keeps the faults that either side knows, except those that have been cleared or have
// recovered since.
func (p *probe) merge(now Moment, published *probe) {
	p.repeatPublishedClearing(published)
	p.Evidence.merge(now, published.Evidence)
	p.configure(p.policy, p.grader)
	if flap := p.policy.Damping.Flap; published.Flap.Hold != nil && p.Flap.Hold == nil {
		p.Flap = flapScore{Hold: published.Flap.Hold, Score: flap.ReleaseAt, At: min(published.Flap.At, now.Uptime+flap.MaxHold)}
	}
	// Start from the published features, so that those which this process has not read yet are kept.
	measured := p.Features
	p.Features = published.Features
	if p.last != nil {
		p.mergeFeatures(measured)
	}
	p.Ack = published.Ack
	if p.Work.Name == "" && published.Work.Name != "" {
		p.Work = published.Work // so that restarts cannot put its time limit off
	}
	p.EventsSent = published.EventsSent
	p.Status, p.Since = published.Status, min(published.Since, now.Uptime)
	p.mergeLevel(now.Uptime, published)
}

// repeatPublishedClearing clears the evidence that an earlier agent had already cleared. This
// process may have it again because it read the log and the counters again, or because the
// state file was out of date.
func (p *probe) repeatPublishedClearing(published *probe) {
	local := &p.Evidence
	acknowledged := p.Ack != nil && published.Ack != nil && *p.Ack != *published.Ack
	if acknowledged {
		p.forgetHistory()
		maps.DeleteFunc(local.Latches, func(_ string, l *latch) bool { return l.EventSent })
	}
	dismissed := published.Evidence.Dismissed
	if dismissed == nil || local.dismissed(*dismissed) && !acknowledged {
		return
	}
	local.Dismissed = dismissed
	p.Damper = damper{}
	maps.DeleteFunc(local.Latches, func(_ string, l *latch) bool { return l.Log == host.Position{} || local.dismissed(l.Log) })
	// The episodes may include cleared ones. An escalation that was published comes back with its latch.
	local.Episodes = nil
	for _, l := range local.Latches {
		l.Finding.Escalated = ""
	}
	// If no check has run, the counters may still hold errors that were cleared. Count only new ones.
	local.skipHistory = p.last == nil
	if local.skipHistory {
		local.Baselines = nil
	}
}

// merge adds the published latches and past damage to the local ones.
func (e *evidence) merge(now Moment, published evidence) {
	for key, l := range published.Latches {
		local, serial := e.Latches[key], l.Finding.Part.Serial
		switch {
		case serial != "" && (local == nil || local.isAboutOtherThan(serial)) && e.hasHeld(l.Finding):
			// It has followed its part to another name.
		case serial != "" && local != nil && local.isAboutOtherThan(serial):
			l.Finding.Subject = serial // its name now belongs to another part
			e.addLatch(keyOf(l.Finding), l)
		case local != nil:
			// Take the published text, but not its severity, which may be the user's override.
			l.Finding.Severity = local.Finding.Severity
			if local.Finding.Escalated == nodeapi.Repeated {
				l.Finding.Escalated = nodeapi.Repeated
			}
			local.Finding = l.Finding
			local.EventSent = true
			if l.UntilReplaced {
				local.UntilReplaced, local.Expires = true, 0
			}
		default:
			e.addLatch(key, l)
		}
	}
	for key, at := range published.PastDamage {
		if _, known := e.PastDamage[key]; !known { // prefer the local time, which is more exact than the Node's
			put(&e.PastDamage, key, at)
			if serial := published.PastSerials[key]; serial != "" {
				put(&e.PastSerials, key, serial)
			}
		}
		if l := e.Latches[key]; l != nil {
			e.markIfBackAfterReboot(now, l)
		}
	}
}

// mergeLevel takes the published level, unless this process has measured a worse one.
func (p *probe) mergeLevel(now time.Duration, published *probe) {
	d, onNode := &p.Damper, published.Damper
	recovered := onNode.Level < d.Level && (p.last == nil || d.Raw <= onNode.Level)
	if onNode.Decided && (!d.Decided || onNode.Level > d.Level || recovered) {
		if p.last == nil && !d.Decided && d.Raw == levelOK {
			d.Raw = onNode.Raw // so that a failure that continues is not scored as a new one
		}
		d.set(onNode.Level)
		d.restartRecoveryTimers(now)
		p.Absent, p.Findings = published.Absent, published.Findings
	}
	if published.failsAt != 0 && p.last == nil {
		// An agent that keeps restarting must still get to the end of failAfter.
		d.observe(levelFail, min(published.failsAt-p.policy.Damping.FailAfter, now))
	}
}
