package custom

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

type logFileCheck struct {
	*matcher
	host    *host.Host
	undated *probes.Reason
	tail    tail

	// wasMissing says that the file appeared while the agent ran, so undated lines in it are new.
	wasMissing bool
}

func (c *logFileCheck) Check(ctx context.Context, req probes.Request) (result probes.Result, _ error) {
	key := fmt.Sprintf("log-%08x", crc32.ChecksumIEEE([]byte(c.reason.Name+"\x00"+c.File+"\x00"+c.Pattern)))
	// The time of the last match keeps a restarted agent from counting a line
	// twice, or undoing an acknowledgement. Lines of earlier boots never count.
	lastMatch := probes.Memory[time.Time]{Key: key, Lifetime: probes.ThisBoot}
	lastReported := lastMatch.Recall(req)
	facts, err := host.Ask(c.host, "custom/"+key, func() (logFacts, error) { return c.read(ctx, lastReported) })
	switch {
	case errors.Is(err, host.ErrNotRecorded):
		facts, err = c.read(ctx, lastReported)
		if errors.Is(err, fs.ErrNotExist) && c.tail.file == nil {
			err = host.ErrNotRecorded
		}
	case c.host.Replayed() && !lastReported.IsZero():
		facts.Matches = nil // a capture returns the same matches at every check: count them once
	}
	if len(facts.Matches) > 0 {
		result.Add(c.findingOf(facts))
		lastMatch.Store(&result, c.host.Now().UTC())
	}
	if facts.Undated {
		result.Add(c.undated.On(c.File, "already held matching lines with no time in them; only new ones count"))
	}
	return result, err
}

// read finds the matches that are new since its last call. lastReported is when a match was last
// reported.
func (c *logFileCheck) read(ctx context.Context, lastReported time.Time) (facts logFacts, _ error) {
	backlog := c.tail.file == nil
	var now, oldest time.Time
	if backlog {
		now = c.host.Now().In(hostZone(c.host))
		oldest = c.cutoff(now, lastReported)
	}
	err := c.tail.read(ctx, func(line string) {
		text, ok := c.match(line)
		if ok && backlog {
			if at, dated := lineTime(line, now); dated {
				ok = at.After(oldest) && at.Before(now.Add(time.Minute))
			} else if !c.wasMissing {
				ok, facts.Undated = false, true
			}
		}
		if ok {
			facts.add(text, c.Count)
		}
	})
	c.wasMissing = errors.Is(err, fs.ErrNotExist)
	return facts, err
}

// cutoff returns the time after which lines that are already in the file count.
func (c *logFileCheck) cutoff(now, lastReported time.Time) time.Time {
	age := c.maxAge()
	if !c.host.Replayed() || c.host.BootID() != "" { // a replayed host may not say when it booted
		age = min(age, c.host.Uptime())
	}
	if oldest := now.Add(-age); oldest.After(lastReported) {
		return oldest
	}
	return lastReported
}
