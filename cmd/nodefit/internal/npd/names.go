package npd

import (
	"regexp"
	"strings"
)

const (
	maxProbeName = 36 // leaves room for a number
	maxReason    = 60
)

// camelCase makes a reason of any text. One that is a reason already is kept.
func camelCase(text string) string {
	var reason string
	for _, word := range regexp.MustCompile(`[A-Za-z0-9]+`).FindAllString(text, -1) {
		reason += strings.ToUpper(word[:1]) + word[1:]
	}
	reason = strings.TrimLeft(reason, "0123456789")
	if reason == "" {
		return ""
	}
	return strings.ToUpper(reason[:1]) + reason[1:min(len(reason), maxReason)]
}

// probeName turns "NTPProblem" into "ntp-problem".
func probeName(text string) string {
	text = regexp.MustCompile(`([A-Z][a-z])`).ReplaceAllString(text, "-$1")
	text = regexp.MustCompile(`([a-z])([A-Z])`).ReplaceAllString(text, "$1-$2")
	name := strings.Join(regexp.MustCompile(`[a-z0-9]+`).FindAllString(strings.ToLower(text), -1), "-")
	if name == "" || name[0] <= '9' {
		name = "npd-" + name
	}
	return strings.TrimRight(name[:min(len(name), maxProbeName)], "-")
}
