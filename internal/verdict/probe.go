package verdict

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

// maxCheckFindings is how many of a check's findings are kept, and so stored: the most serious.
const maxCheckFindings = 512

// probe is all that is known of one probe. Its exported fields are stored.
type probe struct {
	Evidence  evidence          `json:"evidence"`
	Damper    damper            `json:"damper"`
	Flap      flapScore         `json:"flap,omitzero"`
	Inventory probes.Inventory  `json:"inventory,omitempty"`
	Memories  probes.Memories   `json:"memory,omitempty"`
	Features  map[string]string `json:"features,omitempty"`
	Parts     []listedPart      `json:"parts,omitempty"`
	// Ack is the last value seen of its annotation; nil before any Node was.
	Ack     *string          `json:"ack,omitempty"`
	Silence *nodeapi.Silence `json:"silence,omitempty"`
	Work    work             `json:"work,omitzero"`
	// SkipRecoveryDelay lets the next check improve the verdict without waiting.
	SkipRecoveryDelay bool `json:"forgiven,omitempty"`
	// Absent and Findings go with the damper's level.
	Absent   bool              `json:"absent,omitempty"`
	Findings []nodeapi.Finding `json:"findings,omitempty"`
	// Status and Since are the verdict as published: empty before any.
	Status nodeapi.Status `json:"status,omitempty"`
	Since  time.Duration  `json:"since,omitempty"`
	// EventsSent holds the keys of the published findings that need no further Event.
	EventsSent []string `json:"told,omitempty"`

	policy ProbePolicy
	grader grader
	// twins holds, by the name of a reason, another probe's reason for the same fault.
	twins map[string]twin
	// last is the latest check by this process, if any.
	last *check
	// failedWork holds a finding for each of the Node's signs of work that has failed.
	failedWork []checkFinding
	// logReread is set by this process's first check, which runs after the log has been read
	// again.
	logReread bool
	// notBefore is the time of the last acknowledgement, recheck or end of a silence. Checks
	// that began earlier are discarded.
	notBefore time.Duration
	// failsAt is the running timer of a probe restored from the annotation.
	failsAt time.Duration
	// recovering is set for such a probe if the cause of its failure had gone.
	recovering bool
	// lastFindingsByLevel keeps the latest findings at each level, in case the damper
	// publishes that level later.
	lastFindingsByLevel [levelFail + 1][]nodeapi.Finding
}

// check is the part of a Report that is still needed after its events have been latched.
type check struct {
	started, ended time.Duration
	absent         bool
	findings       []checkFinding
}

// A checkFinding keeps its reason, so that it can be graded again as time passes or the ruleset changes.
type checkFinding struct {
	nodeapi.Finding
	reason *probes.Reason
}

// configure applies a policy, and joins stored latches to the reasons that it declares. A latch
// whose reason is not declared keeps the severity that it has.
func (p *probe) configure(policy ProbePolicy, g grader) {
	p.policy, p.grader = policy, g
	p.dropHeldUnderFirstRuleset()
	for _, l := range p.Evidence.Latches {
		l.reason = cmp.Or(p.declared(l.Finding.Reason), l.reason)
		l.rank = rankOf(p.regrade(l.Finding))
		if l.reason != nil {
			l.rank = rankOf(p.regrade(g.grade(l.Finding, l.reason, l.Finding.Escalated)))
		}
	}
}

// declared returns the probe's reason of that name, or nil.
func (p *probe) declared(name string) *probes.Reason {
	if i := slices.IndexFunc(p.policy.Reasons, func(r *probes.Reason) bool { return r.Name == name }); i >= 0 {
		return p.policy.Reasons[i]
	}
	return nil
}

