package baseline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A Change is one way in which a node is worse than its baseline.
type Change struct {
	// Name is a feature, a kind of part, a finding's reason, or a probe that no longer measures.
	Name string `json:"name"`
	// Area is a wider name that stands for it too, such as "memory".
	Area    string `json:"area"`
	Message string `json:"message"`
	// Slow is set for one that is normal for some minutes after a boot.
	Slow bool `json:"slow,omitempty"`
	// Expected is set if the operator has named it.
	Expected bool `json:"expected,omitempty"`
}

// partAreas has the kinds of part whose features are under another name.
var partAreas = map[string]string{"dimm": "memory", "drive": "storage", "nic": "network"}

// Compare returns the changes for the worse. Those that b.Expect or expect name are marked as expected.
func (b Baseline) Compare(n fleet.Node, expect []string) []Change {
	now := Take(n)
	changes := slices.Concat(b.lostFeatures(now), b.lostParts(now), b.worseProbes(now, n.Summary))
	for i, c := range changes {
		changes[i].Message = nodeapi.Clean(c.Message)
		changes[i].Expected = slices.ContainsFunc(slices.Concat(b.Expect, expect), func(name string) bool {
			name = strings.TrimSpace(name)
			return strings.EqualFold(name, c.Name) || strings.EqualFold(name, c.Area)
		})
	}
	return changes
}

// Awaited lists the probes that could measure before, and have no verdict yet or are about to fail.
// Until they have one, a comparison would be too early.
func (b Baseline) Awaited(s *nodeapi.Summary) (probes []string) {
	for _, p := range s.Probes {
		_, measuredBefore := b.Probes[p.Name]
		if measuredBefore && p.Silence == nil && (p.Status == nodeapi.Unknown && len(p.Findings) == 0 || p.FailsAt != 0) {
			probes = append(probes, p.Name)
		}
	}
	return probes
}

func (b Baseline) lostFeatures(now Baseline) (changes []Change) {
	for _, key := range slices.Sorted(maps.Keys(b.Features)) {
		before, after := b.Features[key], now.Features[key]
		if lost := ruleOf(key); lost != nil && lost(before, after) {
			area, _, _ := strings.Cut(key, ".")
			changes = append(changes, Change{Name: key, Area: area, Message: fmt.Sprintf("%s was %s and is %s", key, before, cmp.Or(after, "gone"))})
		}
	}
	return changes
}

// lostParts goes by the count, so that a part may be replaced, moved or renamed.
func (b Baseline) lostParts(now Baseline) (changes []Change) {
	for _, kind := range slices.Sorted(maps.Keys(b.Parts)) {
		before, after := b.Parts[kind], now.Parts[kind]
		if len(after) >= len(before) {
			continue
		}
		message := fmt.Sprintf("%d of %d parts of kind %s are left", len(after), len(before), kind)
		if gone := slices.DeleteFunc(slices.Clone(before), func(name string) bool { return name == "" || slices.Contains(after, name) }); len(gone) > 0 {
			message += ", without " + strings.Join(gone, ", ")
		}
		changes = append(changes, Change{Name: kind, Area: cmp.Or(partAreas[kind], kind), Message: message})
	}
	return changes
}

// worseProbes finds the new faults, and the probes that can no longer measure. It passes over a
// probe that an operator has silenced or switched off.
func (b Baseline) worseProbes(now Baseline, s *nodeapi.Summary) (changes []Change) {
	for _, p := range s.Probes {
		before, measuredBefore := b.Probes[p.Name]
		after, measured := now.Probes[p.Name]
		if p.Silence != nil {
			continue
		}
		if measuredBefore && !measured {
			changes = append(changes, Change{Name: p.Name, Area: p.Name, Message: fmt.Sprintf("the %s probe could measure, and is now %s", p.Name, p.Status)})
		}
		for _, f := range p.Findings {
			if slow := f.Reason == pluginAway; (f.IsFault() || slow) && after[f.Reason] > before[f.Reason] {
				changes = append(changes, Change{Name: f.Reason, Area: p.Name, Message: fmt.Sprintf("%s is new (%s)", f.Reason, f.Text()), Slow: slow})
				delete(after, f.Reason) // one example is enough
			}
		}
	}
	return changes
}

// Unexpected returns the changes that the operator has not named.
func Unexpected(changes []Change) []Change {
	return slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return c.Expected })
}

// Describe puts changes in one line.
func Describe(changes []Change) string {
	var messages []string
	for _, c := range changes {
		messages = append(messages, c.Message)
	}
	return nodeapi.Clean(strings.Join(messages, "; "))
}
