package custom

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/setting"
)

const (
	maxLines = 100
	maxCount = 1000
	// maxQuoted is more of a match than a published message has room for.
	maxQuoted = 2 << 10

	defaultLookback = 5 * time.Minute
)

// Log passes until lines of the kernel log, of a file or of the journal match a pattern.
type Log struct {
	// File is a log file on the host. Without it or Journal, the kernel log is read.
	File string `yaml:"file,omitempty"`
	// Journal, in place of File, names entries of the systemd journal. Each message is one line.
	Journal *Journal `yaml:"journal,omitempty,flow"`
	// Pattern is a regular expression, tried on each line.
	Pattern string `yaml:"pattern"`
	// Ignore is a regular expression for lines to leave out.
	Ignore string `yaml:"ignore,omitempty"`
	// Extract is a regular expression whose last group, or whole match, stands
	// in for the line. A line that it does not match is left out.
	Extract string `yaml:"extract,omitempty"`
	// Lines, if above 1, has Pattern tried on that many of the latest lines together.
	Lines int `yaml:"lines,omitempty"`
	// Count matches within Window make a finding. The default is one.
	Count  uint64        `yaml:"count,omitempty"`
	Window time.Duration `yaml:"window,omitempty"`
	// Clears is "quiet", with the time in Quiet, or "reboot".
	Clears string        `yaml:"clears"`
	Quiet  time.Duration `yaml:"quiet,omitempty"`
	// Lookback is how old a line that is already in File or Journal may be and still count.
	Lookback time.Duration `yaml:"lookback,omitempty"`
}

// Validate checks the settings.
func (l *Log) Validate() error {
	switch {
	case l.Pattern == "":
		return probes.Invalid("pattern", "is required")
	case l.Lines < 0 || l.Lines > maxLines:
		return probes.Invalid("lines", "must be from 1 to %d", maxLines)
	case l.Count > maxCount:
		return probes.Invalid("count", "must be from 1 to %d", maxCount)
	case l.Window < 0 || l.Count > 1 && l.Window == 0:
		return probes.Invalid("window", "must be longer than 0s, to say within what time the matches count")
	case l.Window > 0 && l.Count == 0:
		return probes.Invalid("window", "needs a count")
	case l.Clears != "quiet" && l.Clears != "reboot":
		return probes.Invalid("clears", "must be quiet or reboot")
	case l.Clears == "quiet" && l.Quiet <= 0:
		return probes.Invalid("quiet", "must be longer than 0s, to say how long after the last match the finding clears")
	case l.Clears == "reboot" && l.Quiet != 0:
		return probes.Invalid("quiet", "goes only with \"clears: quiet\"")
	case l.Lookback < 0:
		return probes.Invalid("lookback", "must be longer than 0s")
	case l.File != "" && l.Journal != nil:
		return probes.Invalid("journal", "cannot go with file: list several checks under all")
	case l.File == "" && l.Journal == nil && l.Lookback > 0:
		return probes.Invalid("lookback", "goes only with a file or the journal: the kernel log is read from the start of the boot")
	}
	return cmp.Or(
		setting.OptionalPath("file", l.File),
		validPattern("pattern", l.Pattern),
		validPattern("ignore", l.Ignore),
		validPattern("extract", l.Extract),
	)
}

func (l *Log) reasons() []probes.Reason {
	r := *logMatched
	source := cmp.Or(l.File, "the kernel log")
	if l.Journal != nil {
		source = l.Journal.Identifier + " in the journal"
	}
	r.Meaning = fmt.Sprintf("Lines of %s match the probe's pattern.", source)
	if l.Clears == "quiet" {
		r.Clears, r.Quiet = probes.ByQuiet, l.Quiet
	}
	if l.File == "" {
		return []probes.Reason{r}
	}
	return []probes.Reason{r, *undatedLines}
}

func (l *Log) build(env probes.Env, reasons []*probes.Reason) probes.Probe {
	m := &matcher{Log: *l, reason: reasons[0], pattern: compile(l.Pattern), ignore: compile(l.Ignore), extract: compile(l.Extract)}
	m.literal = requiredText(l.Pattern)
	if l.Journal != nil {
		return newJournalCheck(env.Host, m)
	}
	if l.File == "" {
		return kernelLogCheck{m}
	}
	return &logFileCheck{matcher: m, host: env.Host, undated: reasons[1], tail: tail{host: env.Host, name: l.File}}
}