// record takes a check's result, and reports whether stored facts changed.
func (p *probe) record(now Moment, r Report) (changed bool) {
	memories, err := applyMemoryChanges(p.Memories, r.Result.Memories)
	changed = !maps.EqualFunc(memories, p.Memories, sameValue)
	p.Memories = memories

	for _, repair := range r.Result.Repairs {
		repaired := latchKey(probes.Finding{Reason: repair.Reason, Subject: repair.Subject})
		p.Evidence.dismissLatches(func(key string, l *latch) bool {
			return key == repaired && l.Last < r.Started && l.Finding.Clears != nodeapi.ByAck
		})
	}
	var states []probes.Finding
	for _, f := range r.Result.Findings {
		if f.Reason.Clears == probes.ByRecovery {
			p.recordEpisode(f, occurrence{at: now.Uptime, byCheck: true})
			states = append(states, f)
		} else {
			p.recordEvents(now, f, p.foundByCheck(now, f))
		}
	}
	moved, countersErr := p.recordCounters(now, r.Result.Counters)
	changed = changed || moved
	err = cmp.Or(r.Err, err, countersErr)

	c := &check{started: r.Started, ended: now.Uptime, absent: r.Result.Absent && err == nil}
	if err != nil {
		c.findings = append(c.findings, p.checkFailedFinding(err))
	}
	for _, f := range highestRanked(states, maxCheckFindings, func(f probes.Finding) rank { return p.rankNow(f, now) }) {
		c.findings = append(c.findings, checkFinding{toPublished(f), f.Reason})
	}
	changed = p.Evidence.finishCheck(err == nil) || changed
	for kind, parts := range r.Result.Inventory {
		if !slices.Equal(p.Inventory[kind], parts) {
			put((*map[string][]string)(&p.Inventory), kind, parts)
			changed = true
		}
	}
	p.mergeFeatures(r.Result.Features)
	p.last = c
	p.logReread = true
	p.Evidence.ackedBeforeReread = nil
	return changed
}

// checkFailedFinding turns a check's error into a finding. While checks keep failing it keeps
// the first text, because errors often quote ports and process ids that change, and each
// change would be a write.
func (p *probe) checkFailedFinding(err error) checkFinding {
	if p.last != nil && len(p.last.findings) > 0 && p.last.findings[0].reason == checkFailed {
		return p.last.findings[0]
	}
	return checkFinding{toPublished(checkFailed.On("", "%v", err)), checkFailed}
}

// mergeFeatures applies the features that a check declared. The map is replaced and never
// changed, because summaries share it.
func (p *probe) mergeFeatures(features probes.Features) {
	next := maps.Clone(p.Features)
	for key := range features {
		if family, ok := strings.CutSuffix(key, "*"); ok {
			maps.DeleteFunc(next, func(key, _ string) bool { return strings.HasPrefix(key, family) })
		}
	}
	for key, value := range features {
		if value == "" {
			delete(next, key)
		} else {
			put(&next, nodeapi.Clean(key), nodeapi.Clean(value))
		}
	}
	if !maps.Equal(next, p.Features) {
		p.Features = next
	}
}

// acknowledge clears the flap hold and the latches, except those for which keep is true. It
// also forgets the inventory, so that the parts which the next check finds are accepted.
func (p *probe) acknowledge(now time.Duration, keep func(*latch) bool) {
	p.Evidence.dismissLatches(func(key string, l *latch) bool {
		if l.adopted && !p.logReread {
			put(&p.Evidence.ackedBeforeReread, key, l.Last+time.Second)
		}
		return !keep(l)
	})
	p.forgetHistory()
	p.SkipRecoveryDelay = true
	p.discardChecks(now)
}

// forgetHistory drops everything that an acknowledgement drops, except the latches.
func (p *probe) forgetHistory() {
	p.Evidence.Tallies, p.Evidence.Episodes, p.Evidence.PastDamage, p.Evidence.PastSerials = nil, nil, nil, nil
	p.Flap = flapScore{}
	p.Inventory = nil
	p.acceptParts()
	p.forgetTwinsCounts()
	p.Memories = withoutLifetime(p.Memories, probes.UntilAcknowledged)
}

// discardChecks discards the latest check, and any that is under way.
func (p *probe) discardChecks(now time.Duration) {
	p.last = nil
	p.notBefore = now
}
