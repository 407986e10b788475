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

// probe is all that is known of one probe. Its exported fields are stored.
type probe struct {
	Evidence  evidence          `json:"evidence"`
	Damper    damper            `json:"damper"`
	Flap      flapScore         `json:"flap,omitzero"`
	Inventory probes.Inventory  `json:"inventory,omitempty"`
	Memories  probes.Memories   `json:"memory,omitempty"`
	Features  map[string]string `json:"features,omitempty"`
	// Ack is the last value seen of its annotation; nil before any Node was.
	Ack     *string          `json:"ack,omitempty"`
	Silence *nodeapi.Silence `json:"silence,omitempty"`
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
	// last is the latest check by this process, if any.
	last *check
	// caughtUp is set by this process's first check, which comes after the log has been read again.
	caughtUp bool
	// notBefore discards checks that began before an acknowledgement, a recheck or the end of a silence.
	notBefore time.Duration
	// failsAt is the running timer of a probe restored from the annotation.
	failsAt time.Duration
	// lastAt keeps the latest findings of each level, for when it is published.
	lastAt [levelFail + 1][]nodeapi.Finding
}

// check is what matters of a Report once its events have been latched.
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

// configure applies a policy, and joins stored latches to the reasons that it declares.
func (p *probe) configure(policy ProbePolicy, g grader) {
	p.policy, p.grader = policy, g
	for _, l := range p.Evidence.Latches {
		p.findReason(l)
	}
}

// findReason gives a latch its declared reason. One that is not declared keeps the severity that it has.
func (p *probe) findReason(l *latch) {
	if i := slices.IndexFunc(p.policy.Reasons, func(r *probes.Reason) bool { return r.Name == l.Finding.Reason }); i >= 0 {
		l.reason = p.policy.Reasons[i]
	}
}

// record takes a check's result, and reports whether stored facts changed.
func (p *probe) record(now Moment, r Report) (changed bool) {
	if r.Started < p.notBefore {
		return false
	}
	memories, err := remember(p.Memories, r.Result.Memories)
	changed = !maps.EqualFunc(memories, p.Memories, sameValue)
	p.Memories, err = memories, cmp.Or(r.Err, err)

	c := &check{started: r.Started, ended: now.Uptime, absent: r.Result.Absent && err == nil}
	if err != nil {
		c.findings = append(c.findings, p.failure(err))
	}
	for _, repair := range r.Result.Repairs {
		mended := latchKey(probes.Finding{Reason: repair.Reason, Subject: repair.Subject})
		p.Evidence.dismiss(func(key string, l *latch) bool {
			return key == mended && l.Last < r.Started && l.Finding.Clears != nodeapi.ByAck
		})
	}
	for _, f := range r.Result.Findings {
		if f.Reason.Clears == probes.ByRecovery {
			p.Evidence.recordEpisode(f, occurrence{at: now.Uptime, byCheck: true})
			c.findings = append(c.findings, checkFinding{describe(f), f.Reason})
		} else {
			p.recordEvents(now, f, p.sinceLastCheck(now, "check", 1))
		}
	}
	for _, counter := range r.Result.Counters {
		changed = p.recordCounter(now, counter) || changed
	}
	changed = p.Evidence.finishCheck(err == nil) || changed
	for kind, parts := range r.Result.Inventory {
		if !slices.Equal(p.Inventory[kind], parts) {
			put((*map[string][]string)(&p.Inventory), kind, parts)
			changed = true
		}
	}
	p.declare(r.Result.Features)
	p.last, p.caughtUp, p.Evidence.ackedBeforeReread = c, true, nil
	return changed
}

// failure describes an error. While a probe stays unknown the first text
// stands, since errors tend to quote ports and process ids that keep changing.
func (p *probe) failure(err error) checkFinding {
	if p.last != nil && len(p.last.findings) > 0 && p.last.findings[0].reason == checkFailed {
		return p.last.findings[0]
	}
	return checkFinding{describe(checkFailed.On("", "%v", err)), checkFailed}
}

// declare merges features. The map is replaced, never changed, as summaries share it.
func (p *probe) declare(features probes.Features) {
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

// acknowledge clears what is latched or held, except the latches that spare
// names, and accepts the inventory that the next check finds.
func (p *probe) acknowledge(now time.Duration, spare func(*latch) bool) {
	p.Evidence.dismiss(func(key string, l *latch) bool {
		if l.adopted && !p.caughtUp {
			put(&p.Evidence.ackedBeforeReread, key, l.Last+time.Second)
		}
		return !spare(l)
	})
	p.forgetPast()
	p.SkipRecoveryDelay = true
	p.startOver(now)
}

// forgetPast drops all that an acknowledgement does, but for the latches.
func (p *probe) forgetPast() {
	p.Evidence.Tallies, p.Evidence.Episodes, p.Evidence.PastDamage = nil, nil, nil
	p.Flap, p.Inventory = flapScore{}, nil
	p.Memories = forget(p.Memories, probes.UntilAcknowledged)
}

// startOver discards the latest check, and any that is under way.
func (p *probe) startOver(now time.Duration) { p.last, p.notBefore = nil, now }
