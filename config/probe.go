package config

import (
	"fmt"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/probeconf"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/internal/yamlconf"
	"nodefit.io/nodefit/probes"
)

// A Probe is one probe with its settings, ready to be built.
type Probe struct {
	Name              string
	Interval, Timeout time.Duration
	Reasons           []*probes.Reason
	Metrics           []*probes.Metric
	// New builds it.
	New func(probes.Env) probes.Probe

	entry probeconf.Entry
	// gate is its default gate, if any.
	gate string
}

func newProbe(d probes.Definition, e probeconf.Entry) Probe {
	return Probe{
		Name:     d.Name,
		Interval: e.Interval,
		Timeout:  e.Timeout,
		Reasons:  d.Reasons,
		Metrics:  d.Metrics,
		New:      e.Builder.Build,
		entry:    e,
		gate:     d.Gate,
	}
}

// HasCondition is false for a probe that only declares features.
func (p Probe) HasCondition() bool { return p.condition() != "" }

// BuildsLike reports whether a probe built from p can stand in for one built from q.
func (p Probe) BuildsLike(q Probe) bool {
	if p.entry.Builder == nil || q.entry.Builder == nil { // not made from a file, so it has no settings
		return p.Name == q.Name && p.entry.Builder == q.entry.Builder
	}
	return p.entry.BuildsLike(q.entry)
}

func (p Probe) condition() string { return p.entry.Policy.Condition.Type }

// since is the ruleset that brought the probe.
func (p Probe) since() probes.Ruleset { return max(p.entry.Policy.Ruleset, probes.FirstRuleset) }

// A probeSet is every probe of one config, whether it is switched on or not.
type probeSet struct {
	all []Probe
	// displaced are the probes that are left out in favour of one of the user's.
	displaced []displacement
}

// A displacement is a probe that does not run, because another has its name or its condition.
type displacement struct{ name, by string }

func (d displacement) String() string {
	return fmt.Sprintf("the built-in probe %s does not run, because your probe %s has its name or its condition; rename yours to have both", d.name, d.by)
}

func (s *probeSet) displacementOf(name string) (displacement, bool) {
	if i := slices.IndexFunc(s.displaced, func(d displacement) bool { return d.name == name }); i >= 0 {
		return s.displaced[i], true
	}
	return displacement{}, false
}

// resolveProbes reads the settings of the catalog's probes, and adds the custom ones.
func resolveProbes(c catalog, tree *yamlconf.Tree, s settings) (*probeSet, error) {
	custom, err := readCustom(c, tree.Get("custom"), s.Damping)
	if err != nil {
		return nil, err
	}
	set := &probeSet{all: make([]Probe, 0, len(c.definitions)+1+len(custom)), displaced: slices.Clone(c.displaced)}
	for _, d := range c.definitions {
		if i := slices.IndexFunc(custom, func(p Probe) bool { return clashes(d, p.Name, p.condition()) }); i >= 0 {
			set.displaced = append(set.displaced, displacement{name: d.Name, by: custom[i].Name})
			continue
		}
		entry := s.Probes[d.Name]
		p, err := c.cache.read(cacheKey{name: d.Name}, entry, s.Damping, func() (Probe, error) { return readBuiltin(d, entry, s.Damping) })
		if err != nil {
			return nil, err
		}
		set.all = append(set.all, p)
	}
	if err := set.checkNames(tree.Get("probes")); err != nil {
		return nil, err
	}
	set.all = append(append(set.all, s.Labels.featureFilesProbe()), custom...)
	return set, nil
}

func readBuiltin(d probes.Definition, tree *yamlconf.Tree, damping verdict.Damping) (Probe, error) {
	e, err := probeconf.Read(d, tree, damping)
	if err != nil {
		return Probe{}, err
	}
	return newProbe(d, e), probeconf.CheckSeverities(tree, d.Reasons)
}

// checkNames refuses settings for a probe that is not in the set.
func (s *probeSet) checkNames(entries *yamlconf.Tree) error {
	known := names(s.all)
	for _, name := range entries.Keys() {
		if slices.Contains(known, name) {
			continue
		}
		if d, ok := s.displacementOf(name); ok {
			return entries.Get(name).Errorf("%v", d)
		}
		return entries.Get(name).Errorf("unknown probe%s", yamlconf.Suggest(name, known))
	}
	return nil
}

func names(list []Probe) []string {
	names := make([]string, len(list))
	for i, p := range list {
		names[i] = p.Name
	}
	return names
}
