package config

import (
	"maps"
	"slices"

	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/internal/yamlconf"
)

// A variant is the config with no override, or with one on its own.

// Variants returns the config with no override, and then with each on its own.
// Overrides that say the same share one Config.
func (f *File) Variants() ([]*Config, error) {
	var variants []*Config
	made := map[yamlconf.Digest]*Config{}
	for _, o := range append([]override{{}}, f.overrides...) {
		digest := o.tree.Digest()
		if made[digest] == nil {
			c, err := f.resolve(yamlconf.Merge(f.base, o.tree))
			if err != nil {
				return nil, err
			}
			made[digest] = c
		}
		variants = append(variants, made[digest])
	}
	return variants, nil
}

// Notes returns the notes of all the file's [File.Variants], each once, sorted.
func (f *File) Notes() []string { return slices.Clone(f.notes) }

// checkVariants resolves each variant, and keeps only its notes.
func (f *File) checkVariants() error {
	overrides, err := f.distinctOverrides()
	if err != nil {
		return err
	}
	checking := *f
	checking.catalog.cache = probeCache{}
	notes := map[string]bool{}
	for _, o := range append([]*yamlconf.Tree{nil}, overrides...) {
		tree := yamlconf.Merge(f.base, o)
		if o != nil && !changesGates(f.base, o) {
			if err := checking.checkApartFromGates(tree); err != nil {
				return err
			}
			continue
		}
		c, err := checking.resolve(tree)
		if err != nil {
			return err
		}
		for _, note := range c.Notes {
			notes[note] = true
		}
	}
	f.notes = slices.Sorted(maps.Keys(notes))
	return nil
}

// changesGates is false if an override leaves the gates, and so the notes, as they are in base.
// Most do, and the gates are the slowest part to resolve.
func changesGates(base, override *yamlconf.Tree) bool {
	for _, section := range []string{"probes", "custom"} {
		for _, name := range override.Get(section).Keys() {
			entry := override.Get(section).Get(name)
			isNew := section == "custom" && base.Get(section).Get(name) == nil
			if isNew || entry.Get("enabled") != nil || entry.Get("condition") != nil {
				return true
			}
		}
	}
	return override.Get("gates") != nil || override.Get("taints") != nil || override.Get("acceptance") != nil
}

func (f *File) checkApartFromGates(tree *yamlconf.Tree) error {
	s := yamlconf.Defaults[settings]()
	if err := yamlconf.Decode(tree, &s); err != nil {
		return err
	}
	_, err := resolveProbes(f.catalog, tree, s)
	return err
}

// distinctOverrides returns the settings of the overrides, without repeats. It checks them
// against the limits first, so that a file which passes one is refused before any slow work.
func (f *File) distinctOverrides() ([]*yamlconf.Tree, error) {
	var distinct []*yamlconf.Tree
	seen := map[yamlconf.Digest]bool{}
	limits, err := newVariantLimits(f.base)
	if err != nil {
		return nil, err
	}
	for _, o := range f.overrides {
		digest := o.tree.Digest()
		if seen[digest] {
			continue
		}
		seen[digest] = true
		if err := limits.check(o.tree); err != nil {
			return nil, err
		}
		distinct = append(distinct, o.tree)
	}
	return distinct, nil
}

// A probeCache holds the probes of the variant with no override. Every other variant then reads
// only the entries that its override changes.
type probeCache map[cacheKey]cachedProbe

// maxCached has room for the probes of one variant. Overrides may add any number of others.
const maxCached = 2 * maxCustomProbes

type cacheKey struct {
	name   string
	custom bool
}

type cachedProbe struct {
	tree    *yamlconf.Tree
	damping verdict.Damping
	probe   Probe
}

// read returns the cached probe if it was read from the same entry, and otherwise calls readNow.
// A nil cache always calls it.
func (c probeCache) read(key cacheKey, entry *yamlconf.Tree, damping verdict.Damping, readNow func() (Probe, error)) (Probe, error) {
	cached, found := c[key]
	if found && cached.tree == entry && cached.damping == damping {
		return cached.probe, nil
	}
	if found && cached.tree == entry && entry.Get("damping") == nil {
		cached.probe.entry.Policy.Damping = damping
		return cached.probe, nil
	}
	p, err := readNow()
	if c != nil && !found && err == nil && len(c) < maxCached {
		c[key] = cachedProbe{entry, damping, p}
	}
	return p, err
}
