package verdict

import (
	"slices"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

// Planned work, such as a driver upgrade, shows in the Node's labels.
//
//	           a sign appears               Until passes
//	no work ──────────────────▶ under way ───────────────▶ overdue
//	   ▲                            │                         │
//	   └────── the sign goes ───────┴─────────────────────────┘
//
// While it is under way the probe is not checked, and its log lines do not count.

const (
	// workRuleset is the ruleset from which planned work makes an open gate pending.
	workRuleset probes.Ruleset = 2
	// workGap is how soon work must start again to count as the same. A tool that keeps trying
	// then cannot put the time limit off for ever. It is twice a container's longest back-off.
	workGap = 10 * time.Minute
)

var (
	plannedWork = &probes.Reason{
		Name:     nodeapi.PlannedWork,
		Severity: probes.Info,
		Action:   probes.ActionNone,
		Meaning:  "Another tool is at work on what the probe judges, so the probe is paused and unknown.",
		Remedy:   "Wait. The probe is checked again when the work ends, or after plannedWork.timeout.",
	}
	workOverdue = &probes.Reason{
		Name:     "PlannedWorkOverdue",
		Severity: probes.Warn,
		Ruleset:  workRuleset,
		Action:   probes.ActionInspect,
		Meaning:  "The Node still shows planned work after plannedWork.timeout, so the probe no longer waits for it.",
		Remedy:   "Find out why the work is stuck. For the GPU Operator, read the log of the node's driver pod or MIG manager.",
	}
)

// work is a probe's latest planned work.
type work struct {
	// Name is empty while the Node shows none.
	Name  string        `json:"name,omitempty"`
	Since time.Duration `json:"since,omitempty"`
	// Until is the time limit. It is zero once the next work would have a new one.
	Until time.Duration `json:"until,omitempty"`
	// Ended is when the probe stopped waiting; zero while it waits.
	Ended   time.Duration `json:"ended,omitempty"`
	Overdue bool          `json:"overdue,omitempty"`
}

func (w work) underWay() bool { return w.Name != "" && !w.Overdue }

// loggedDuringWork reports whether planned work was under way when a line was logged. The log's
// clock can drift, so its time decides only for a line that may be old.
func (p *probe) loggedDuringWork(at time.Duration) bool {
	w := p.Work
	return w.underWay() && p.logReread || at >= w.Since && (w.underWay() && at < w.Until || at < w.Ended)
}

// afterReboot keeps the time that is left. A change of MIG may include a reboot.
func (w work) afterReboot(lastStep, now time.Duration) work {
	if w.Name == "" {
		return work{}
	}
	return work{Name: w.Name, Until: now + max(0, w.Until-lastStep), Overdue: w.Overdue || w.Until <= lastStep}
}

func (w work) published() *nodeapi.Work {
	if w.Name == "" {
		return nil
	}
	return &nodeapi.Work{Name: w.Name, Since: nodeapi.SecondsOf(w.Since), Until: nodeapi.SecondsOf(w.Until)}
}

// next returns the work as it is now, given what the Node shows.
func (w work) next(now time.Duration, shown string, timeout time.Duration) work {
	if shown != "" && w.Name == "" {
		if w.Until == 0 || now-w.Ended > workGap {
			w.Until = now + min(timeout, maxQuiet)
		}
		w.Since, w.Ended = now, 0
	}
	if w.Ended == 0 && !w.Overdue && w.Name+shown != "" && (shown == "" || now >= w.Until) {
		w.Ended = max(w.Since, min(now, w.Until))
	}
	w.Name, w.Overdue = shown, shown != "" && now >= w.Until
	return w
}

// updateWork follows a probe's signs of work. Until the Node has been seen, the stored work stands.
// firstSight says that this process has just seen the Node for the first time.
func (e *Engine) updateWork(now Moment, p *probe, firstSight bool) {
	before, shown := p.Work, p.Work.Name
	if e.node.UID != "" {
		shown, p.failedWork = readWorkSigns(p.policy.WorkSigns, e.node.Labels)
	}
	// Under the first ruleset, work must not keep a gate pending for longer than its checks would.
	if e.policy.WorkTimeout == 0 || e.policy.ruleset() < workRuleset && e.pendingGateWaitsFor(p.policy.Name) {
		shown = ""
	}
	p.Work = before.next(now.Uptime, shown, e.policy.WorkTimeout)
	if firstSight && before.Name == "" && shown != "" {
		p.Work.Since = min(now.Uptime, e.storedUptime) // it began at some time while no agent ran
	}
	switch status := p.status(); {
	case p.Work.underWay() != before.underWay():
		p.discardChecks(now.Uptime)
		p.Evidence.interruptEpisodes()
		if !p.Work.underWay() && p.Damper.Level != levelFail {
			p.Damper, p.Findings = damper{}, nil
		}
	case shown == "" && p.last != nil && (status == nodeapi.OK || status == nodeapi.Warn):
		p.Work.Until = 0 // the work has succeeded
	}
	e.unsaved = e.unsaved || p.Work != before
}

// readWorkSigns names the work that is under way, and gives a finding for any that has failed.
func readWorkSigns(signs []probes.WorkSign, labels map[string]string) (underWay string, failed []checkFinding) {
	for _, sign := range signs {
		switch {
		case !sign.Shown(labels):
		case sign.Failed != nil:
			f := sign.Failed.On("", "%s has failed: the Node has the label %s=%s", sign.Work, sign.Label, labels[sign.Label])
			failed = append(failed, checkFinding{toPublished(f), sign.Failed})
		case underWay == "":
			underWay = nodeapi.Clean(sign.Work)
		}
	}
	return underWay, failed
}

// workFindings are those of work that has failed or is overdue.
func (p *probe) workFindings() (findings []nodeapi.Finding) {
	if p.last != nil && p.last.absent {
		return nil
	}
	for _, f := range p.failedWork {
		findings = append(findings, p.grader.grade(f.Finding, f.reason, ""))
	}
	if p.Work.Overdue {
		findings = append(findings, p.grader.grade(toPublished(workOverdue.On("", "%s has not ended in time", p.Work.Name)), workOverdue, ""))
	}
	return findings
}

// waitForWork gives the verdict of a probe that is paused. It is unknown, unless it has damage
// from before the work, or the work has failed.
func (p *probe) waitForWork(now time.Duration) {
	if p.status() == nodeapi.Absent {
		return
	}
	verdict := levelFail
	p.Findings = slices.DeleteFunc(p.currentFindings(now), func(f nodeapi.Finding) bool { return findingLevel(f) < levelFail })
	if len(p.Findings) == 0 {
		verdict, p.Findings = levelUnknown, []nodeapi.Finding{toPublished(plannedWork.On("", "%s is under way", p.Work.Name))}
	}
	p.Damper.observe(verdict, now)
	p.Damper.set(verdict)
}

// workWentWrong reports whether a probe that fails has already been waited for in vain.
func (p *probe) workWentWrong() bool {
	return p.Work.Overdue && p.Damper.lasted(levelFail, p.lastMeasured()) >= p.policy.Damping.FailAfter ||
		slices.ContainsFunc(p.workFindings(), func(f nodeapi.Finding) bool { return findingLevel(p.regrade(f)) == levelFail })
}

// lastMeasured is when the latest check ended; zero if there is none.
func (p *probe) lastMeasured() time.Duration {
	if p.last == nil {
		return 0
	}
	return p.last.ended
}

// makePendingForWork makes a gate that lets pods onto the node pending, while one of its probes is paused for work.
func (e *Engine) makePendingForWork(now time.Duration, g *gate) {
	takesPods := g.State == nodeapi.Open || g.sparesNode()
	if takesPods && !g.policy.StartupOnly && e.policy.ruleset() >= workRuleset && e.anyAtWork(g) && e.classifyMembers(g).waitOnlyForWork() {
		g.PendingBefore = 0
		g.makePending(now, now)
	}
}

func (e *Engine) anyAtWork(g *gate) bool {
	return slices.ContainsFunc(g.policy.Probes, func(name string) bool { return e.state.Probes[name].Work.underWay() })
}
