package verdict

import (
	"maps"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes/host"
)

// adopt takes over what an earlier agent published, where the Node may know more
// than the state file: there was none, or its last changes were never saved.
func (e *Engine) adopt(now Moment) {
	summary, _ := nodeapi.ReadSummary(e.node.Annotations) // one that cannot be read is as good as none
	stateless := e.state.NodeUID == ""
	switch {
	case summary == nil:
		if stateless {
			e.adoptEntries(now)
		}
	case summary.BootID == e.state.BootID:
		if stateless || summary.At >= nodeapi.SecondsOf(e.resumed) {
			e.merge(now, restore(summary))
		}
	case stateless:
		e.merge(now, restore(summary).reboot(now, e.state.BootID))
		e.join(now)
	case e.rebooted:
		// The fault that ended the last boot may have reached the Node and not the disk.
		e.merge(now, restore(summary).reboot(now, e.state.BootID))
	}
}

// adoptEntries is for a Node with our conditions or taints but no annotation.
func (e *Engine) adoptEntries(now Moment) {
	for _, p := range e.state.Probes {
		if c := e.node.Conditions[p.policy.Condition.Type]; c.Status == p.policy.Condition.status(nodeapi.Fail) {
			p.merge(now, restoreFailure(now, c))
		}
	}
	for name, g := range e.state.Gates {
		switch {
		case e.node.hasTaint(e.policy.Taints.Failed(name)):
			g.move(now.Uptime, nodeapi.Closed)
			if g.blame(e.survey(g).failing); len(g.Causes) == 0 {
				g.blame(g.policy.Probes) // whichever closed it has since become unknown
			}
		case e.node.hasTaint(e.policy.Taints.Pending(name)):
			g.arm(now.Uptime, 0)
		}
	}
}

// merge lays a restored state over ours.
func (e *Engine) merge(now Moment, from State) {
	// Working the boot time out again could round it another way, and cost a write.
	e.state.Booted, e.state.Recheck = from.Booted, from.Recheck
	e.state.Shutdown = max(e.state.Shutdown, min(from.Shutdown, now.Uptime+shutdownWait))
	for name, theirs := range from.Probes {
		if p := e.state.Probes[name]; p != nil {
			p.merge(now, theirs)
		}
	}
	for name, theirs := range from.Gates {
		if g := e.state.Gates[name]; g != nil && (g.State != theirs.State || !g.Tried || g.Since > theirs.Since) {
			g.State, g.Since, g.Tried, g.Causes = theirs.State, min(theirs.Since, now.Uptime), theirs.Tried, theirs.Causes
		}
	}
}

// merge keeps every sign of trouble from both sides, but for what has since been cleared or has recovered.
func (p *probe) merge(now Moment, theirs *probe) {
	p.catchUp(theirs)
	p.Evidence.merge(now, theirs.Evidence)
	p.configure(p.policy, p.grader)
	if flap := p.policy.Damping.Flap; theirs.Flap.Hold != nil && p.Flap.Hold == nil {
		p.Flap = flapScore{Hold: theirs.Flap.Hold, Score: flap.ReleaseAt, At: min(theirs.Flap.At, now.Uptime+flap.MaxHold)}
	}
	measured := p.Features
	if p.Features = theirs.Features; p.last != nil {
		p.declare(measured) // what this process has not read yet stands as published
	}
	p.Ack, p.EventsSent = theirs.Ack, theirs.EventsSent
	p.Status, p.Since = theirs.Status, min(theirs.Since, now.Uptime)
	p.mergeLevel(now.Uptime, theirs)
}

// catchUp clears what an earlier agent cleared. It is back because the log and
// the counters have been read again, or because the state file was behind.
func (p *probe) catchUp(theirs *probe) {
	ours := &p.Evidence
	acknowledged := p.Ack != nil && theirs.Ack != nil && *p.Ack != *theirs.Ack
	if acknowledged {
		p.forgetPast()
		maps.DeleteFunc(ours.Latches, func(_ string, l *latch) bool { return l.EventSent })
	}
	dismissed := theirs.Evidence.Dismissed
	if dismissed == nil || ours.dismissed(*dismissed) && !acknowledged {
		return
	}
	ours.Dismissed, p.Damper = dismissed, damper{}
	maps.DeleteFunc(ours.Latches, func(_ string, l *latch) bool { return l.Log == host.Position{} || ours.dismissed(l.Log) })
	// The episodes may include cleared ones. An escalation that was published comes back with its latch.
	ours.Episodes = nil
	for _, l := range ours.Latches {
		l.Finding.Escalated = ""
	}
	if ours.skipHistory = p.last == nil; ours.skipHistory {
		ours.Baselines = nil
	}
}

// merge adds their latches and offences to ours.
func (e *evidence) merge(now Moment, theirs evidence) {
	for key, l := range theirs.Latches {
		if ours := e.Latches[key]; ours != nil {
			// The published text stands, but its severity may be one that the user set.
			l.Finding.Severity = ours.Finding.Severity
			if ours.Finding.Escalated == nodeapi.Repeated {
				l.Finding.Escalated = nodeapi.Repeated
			}
			ours.Finding, ours.EventSent = l.Finding, true
		} else {
			e.keep(key, l)
		}
	}
	for key, at := range theirs.PastDamage {
		if _, known := e.PastDamage[key]; !known { // the Node does not say exactly when
			put(&e.PastDamage, key, at)
		}
		if l := e.Latches[key]; l != nil {
			e.markRepeat(now, l)
		}
	}
}

// mergeLevel takes their verdict, unless this process has measured worse.
func (p *probe) mergeLevel(now time.Duration, theirs *probe) {
	d, published := &p.Damper, theirs.Damper
	recovered := published.Level < d.Level && (p.last == nil || d.Raw <= published.Level)
	if published.Decided && (!d.Decided || published.Level > d.Level || recovered) {
		if p.last == nil && !d.Decided && d.Raw == levelOK {
			d.Raw = published.Raw // so that a failure that goes on is not a new onset
		}
		d.set(published.Level)
		d.interrupt(now)
		p.Absent, p.Findings = theirs.Absent, theirs.Findings
	}
	if theirs.failsAt != 0 && p.last == nil {
		// An agent that keeps restarting must still get to the end of failAfter.
		d.observe(levelFail, min(theirs.failsAt-p.policy.Damping.FailAfter, now))
	}
}
