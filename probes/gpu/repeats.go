package gpu

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
)

// An episode is one occasion on which a GPU logged an Xid, however many lines that took. The log
// yields them, and each check adds the new ones to a memory, so that they add up across reboots.

const (
	// Lines belong to one episode until episodeGap passes without one, or it has lasted longEpisode.
	episodeGap  = time.Minute
	longEpisode = 10 * time.Minute
	// maxRepeats is the highest count that the config may ask for.
	maxRepeats = 50
	// maxRepeatKeys keeps the memory well within its limit.
	maxRepeatKeys = 64
)

var (
	mildRepeats  = probes.Rate{Count: 5, Window: 24 * time.Hour}
	fatalRepeats = probes.Rate{Count: 3, Window: 7 * 24 * time.Hour}

	// memoryXids do no harm once, and show failing memory when they keep coming.
	memoryXids = []int{63, 92, xidContained, 157, 160, 161}
	// unblamedXids have no limit unless the config gives one, since they do not point at this GPU.
	unblamedXids = entry{codes: []span{
		{74, 74}, {136, 136}, {144, 148}, {150, 150}, {155, 155}, // the other end of a link may be at fault
		{119, 120},                       // often a bug of the driver's
		{78, 78}, {106, 107}, {162, 165}, // vGPU, tests and power smoothing
		{154, 154}, {171, 172}, // details of another Xid
	}}
)

// An episode's reason is the one that its first line raised.
type episode struct {
	xidKey
	at     time.Duration
	reason *probes.Reason
	// blameless is set if the line shows that the cause may lie outside the GPU.
	blameless bool
	// first is set if the log shows no earlier one. The log may have lost its start.
	first bool
}

// A repeat is the recent past of one code on one GPU.
type repeat struct {
	// GPU is the UUID or, while that is not known, the address.
	GPU  string `json:"gpu"`
	Code int    `json:"code"`
	// Fatal is set for a code that fails the GPU by itself.
	Fatal bool `json:"fatal,omitempty"`
	// Times are when its latest episodes began, in seconds since 1970.
	Times []int64 `json:"times"`
}

// A repeatCursor says how far this boot's episodes have been counted.
type repeatCursor struct {
	// Booted turns uptimes into times, so that a step of the clock does not move them.
	Booted time.Time     `json:"booted"`
	Until  time.Duration `json:"until"`
	// Fatal names the fatal codes that have counted, as "address code".
	Fatal []string `json:"fatal,omitempty"`
}

var (
	recentXids  = probes.Memory[[]repeat]{Key: "recentXids", Lifetime: probes.UntilAcknowledged}
	countedXids = probes.Memory[repeatCursor]{Key: "countedXids", Lifetime: probes.ThisBoot}
)

// repeatRule says how often a code may come, and what to report then. The reason is nil if there is no limit.
func (c Config) repeatRule(code int, fatal bool) (limit probes.Rate, reason *probes.Reason) {
	limit, isSet := c.Repeats[code]
	_, reclassed := c.Xids[code]
	switch {
	case isSet && fatal:
		return limit, xidKeepsReturning
	case isSet:
		return limit, xidRepeated
	case reclassed || unblamedXids.has(code):
		return limit, nil
	case fatal:
		return fatalRepeats, xidKeepsReturning
	case slices.Contains(memoryXids, code):
		return mildRepeats, xidRepeated
	case xids.lookup(code).class == app:
		return limit, nil
	}
	return mildRepeats, xidFrequent
}

