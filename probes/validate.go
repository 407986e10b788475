package probes

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	lowerCase = "abcdefghijklmnopqrstuvwxyz"
	upperCase = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits    = "0123456789"

	// maxName leaves room for what label, annotation, taint and Lease names add to it.
	maxName = 40
	// maxWord is the longest name of a condition or a reason.
	maxWord = 63
	// minTiming is the shortest interval or timeout.
	minTiming = 100 * time.Millisecond
	// maxEpisodes bounds what the agent stores for one finding.
	maxEpisodes = 100
)

// Validate reports the first mistake in a Definition. The agent does not start with one.
func (d Definition) Validate() error {
	if err := d.validate(); err != nil {
		return fmt.Errorf("the definition of probe %q: %w", d.Name, err)
	}
	return nil
}

func (d Definition) validate() error {
	switch {
	case !isName(d.Name):
		return fmt.Errorf("its Name must be up to %d lower-case letters, digits and dashes", maxName)
	case d.Condition != "" && !isCamelCase(d.Condition):
		return errors.New(`its Condition must be one CamelCase word, without "nodefit.io/"`)
	case d.Condition == "Ready":
		return errors.New("its Condition cannot be Ready, which sums up the gates")
	case d.Gate != "" && !isName(d.Gate):
		return fmt.Errorf("its Gate must be up to %d lower-case letters, digits and dashes", maxName)
	case d.Gate != "" && d.Condition == "":
		return errors.New("it needs a Condition to be in a Gate")
	case d.Interval != 0 && d.Interval < minTiming, d.Timeout != 0 && d.Timeout < minTiming:
		return fmt.Errorf("its Interval and Timeout must be %v or more", minTiming)
	case !d.Ruleset.zeroOrKnown():
		return fmt.Errorf("its Ruleset must be from %d to %d", FirstRuleset, latestRuleset)
	case d.New == nil:
		return errors.New("it has no New: set it to probes.Using(New)")
	case slices.Contains(d.Reasons, nil) || slices.Contains(d.Metrics, nil):
		return errors.New("its Reasons or Metrics hold a nil")
	}
	for i, r := range d.Reasons {
		if slices.ContainsFunc(d.Reasons[:i], func(earlier *Reason) bool { return earlier.Name == r.Name }) {
			return fmt.Errorf("reason %q is listed twice", r.Name)
		}
		if err := r.validate(); err != nil {
			return fmt.Errorf("reason %q: %w", r.Name, err)
		}
	}
	for _, s := range d.WorkSigns {
		if err := s.validate(d.Reasons); err != nil {
			return fmt.Errorf("the WorkSign %q: %w", s.Label, err)
		}
	}
	for i, m := range d.Metrics {
		if slices.ContainsFunc(d.Metrics[:i], func(earlier *Metric) bool { return earlier.Name == m.Name }) {
			return fmt.Errorf("metric %q is listed twice", m.Name)
		}
		if err := m.validate(d.Name); err != nil {
			return fmt.Errorf("metric %q: %w", m.Name, err)
		}
	}
	return nil
}

func (r *Reason) validate() error {
	switch {
	case !isCamelCase(r.Name):
		return errors.New("its Name must be one CamelCase word")
	case !r.Severity.known():
		return errors.New("its Severity must be Info, Warn or Fail")
	case r.Action != "" && !r.Action.known():
		return fmt.Errorf("%q is not an Action", r.Action)
	case r.MilderAction != "" && !r.MilderAction.known():
		return fmt.Errorf("%q is not an Action", r.MilderAction)
	case (r.Clears == ByQuiet) != (r.Quiet > 0):
		return errors.New("it must have both Clears: ByQuiet and a Quiet time, or neither")
	case !r.Ruleset.zeroOrKnown() || !r.Raised.Ruleset.zeroOrKnown() || !r.Escalation.Ruleset.zeroOrKnown():
		return fmt.Errorf("a Ruleset must be from %d to %d", FirstRuleset, latestRuleset)
	case r.Raised != Raise{} && (!r.Raised.Severity.Above(r.Severity) || r.Raised.Ruleset <= max(r.Ruleset, FirstRuleset)):
		return errors.New("it must be Raised to a higher severity, in a later ruleset")
	case r.Escalation == Escalation{}:
		return nil
	}
	return r.Escalation.validate(r.Severity)
}

func (e Escalation) validate(from Severity) error {
	counts := e.Episodes != 0 || e.Window != 0 || e.AcrossBoots
	switch {
	case counts && (e.Episodes < 2 || e.Episodes > maxEpisodes || e.Window <= 0):
		return fmt.Errorf("an Escalation that counts needs from 2 to %d Episodes, and a Window", maxEpisodes)
	case e.Lasting < 0 || e.Gap < 0:
		return errors.New("its Escalation's Lasting and Gap must not be negative")
	case !counts && e.Lasting == 0:
		return errors.New("its Escalation needs Episodes and a Window, or Lasting")
	case e.Severity == "" && e.Action == "":
		return errors.New("its Escalation needs a Severity or an Action")
	case e.Severity != "" && !e.Severity.Above(from):
		return errors.New("its Escalation's Severity must be higher than its own")
	case e.Action != "" && !e.Action.known():
		return fmt.Errorf("%q is not an Action", e.Action)
	}
	return nil
}

func (s WorkSign) validate(reasons []*Reason) error {
	switch {
	case s.Label == "" || s.Work == "" || len(s.Values) == 0 || slices.Contains(s.Values, ""):
		return errors.New("it needs a Label, a Work, and Values that are not empty")
	case s.Failed != nil && (!slices.Contains(reasons, s.Failed) || s.Failed.Clears != ByRecovery):
		return errors.New("its Failed must be one of the probe's Reasons, and clear by recovery")
	}
	return nil
}

func (m *Metric) validate(probe string) error {
	if prefix := strings.ReplaceAll(probe, "-", "_") + "_"; !strings.HasPrefix(m.Name, prefix) || !onlyHas(m.Name, lowerCase+digits+"_") {
		return fmt.Errorf("its Name must start with %q, and hold only lower-case letters, digits and underscores", prefix)
	}
	for i, label := range m.Labels {
		if !onlyHas(label, lowerCase+digits+"_") || !onlyHas(label[:1], lowerCase) || slices.Contains(m.Labels[:i], label) {
			return fmt.Errorf("%q is not a label's name, or is listed twice", label)
		}
	}
	return nil
}

func (r Ruleset) zeroOrKnown() bool { return r >= 0 && r <= latestRuleset }

func (s Severity) known() bool { return s.UnmarshalText([]byte(s)) == nil }

func (a Action) known() bool { return a.UnmarshalText([]byte(a)) == nil }

func isName(text string) bool {
	return onlyHas(text, lowerCase+digits+"-") && len(text) <= maxName && strings.Trim(text, "-") == text
}

func isCamelCase(text string) bool {
	return onlyHas(text, upperCase+lowerCase+digits) && len(text) <= maxWord && onlyHas(text[:1], upperCase)
}

// onlyHas reports whether text is not empty, and is made of the allowed characters.
func onlyHas(text, allowed string) bool { return text != "" && strings.Trim(text, allowed) == "" }
