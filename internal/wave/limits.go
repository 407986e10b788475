package wave

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"nodefit.io/nodefit/internal/maintenance"
)

// limits are a Spec's, with the percentages worked out.
type limits struct {
	total maintenance.Limit
	// groups has a limit for each label selector, such as "rack=7", or "!rack" for the nodes that have no rack.
	groups map[string]maintenance.Limit
	keys   []string
}

func newLimits(targets []maintenance.Target, s Spec) (limits, error) {
	among, err := labels.Parse(s.Among)
	if err != nil {
		return limits{}, fmt.Errorf("--among: %w", err)
	}
	if s.IgnoreOtherRuns {
		among = labels.Nothing()
	}
	l := limits{
		total:  maintenance.Limit{Name: "--max-unavailable " + s.MaxUnavailable.String(), Selector: among, Max: max(1, s.MaxUnavailable.Of(len(targets)))},
		groups: map[string]maintenance.Limit{}, keys: slices.Sorted(maps.Keys(s.MaxPer)),
	}
	for key, share := range s.MaxPer {
		sizes := map[string]int{}
		for _, t := range targets {
			sizes[groupOf(t, key)]++
		}
		for group, size := range sizes {
			selector, err := labels.Parse(group)
			if err != nil {
				return limits{}, fmt.Errorf("--max-per: %w", err)
			}
			l.groups[group] = maintenance.Limit{Name: fmt.Sprintf("--max-per %s=%s", key, share), Selector: selector, Max: max(1, share.Of(size))}
		}
	}
	return l, nil
}

// checkLabels finds the mistakes that would leave a limit without effect.
func (l limits) checkLabels(targets []maintenance.Target, s Spec) error {
	for _, key := range l.keys {
		if !slices.ContainsFunc(targets, func(t maintenance.Target) bool { return labels.Set(t.Labels).Has(key) }) {
			return fmt.Errorf("--max-per: none of these nodes has the label %q", key)
		}
	}
	for _, t := range targets {
		if s.Among != "" && !l.total.Selector.Matches(labels.Set(t.Labels)) {
			return fmt.Errorf("--among must match every node of the wave, and %s is not in %q", t.Name, s.Among)
		}
	}
	return nil
}

func groupOf(t maintenance.Target, key string) string {
	if value, ok := t.Labels[key]; ok {
		return key + "=" + value
	}
	return "!" + key
}

// of returns the limits that a node comes under.
func (l limits) of(t maintenance.Target) []maintenance.Limit {
	all := []maintenance.Limit{l.total}
	for _, key := range l.keys {
		all = append(all, l.groups[groupOf(t, key)])
	}
	return all
}
