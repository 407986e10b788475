package custom

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

const defaultLookback = 5 * time.Minute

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
	counted := lastMatch.Recall(req)
	facts, err := host.Ask(c.host, "custom/"+key, func() (logFacts, error) { return c.read(ctx, counted) })
	switch {
	case errors.Is(err, host.ErrNotRecorded):
		if facts, err = c.read(ctx, counted); errors.Is(err, fs.ErrNotExist) && c.tail.file == nil {
			err = host.ErrNotRecorded
		}
	case c.host.Replayed() && !counted.IsZero():
		facts.Matches = nil // a capture's lines were written once
	}
	for _, text := range facts.Matches {
		result.Add(c.finding(text))
	}
	if len(facts.Matches) > 0 {
		lastMatch.Store(&result, c.host.Now().UTC())
	}
	if facts.Undated {
		result.Add(c.undated.On(c.File, "already held matching lines with no time in them; only new ones count"))
	}
	return result, err
}

// logFacts is all that a capture records of a log file.
type logFacts struct {
	Matches []string `json:"matches,omitempty"`
	Undated bool     `json:"undated,omitempty"`
}

// read finds the matches that are new since the last time. counted is when one was last reported.
func (c *logFileCheck) read(ctx context.Context, counted time.Time) (facts logFacts, _ error) {
	backlog := c.tail.file == nil
	var now, oldest time.Time
	if backlog {
		now = c.host.Now().In(hostZone(c.host))
		oldest = c.oldest(now, counted)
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
		// More than Count at once would change nothing.
		if ok && uint64(len(facts.Matches)) < max(c.Count, 1) {
			facts.Matches = append(facts.Matches, text)
		}
	})
	c.wasMissing = errors.Is(err, fs.ErrNotExist)
	return facts, err
}

// oldest returns the time after which lines that are already in the file count.
func (c *logFileCheck) oldest(now, counted time.Time) time.Time {
	age := cmp.Or(c.Lookback, defaultLookback)
	// Matches are dated when they are read, so leave out those that have had their day.
	for _, limit := range []time.Duration{c.Window, c.Quiet} {
		if limit > 0 {
			age = min(age, limit)
		}
	}
	if !c.host.Replayed() || c.host.BootID() != "" { // a replayed host may not say when it booted
		age = min(age, c.host.Uptime())
	}
	if oldest := now.Add(-age); oldest.After(counted) {
		return oldest
	}
	return counted
}
