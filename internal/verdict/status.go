package verdict

import (
	"math"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
)

// updateVerdict brings the probe's verdict up to date. gateIsWaiting says that a pending gate
// waits for it. There is then no damping, and no flap score.
func (p *probe) updateVerdict(now time.Duration, gateIsWaiting bool) {
	p.Evidence.expire(now)
	p.gradeLatches(now)
	p.Flap.release(now, p.policy.Damping.Flap)
	if p.Silence != nil {
		p.Evidence.interruptEpisodes()
		return
	}
	if p.Work.underWay() {
		p.waitForWork(now)
		return
	}
	findings := p.currentFindings(now)
	raw, certain := worstLevels(findings)
	d := &p.Damper
	if p.last == nil {
		// Until a check has run, only a certain failure can change the verdict.
		if certain == levelFail && d.Level < levelFail {
			d.observe(levelFail, now)
			d.set(levelFail)
			p.Absent, p.Findings = false, findings
		}
		return
	}

	justFailed := raw == levelFail && d.Raw != levelFail && !gateIsWaiting
	d.observe(raw, now)
	p.updateFlapScore(now, justFailed, findings)
	switch {
	case gateIsWaiting, p.SkipRecoveryDelay && raw < d.Level:
		d.set(raw)
	case certain > d.Level && (d.Decided || certain == raw):
		d.set(certain)
	}
	p.SkipRecoveryDelay = false
	d.settle(p.last.ended, p.policy.Damping)
	p.choosePublishedFindings(findings)
}

// updateFlapScore counts a failure toward flapping: once when it starts, and once more if it
// lasts.
func (p *probe) updateFlapScore(now time.Duration, justFailed bool, findings []nodeapi.Finding) {
	if p.Damper.Raw != levelFail {
		p.Flap.SecondPointDue = false
		return
	}
	damping := p.policy.Damping
	if justFailed {
		p.Flap.SecondPointDue = true
		p.Flap.addFailure(now, damping.Flap, findings[0])
	}
	if p.Flap.SecondPointDue && p.Damper.lasted(levelFail, p.last.ended) >= damping.FailAfter {
		p.Flap.SecondPointDue = false
		p.Flap.addFailure(now, damping.Flap, findings[0])
	}
}

// choosePublishedFindings picks the findings that explain the damper's level. While a timer
// runs, those are not the ones that were just measured.
func (p *probe) choosePublishedFindings(measured []nodeapi.Finding) {
	d := p.Damper
	p.lastFindingsByLevel[d.Raw] = measured
	if !d.Decided || d.Level == d.Raw {
		p.Absent, p.Findings = p.last.absent && len(p.Evidence.Latches) == 0, measured
		return
	}
	if explained, _ := worstLevels(p.Findings); explained == d.Level {
		return
	}
	// The verdict has stopped at a level on the way to the one now measured.
	p.Absent, p.Findings = false, p.lastFindingsByLevel[d.Level]
	if p.Findings == nil && d.Level > levelOK {
		p.Findings = measured
	}
}

// currentFindings returns the findings as they are now, before any damping.
func (p *probe) currentFindings(now time.Duration) []nodeapi.Finding {
	var findings []nodeapi.Finding
	for _, l := range p.Evidence.Latches {
		findings = append(findings, l.finding())
	}
	if p.last != nil {
		findings = slices.Grow(findings, len(p.last.findings))
		for _, f := range p.last.findings {
			findings = append(findings, p.grader.grade(f.Finding, f.reason, p.Evidence.escalation(f.Finding, f.reason, now)))
		}
	}
	findings = append(findings, p.workFindings()...)
	for i, f := range findings {
		findings[i] = p.regrade(f)
	}
	return sortAndDeduplicate(findings)
}

// urgent reports whether the probe should be checked more often: a timer is running, or it
// failed recently and may fail again. If short failures fell between checks, the score of a
// probe that flaps steadily would go up and down, and the probe would be held and released
// again and again.
func (p *probe) urgent(now time.Duration) bool {
	const relapseScore = 0.5 // one short failure stays above this for one half-life
	return p.Damper.timerRunning() || p.Damper.Raw != levelFail && p.Flap.value(now, p.policy.Damping.Flap) > relapseScore
}

// paused reports whether the probe is not to be checked.
func (p *probe) paused() bool { return p.Silence != nil || p.Work.underWay() }

// status is the verdict to publish; empty if there is nothing to say yet.
func (p *probe) status() nodeapi.Status {
	switch {
	case p.Silence != nil && p.Status != nodeapi.Absent:
		return nodeapi.Unknown
	case p.Flap.Hold != nil:
		return nodeapi.Fail
	case !p.Damper.Decided && p.last == nil:
		return ""
	case !p.Damper.Decided:
		return nodeapi.Unknown
	case p.Absent && p.Damper.Level == levelOK:
		return nodeapi.Absent
	}
	return statuses[p.Damper.Level]
}

// measuredOnlyInPart reports whether a warning stands beside a check that failed. The warning
// says nothing of what could not be read, so a gate must not take the probe as passing.
func (p *probe) measuredOnlyInPart() bool {
	return p.Damper.Level == levelWarn && slices.ContainsFunc(p.Findings, func(f nodeapi.Finding) bool { return f.Reason == checkFailed.Name })
}

// published returns the findings that go with the status.
func (p *probe) published() []nodeapi.Finding {
	findings := p.Findings
	if hold := p.Flap.Hold; hold != nil {
		// Leave out the findings that come and go, so that a held probe causes no writes.
		findings = slices.DeleteFunc(slices.Clone(findings), func(f nodeapi.Finding) bool { return f.Clears == nodeapi.ByRecovery })
		findings = sortAndDeduplicate(append(findings, *hold))
	}
	return highestRanked(findings, nodeapi.MaxFindings, func(f nodeapi.Finding) rank {
		if f.Reason == flapping.Name {
			return math.MaxInt // an agent with no state file learns of the hold from it
		}
		return rankOf(f)
	})
}
