package probes

import (
	"fmt"
	"strconv"
	"strings"
)

// A Ruleset is one numbered edition of nodefit's defaults. An upgrade must not
// taint more by itself, so every stricter default says which ruleset brought it,
// and applies in full only once the config asks for that ruleset.
type Ruleset int

const (
	// FirstRuleset holds the rules of the first release.
	FirstRuleset Ruleset = 1
	// latestRuleset is not exported as a constant, since its value changes between releases.
	latestRuleset Ruleset = 2
)

// LatestRuleset returns the newest ruleset that this release knows.
func LatestRuleset() Ruleset { return latestRuleset }

// UnmarshalText reads a ruleset's number, or "latest".
func (r *Ruleset) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), "latest") {
		*r = latestRuleset
		return nil
	}
	n, err := strconv.Atoi(string(text))
	if err != nil || Ruleset(n) < FirstRuleset || Ruleset(n) > latestRuleset {
		return fmt.Errorf("%.40q is not a ruleset of this release: use a number from %d to %d, or latest", text, FirstRuleset, latestRuleset)
	}
	*r = Ruleset(n)
	return nil
}

// A Raise is a higher severity that a reason has from some ruleset on.
type Raise struct {
	Ruleset  Ruleset
	Severity Severity
}
