package custom

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

const (
	maxIdentifier = 255
	maxUIDs       = 16
)

// Journal names one program's entries in the systemd journal.
type Journal struct {
	// Identifier is the entries' SYSLOG_IDENTIFIER, as for "journalctl -t".
	Identifier string `yaml:"identifier"`
	// UIDs are the users whose entries count. Any process can log under any identifier,
	// so the default is root alone.
	UIDs []uint32 `yaml:"uids,omitempty,flow"`
}

// Validate checks the settings.
func (j *Journal) Validate() error {
	switch {
	case j.Identifier == "":
		return probes.Invalid("identifier", "is required")
	case len(j.Identifier) > maxIdentifier || strings.ContainsFunc(j.Identifier, unicode.IsControl):
		return probes.Invalid("identifier", "must be one line of up to %d bytes", maxIdentifier)
	case j.Identifier == "kernel":
		return probes.Invalid("identifier", "cannot be kernel: leave out journal to read the kernel log")
	case len(j.UIDs) > maxUIDs:
		return probes.Invalid("uids", "holds %d users, and %d is the most", len(j.UIDs), maxUIDs)
	}
	return nil
}

// matches selects the entries for journalctl. journald takes _UID from the kernel, so a sender cannot choose it.
func (j Journal) matches() []string {
	matches := []string{"SYSLOG_IDENTIFIER=" + j.Identifier}
	if len(j.UIDs) == 0 {
		return append(matches, "_UID=0")
	}
	for _, uid := range j.UIDs {
		matches = append(matches, fmt.Sprintf("_UID=%d", uid))
	}
	return matches
}

// A journalCheck is all of a probe's log checks on one source, so that they share one run of journalctl.
type journalCheck struct {
	host   *host.Host
	reader journalReader
	rules  []*journalRule
	// started says that the rules have their cutoffs.
	started bool
}

// A journalRule is one log check. Its times are on the monotonic clock, so setting the wall clock changes nothing.
type journalRule struct {
	*matcher
	// id tells the rule from others in the state file and in a capture.
	id string
	// lastReported keeps a restarted agent from counting an entry twice, or undoing an acknowledgement.
	lastReported probes.Memory[time.Duration]
	// cutoff is the time after which entries count.
	cutoff    time.Duration
	lastMatch time.Duration
	// found holds the matches of the latest read.
	found logFacts
}

func newJournalCheck(h *host.Host, m *matcher) *journalCheck {
	identity := strings.Join(append(m.Journal.matches(), m.reason.Name, m.Pattern, m.Ignore, m.Extract), "\x00")
	id := fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(identity)))
	return &journalCheck{
		host:   h,
		reader: journalReader{source: *m.Journal, bootID: h.BootID(), journalctl: (&hostJournalctl{host: h}).run},
		rules:  []*journalRule{{matcher: m, id: id, lastReported: probes.Memory[time.Duration]{Key: "journal-" + id, Lifetime: probes.ThisBoot}}},
	}
}

// joinJournalCheck hands a journal check's rules to an earlier check on the same source, if there is one.
func joinJournalCheck(earlier []*runningCheck, check probes.Probe) (joined bool) {
	next, ok := check.(*journalCheck)
	if !ok {
		return false
	}
	for _, running := range earlier {
		if first, ok := running.Probe.(*journalCheck); ok && slices.Equal(first.reader.source.matches(), next.reader.source.matches()) {
			first.rules = append(first.rules, next.rules...)
			return true
		}
	}
	return false
}

func (c *journalCheck) Check(ctx context.Context, req probes.Request) (result probes.Result, err error) {
	read := sync.OnceValue(func() error { return c.read(ctx, req) })
	answered := false
	for _, rule := range c.rules {
		// Each rule has an answer of its own, so that a capture still replays after others are added or removed.
		facts, ruleErr := host.Ask(c.host, "custom/journal-"+rule.id, func() (logFacts, error) {
			err := read()
			return rule.found, err
		})
		if errors.Is(ruleErr, host.ErrNotRecorded) {
			continue
		}
		answered, err = true, cmp.Or(err, ruleErr)
		// A capture returns the same matches at every check: count them once.
		repeated := c.host.Replayed() && rule.lastReported.Recall(req) != 0
		if len(facts.Matches) > 0 && !repeated {
			result.Add(rule.findingOf(facts))
			rule.lastReported.Store(&result, cmp.Or(rule.lastMatch, c.host.Uptime()))
		}
	}
	if !answered {
		return result, host.ErrNotRecorded
	}
	return result, err
}

// read gives the rules the entries that are new since its last call.
func (c *journalCheck) read(ctx context.Context, req probes.Request) error {
	for _, rule := range c.rules {
		rule.found = logFacts{}
		if !c.started {
			rule.cutoff = max(monotonicNow()-rule.maxAge(), rule.lastReported.Recall(req))
		}
	}
	c.started = true
	return c.reader.read(ctx, func(entry journalEntry) {
		for _, rule := range c.rules {
			if entry.at <= rule.cutoff {
				continue
			}
			if text, ok := rule.match(entry.message); ok {
				rule.found.add(text, rule.Count)
				rule.lastMatch = entry.at
			}
		}
	})
}

// monotonicNow reads journald's clock. Unlike the host's uptime, it stops during a suspend.
func monotonicNow() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only for a clock that does not exist
	return time.Duration(now.Nano())
}