// maxAge is how old a line that was logged before the first check may be.
func (l *Log) maxAge() time.Duration {
	age := cmp.Or(l.Lookback, defaultLookback)
	// The agent dates a match by when it is read, not by the time in the line. So leave out lines
	// older than Window or Quiet, which would otherwise count as new.
	for _, limit := range []time.Duration{l.Window, l.Quiet} {
		if limit > 0 {
			age = min(age, limit)
		}
	}
	return age
}

func compile(pattern string) *regexp.Regexp {
	if pattern == "" {
		return nil
	}
	return regexp.MustCompile(pattern)
}

// A matcher is given a log's lines in order.
type matcher struct {
	Log
	reason                   *probes.Reason
	pattern, ignore, extract *regexp.Regexp
	// literal is plain text that every match contains. Looking for it first is far cheaper than
	// running the pattern.
	literal string
	latest  []string
}

// match returns the matching lines, if this one completes a match.
func (m *matcher) match(line string) (text string, ok bool) {
	if m.Lines <= 1 && !strings.Contains(line, m.literal) || m.ignore != nil && m.ignore.MatchString(line) {
		return "", false
	}
	if m.extract != nil {
		groups := m.extract.FindStringSubmatch(line)
		if groups == nil {
			return "", false
		}
		line = groups[len(groups)-1]
	}
	text = strings.TrimSpace(line)
	if m.Lines > 1 {
		m.latest = append(m.latest[max(0, len(m.latest)-m.Lines+1):], text)
		text = strings.Join(m.latest, "\n")
		if !strings.Contains(text, m.literal) {
			return "", false
		}
	}
	at := m.pattern.FindStringIndex(text)
	if at == nil {
		return "", false
	}
	m.latest = nil // so that no line is part of two matches
	return text[strings.LastIndexByte(text[:at[0]], '\n')+1:], true
}

func (m *matcher) finding(text string) probes.Finding {
	subject := cmp.Or(m.File, "kernel")
	if m.Journal != nil {
		subject = m.Journal.Identifier
	}
	finding := m.reason.On(subject, "%s", shorten(text))
	if m.Count > 1 {
		finding.Threshold = probes.Rate{Count: m.Count, Window: m.Window}
	}
	return finding
}

// findingOf returns the one finding that stands for all the matches of a read. There must be a match.
func (m *matcher) findingOf(facts logFacts) probes.Finding {
	finding := m.finding(facts.Matches[0])
	finding.Times = uint64(len(facts.Matches))
	return finding
}

// logFacts is all that a capture records of a log file or the journal.
type logFacts struct {
	Matches []string `json:"matches,omitempty"`
	Undated bool     `json:"undated,omitempty"`
}

// add notes a match. Only the first is quoted, and more than count at once would change nothing.
func (f *logFacts) add(text string, count uint64) {
	switch n := uint64(len(f.Matches)); {
	case n == 0:
		f.Matches = []string{shorten(text)}
	case n < count:
		f.Matches = append(f.Matches, f.Matches[0])
	}
}

// shorten copies the start of a match, which may be a hundred long lines, so that the rest can be freed.
func shorten(text string) string { return strings.Clone(text[:min(len(text), maxQuoted)]) }

// requiredText returns the longest plain text that every match of a pattern holds.
func requiredText(pattern string) string {
	re, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return ""
	}
	return longestLiteral(re)
}

func longestLiteral(re *syntax.Regexp) (longest string) {
	switch re.Op {
	case syntax.OpLiteral:
		// U+FFFD in a pattern also matches any byte that is not UTF-8.
		if text := string(re.Rune); re.Flags&syntax.FoldCase == 0 && !strings.Contains(text, "\uFFFD") {
			return text
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range re.Sub {
			if text := longestLiteral(sub); len(text) > len(longest) {
				longest = text
			}
		}
	}
	return longest
}

type kernelLogCheck struct{ *matcher }

func (kernelLogCheck) Check(_ context.Context, req probes.Request) (probes.Result, error) {
	return probes.Result{}, req.LogErr
}

func (c kernelLogCheck) ReadLog(rec host.Record) []probes.Finding {
	if text, ok := c.match(rec.Text); ok {
		return []probes.Finding{c.finding(text)}
	}
	return nil
}
