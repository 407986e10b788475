package verdict

import (
	"cmp"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

const (
	// defaultGap ends an episode whose Escalation sets no Gap.
	defaultGap = time.Minute
	// maxEpisodeKeys bounds how many findings of one probe can be on their way to an escalation.
	maxEpisodeKeys = 256
)

// episodes is the recent past of one finding whose reason has an Escalation.
//
//	occurrences   |||        ||||||||||||        |
//	episodes      [-]        [----------]        [-
//	                 <-gap->
//
// Times are uptimes. Those carried over from an earlier boot may be negative.
type episodes struct {
	// Starts are when the latest episodes began, oldest first: as many as the Escalation counts.
	Starts []time.Duration `json:"starts"`
	// Last is the latest occurrence.
	Last time.Duration `json:"last"`
	// Resumed is the first occurrence after a part of the latest episode that was
	// not measured; zero if there is no such part. Lasting counts from here.
	Resumed time.Duration `json:"resumed,omitempty"`
	// Reported is set while checks keep reporting the finding. The episode then
	// goes on, however far apart the checks are.
	Reported bool `json:"reported,omitempty"`
	// Ended is set once a reboot has ended the latest episode.
	Ended bool `json:"ended,omitempty"`
	// Expires is when none of this can count any more.
	Expires     time.Duration `json:"expires"`
	AcrossBoots bool          `json:"acrossBoots,omitempty"`

	// inThisCheck is set between recordEpisode and finishCheck.
	inThisCheck bool
	// interrupted is set while Reported may be out of date: since the last check that
	// reported the finding, a check has failed, the probe was silenced or the agent restarted.
	interrupted bool
}

// serialKey is the key of the episodes that follow a part, whatever it is called.
func serialKey(reason, serial string) string { return findingKey(reason, "serial "+serial) }

func gapOf(rule probes.Escalation) time.Duration { return cmp.Or(rule.Gap, defaultGap) }

// goingOn reports whether an occurrence at this moment belongs to the latest episode.
func (ep *episodes) goingOn(at time.Duration, rule probes.Escalation) bool {
	return !ep.Ended && (ep.Reported || at-ep.Last <= gapOf(rule))
}

// hasLasted reports whether the latest episode was measured for long enough to escalate.
func (ep *episodes) hasLasted(rule probes.Escalation) bool {
	return rule.Lasting > 0 && ep.Last-max(ep.Starts[len(ep.Starts)-1], ep.Resumed) >= rule.Lasting
}

// compareProgress puts first the finding that is further from escalating. Of two that are equally
// far, that is the newer, so that a flood of subjects does not keep all from getting anywhere.
func compareProgress(a, b *episodes) int {
	return cmp.Or(cmp.Compare(len(a.Starts), len(b.Starts)), cmp.Compare(a.Last-a.Starts[0], b.Last-b.Starts[0]), cmp.Compare(b.Last, a.Last))
}

// interruptEpisodes notes that checks are not measuring for a while.
func (e *evidence) interruptEpisodes() {
	for _, ep := range e.Episodes {
		ep.interrupted = ep.Reported
	}
}

// recordEpisode adds an occurrence to a finding's latest episode, or begins another.
func (p *probe) recordEpisode(f probes.Finding, o occurrence) {
	e, rule := &p.Evidence, f.Reason.Escalation
	if rule == (probes.Escalation{}) || f.NoEscalation {
		return
	}
	key := latchKey(f)
	if rule.AcrossBoots && f.Part.Serial != "" {
		key = serialKey(f.Reason.Name, nodeapi.CleanName(f.Part.Serial))
	}
	ep := e.Episodes[key]
	switch {
	case ep == nil:
		if len(e.Episodes) >= maxEpisodeKeys {
			dropQuarter(e.Episodes, p.highestRankOfKey, compareProgress)
		}
		ep = &episodes{Starts: append(p.earlierEpisodes(f.Reason.Name, nodeapi.CleanName(f.Part.Serial), o.at), o.at), Last: o.at}
		put(&e.Episodes, key, ep)
	case ep.goingOn(o.at, rule):
		// Nobody knows whether the fault stopped in between. So it is not a new
		// episode, but the time in between does not count toward Lasting either.
		if ep.interrupted && o.at-ep.Last > gapOf(rule) && !ep.hasLasted(rule) {
			ep.Resumed = o.at
		}
	case o.at < 0 && (o.at-ep.Last).Abs() <= gapOf(rule)+bootTimeTolerance:
		// It is the rest of a burst that ended an earlier boot.
	case o.undated && ep.Ended && o.after < 0 && ep.Last >= o.after:
		return // a counter that outlives reboots still holds what an earlier boot counted
	case o.undated && !ep.Ended && ep.Last >= o.after:
		// The check may only have caught up with what the log reported.
		ep.Resumed = o.at
	default:
		ep.Starts = append(ep.Starts, o.at)
		ep.Starts = ep.Starts[max(0, len(ep.Starts)-max(rule.Episodes, 1)):]
	}
	ep.Last = max(ep.Last, o.at)
	ep.Ended = o.at < 0
	ep.Expires = ep.Last + max(rule.Window, gapOf(rule))
	ep.AcrossBoots = rule.AcrossBoots
	ep.inThisCheck = ep.inThisCheck || o.byCheck
}

// finishCheck notes which findings a check reported, and reports whether that differs from the
// check before. A check that could not measure ends no episode.
func (e *evidence) finishCheck(measured bool) (changed bool) {
	for _, ep := range e.Episodes {
		reported := ep.inThisCheck || ep.Reported && !measured
		changed = changed || reported != ep.Reported
		ep.interrupted = reported && !ep.inThisCheck
		ep.Reported = reported
		ep.inThisCheck = false
	}
	return changed
}

// episodesOf falls back on the subject, for a finding whose serial number came later.
func (e *evidence) episodesOf(f nodeapi.Finding, rule probes.Escalation) *episodes {
	if rule.AcrossBoots && f.Part.Serial != "" {
		return cmp.Or(e.Episodes[serialKey(f.Reason, f.Part.Serial)], e.Episodes[keyOf(f)])
	}
	return e.Episodes[keyOf(f)]
}

// escalation says whether a current finding is escalated, and why.
func (e *evidence) escalation(f nodeapi.Finding, reason *probes.Reason, now time.Duration) nodeapi.Escalated {
	rule := reason.Escalation
	if rule == (probes.Escalation{}) {
		return ""
	}
	if f.Escalated == nodeapi.Repeated { // it stays so until it clears
		return nodeapi.Repeated
	}
	ep := e.episodesOf(f, rule)
	if ep == nil {
		return ""
	}
	n := len(ep.Starts)
	switch latest := ep.Starts[n-1]; {
	case rule.Episodes > 0 && n >= rule.Episodes && latest-ep.Starts[n-rule.Episodes] <= rule.Window:
		return nodeapi.Repeated
	case ep.hasLasted(rule) && ep.goingOn(now, rule):
		return nodeapi.Lasting
	}
	return ""
}

// episodesAfterReboot returns the episodes that count across boots, moved from
// the boot that began at booted onto this boot's uptime.
func (e *evidence) episodesAfterReboot(now Moment, booted time.Time) map[string]*episodes {
	shift := booted.Sub(now.Wall.Add(-now.Uptime))
	var carried map[string]*episodes
	for key, ep := range e.Episodes {
		// An episode in the future means that a clock is wrong. Forget it, which gives the milder verdict.
		if !ep.AcrossBoots || shift > now.Uptime-ep.Last {
			continue
		}
		moved := &episodes{Last: ep.Last + shift, Ended: true, Expires: ep.Expires + shift, AcrossBoots: true}
		for _, start := range ep.Starts {
			moved.Starts = append(moved.Starts, start+shift)
		}
		put(&carried, key, moved)
	}
	return carried
}