// judgeRepeats adds this boot's new episodes to the remembered ones, and reports the codes that come too often.
// uuids holds those of the GPUs that the node has, by address.
func judgeRepeats(res *probes.Result, req probes.Request, config Config, episodes []episode, uuids map[string]string, now time.Time, uptime time.Duration) {
	repeats, cursor := recentXids.Recall(req), countedXids.Recall(req)
	if len(repeats)+len(episodes) == 0 {
		return
	}
	if cursor.Booted.IsZero() {
		cursor.Booted = now.Add(-uptime).UTC().Truncate(time.Second)
	}
	for i, r := range repeats {
		repeats[i].GPU = cmp.Or(uuids[r.GPU], r.GPU)
	}
	for _, e := range episodes {
		_, isSet := config.Repeats[e.code]
		key := fmt.Sprint(e.address, " ", e.code)
		counted := slices.Contains(cursor.Fatal, key)
		if e.at <= cursor.Until || duringWork(req, e.at) || e.blameless && !isSet || isFatal(e.reason) && e.first && counted {
			continue
		}
		repeats = addEpisode(repeats, cmp.Or(uuids[e.address], e.address), e, cursor.Booted.Add(e.at))
		if isFatal(e.reason) && !counted && len(cursor.Fatal) < maxRepeatKeys {
			cursor.Fatal = append(cursor.Fatal, key)
		}
	}
	if len(episodes) > 0 {
		cursor.Until = max(cursor.Until, episodes[len(episodes)-1].at)
	}

	var kept []repeat
	for _, r := range repeats {
		limit, reason := config.repeatRule(r.Code, r.Fatal)
		r.Times = slices.DeleteFunc(r.Times, func(at int64) bool { return cursor.Booted.Add(uptime).Sub(time.Unix(at, 0)).Abs() > limit.Window })
		if reason == nil || len(r.Times) == 0 {
			continue
		}
		r.Times = r.Times[max(0, len(r.Times)-int(limit.Count)):]
		kept = append(kept, r)
		// A GPU that has been taken out keeps its past, and no longer fails the node.
		if address, present := addressOfGPU(uuids, r.GPU); present && uint64(len(r.Times)) >= limit.Count {
			f := reason.On(address, "%s has logged Xid %d on %d occasions within %s: %s",
				gpuName(address, uuids[address]), r.Code, limit.Count, shortDuration(limit.Window), xids.lookup(r.Code).meaning)
			_, f.ByConfig = config.Repeats[r.Code]
			f.Confined = !isFabricXid(r.Code)
			res.Add(f)
		}
	}
	// Those with the most episodes stay, if there is no room for all.
	slices.SortStableFunc(kept, func(a, b repeat) int { return cmp.Compare(len(b.Times), len(a.Times)) })
	recentXids.Store(res, kept[:min(len(kept), maxRepeatKeys)])
	countedXids.Store(res, cursor)
}

// duringWork reports whether a moment fell in the latest planned work.
func duringWork(req probes.Request, at time.Duration) bool {
	return at >= req.WorkBegan && at < req.WorkEnded
}

func addEpisode(repeats []repeat, gpu string, e episode, at time.Time) []repeat {
	fatal := isFatal(e.reason)
	i := slices.IndexFunc(repeats, func(r repeat) bool { return r.GPU == gpu && r.Code == e.code && r.Fatal == fatal })
	if i < 0 {
		return append(repeats, repeat{GPU: gpu, Code: e.code, Fatal: fatal, Times: []int64{at.Unix()}})
	}
	repeats[i].Times = append(repeats[i].Times, at.Unix())
	return repeats
}

// addressOfGPU finds a GPU by its UUID or its address.
func addressOfGPU(uuids map[string]string, gpu string) (address string, present bool) {
	for _, address := range slices.Sorted(maps.Keys(uuids)) {
		if address == gpu || uuids[address] == gpu {
			return address, true
		}
	}
	return "", false
}

// shortDuration writes 24h, and not 24h0m0s.
func shortDuration(d time.Duration) string {
	text := d.String()
	if d%time.Minute == 0 {
		text = text[:len(text)-len("0s")]
	}
	if d%time.Hour == 0 {
		text = text[:len(text)-len("0m")]
	}
	return text
}

// An episodeLog cuts the log's Xids into episodes.
type episodeLog struct {
	episodes []episode
	latest   map[episodeKey]*latestEpisode
}

type episodeKey struct {
	xidKey
	fatal bool
}

type latestEpisode struct {
	began, lastLine time.Duration
	// resets is how many the GPU had had by then.
	resets int
}

// add takes one line. A GPU with a fatal fault logs it again whenever it is used, so that is one
// episode until the GPU is reset.
func (l *episodeLog) add(e episode, resets int) {
	key := episodeKey{e.xidKey, isFatal(e.reason)}
	last := l.latest[key]
	switch {
	case last == nil && len(l.latest) >= maxXidKeys:
		return
	case last != nil && key.fatal && last.resets == resets,
		last != nil && e.at-last.lastLine <= episodeGap && e.at-last.began < longEpisode:
		last.lastLine = e.at
		return
	case l.latest == nil:
		l.latest = map[episodeKey]*latestEpisode{}
	}
	e.first = last == nil
	l.latest[key] = &latestEpisode{began: e.at, lastLine: e.at, resets: resets}
	l.episodes = append(l.episodes[max(0, len(l.episodes)-maxXidKeys):], e)
}
