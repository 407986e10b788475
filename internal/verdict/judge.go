package verdict

import (
	"slices"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
)

// judge brings the verdict up to date. comingUp says that a gate is waiting for it.
func (p *probe) judge(now time.Duration, comingUp bool) {
	p.Evidence.expire(now)
	p.gradeLatches(now)
	p.Flap.release(now, p.policy.Damping.Flap)
	if p.Silence != nil {
		p.Evidence.interruptEpisodes()
		return
	}
	findings := p.standing(now)
	raw, certain := worst(findings)
	d := &p.Damper
	if p.last == nil {
		// Until a check has run, only certain evidence can speak, and only against.
		if certain == levelFail && d.Level < levelFail {
			d.observe(levelFail, now)
			d.set(levelFail)
			p.Absent, p.Findings = false, findings
		}
		return
	}

	onset := raw == levelFail && d.Raw != levelFail && !comingUp
	d.observe(raw, now)
	p.score(now, onset, findings)
	switch {
	case comingUp, p.SkipRecoveryDelay && raw < d.Level:
		d.set(raw)
	case certain > d.Level && (d.Decided || certain == raw):
		d.set(certain)
	}
	p.SkipRecoveryDelay = false
	d.settle(p.last.ended, p.policy.Damping)
	p.account(findings)
}

// score counts a failure toward flapping: once at its onset, and once more if it lasts.
func (p *probe) score(now time.Duration, onset bool, findings []nodeapi.Finding) {
	if p.Damper.Raw != levelFail {
		p.Flap.Young = false
		return
	}
	damping := p.policy.Damping
	if onset {
		p.Flap.Young = true
		p.Flap.rise(now, damping.Flap, findings[0])
	}
	if p.Flap.Young && p.Damper.lasted(levelFail, p.last.ended) >= damping.FailAfter {
		p.Flap.Young = false
		p.Flap.rise(now, damping.Flap, findings[0])
	}
}

// account picks the findings that explain the damped level. While a timer runs
// those are not the ones just measured.
func (p *probe) account(measured []nodeapi.Finding) {
	d := p.Damper
	p.lastAt[d.Raw] = measured
	if !d.Decided || d.Level == d.Raw {
		p.Absent, p.Findings = p.last.absent && len(p.Evidence.Latches) == 0, measured
		return
	}
	if explained, _ := worst(p.Findings); explained == d.Level {
		return
	}
	// The verdict has stopped at a level on the way to the one now measured.
	p.Absent, p.Findings = false, p.lastAt[d.Level]
	if p.Findings == nil && d.Level > levelOK {
		p.Findings = measured
	}
}

// standing returns the findings as they are now, before any damping.
func (p *probe) standing(now time.Duration) []nodeapi.Finding {
	var findings []nodeapi.Finding
	for _, l := range p.Evidence.Latches {
		findings = append(findings, l.finding())
	}
	if p.last != nil {
		for _, f := range p.last.findings {
			findings = append(findings, p.grader.grade(f.Finding, f.reason, p.Evidence.escalation(f.Finding, f.reason, now)))
		}
	}
	for i, f := range findings {
		if severity, ok := p.policy.Severities[f.Reason]; ok {
			findings[i].Severity, findings[i].NewerRuleset = string(severity), nodeapi.RulesetSeverity{}
		}
	}
	return rank(findings)
}

// urgent reports whether a timer is running, or a relapse is likely. Outages
// that fell between checks would make a steady flap score now high, now low,
// and be held and released over and over.
func (p *probe) urgent(now time.Duration) bool {
	const wary = 0.5 // one blip, for one half-life
	return p.Damper.running() || p.Damper.Raw != levelFail && p.Flap.value(now, p.policy.Damping.Flap) > wary
}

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

// published returns the findings that go with the status.
func (p *probe) published() []nodeapi.Finding {
	findings := p.Findings
	if hold := p.Flap.Hold; hold != nil {
		// Whatever comes and goes is left out, so that a held probe is a quiet one.
		findings = slices.DeleteFunc(slices.Clone(findings), func(f nodeapi.Finding) bool { return f.Clears == nodeapi.ByRecovery })
		findings = rank(append(findings, *hold))
	}
	return findings[:min(len(findings), nodeapi.MaxFindings)]
}
