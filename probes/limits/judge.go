package limits

import (
	"time"

	"nodefit.io/nodefit/probes"
)

const (
	// A table is full from here on. Entries come and go while it is read.
	fullPercent = 98
	// A strict table is taken to refuse entries from here on, with no other sign of it.
	brimPercent = 99.5
)

// A table is anything in the kernel that can fill up.
type table struct {
	// name is the findings' subject, and setting is what an operator would raise.
	name, setting string
	// reason is for a table that is full and refusing. Without one it can only warn.
	reason *probes.Reason
	// strict says that being at the limit is the same as refusing. Other tables first evict old entries.
	strict bool
	// perNamespace says that each pod has such a table too, of which the log complains in the same words.
	perNamespace bool
	// inferred says that the log's complaint is a guess, which is wrong if the table has no limit.
	inferred bool
	read     func() (usage, error)
}

// A usage is one reading of a table.
type usage struct {
	// limit is zero if there is none.
	used, limit uint64
	// refusals counts since boot, if countsRefusals.
	refusals       uint64
	countsRefusals bool
	// exempt says that most of used does not count toward the limit.
	exempt bool
	// padded says that some of it does not, so that the table may have room although it looks full.
	padded bool
	// tried says that the probe asked for an entry itself, and refused that it got none.
	tried, refused bool
}

func (u usage) atLeast(percent float64) bool {
	return u.limit > 0 && float64(u.used) >= float64(u.limit)*percent/100
}

// A count is what a table's count of refusals has done.
type count int

const (
	notCounted count = iota
	steady
	rose
	// roseSinceBoot is for the first check, which cannot tell when.
	roseSinceBoot
)

// A sighting is all that one check knows of a table.
type sighting struct {
	table
	usage
	readable bool
	counted  count
	// complaint is zero if the log has not complained of late.
	complaint complaint
}

func (s sighting) judge(now time.Duration, warnPercent int) (finding probes.Finding, found bool) {
	switch {
	case s.reason != nil && s.isFullAndRefusing(now):
		return s.reason.On(s.name, "it is full and refusing; the limit is %s", s.setting), true
	case s.atLeast(float64(warnPercent)) && !s.exempt:
		return nearLimit.On(s.name, "it is at least %d%% full; the limit is %s", warnPercent, s.setting), true
	case s.inferred && s.readable && s.limit == 0:
	case s.complaint != complaint{} && (!s.perNamespace || s.counted != steady):
		return limitReached.On(s.name, "the kernel logged that it was full; the limit is %s", s.setting), true
	}
	return finding, false
}

func (s sighting) isFullAndRefusing(now time.Duration) bool {
	switch {
	case s.tried:
		return s.refused
	case !s.readable:
		return s.complaint.goesOn(now) && s.complaint.isLong()
	case s.atLeast(brimPercent) && (s.strict || s.counted == roseSinceBoot && !s.padded):
		return true
	}
	return s.atLeast(fullPercent) && (s.counted == rose || s.complaint.goesOn(now))
}
