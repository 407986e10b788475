// Package logmatch finds the kernel's own words in a record of its log.
//
// A workload controls parts of the log. For example, the record of a segfault starts with its
// process name, of up to 15 bytes, and ends with a file name that it chooses. So that a workload
// cannot forge a match, a pattern must require more than the first 15 bytes, and have no wildcard
// that could skip the kernel's own words between the two names.
package logmatch

import (
	"regexp"
	"strings"

	"nodefit.io/nodefit/probes/internal/lazy"
)

// A Pattern matches the start of a record.
type Pattern struct {
	// hint is text that every match has. Checking for it first means that the
	// regexp is not run, or even compiled, for ordinary records.
	hint    string
	hasHint func(text, hint string) bool
	re      func() *regexp.Regexp
}

// WithPrefix returns a pattern whose matches all start with hint.
func WithPrefix(hint, expr string) Pattern { return Pattern{hint, strings.HasPrefix, anchored(expr)} }

// Containing returns a pattern whose matches all contain hint.
func Containing(hint, expr string) Pattern { return Pattern{hint, strings.Contains, anchored(expr)} }

func anchored(expr string) func() *regexp.Regexp { return lazy.Regexp(`^(?:` + expr + `)`) }

// Groups returns the match and then its groups, or nil if there is no match.
func (p Pattern) Groups(text string) []string {
	if !p.hasHint(text, p.hint) || isOldCpusetRecord(text) {
		return nil
	}
	return p.re().FindStringSubmatch(text)
}

// Matches reports whether there is a match.
func (p Pattern) Matches(text string) bool { return p.Groups(text) != nil }

// Match returns the last group that matched any text, which names the part concerned.
func (p Pattern) Match(text string) (part string, ok bool) {
	groups := p.Groups(text)
	if groups == nil {
		return "", false
	}
	for _, group := range groups[1:] {
		if group != "" {
			part = group
		}
	}
	return part, true
}

// isOldCpusetRecord recognises a record of kernels before 5.0 that has only " cpuset="
// between a process's name and its cgroup's. A workload chooses both names, and
// could use them to forge a match.
func isOldCpusetRecord(text string) bool {
	return strings.Contains(text, " cpuset=") && strings.Contains(text, " mems_allowed=")
}
