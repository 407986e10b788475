package config

import (
	"nodefit.io/nodefit/internal/yamlconf"
)

// With those of package yamlconf, these limits keep what any config costs under 64 MiB and a few
// seconds. The manual lists them all. Sizes are as yamlconf.Tree.Size counts them.
const (
	maxOverrides = 10_000
	// maxOverrideWork bounds the time that it takes to check the overrides. Each one that says
	// something new costs the size of its variant, and more if patterns or gates must be made again.
	maxOverrideWork = 96 << 20

	// The rest are for the settings of one node.
	maxMatching     = 1000
	maxSettingsSize = 512 << 10
	maxCustomProbes = 256
	maxCustomChecks = 1024
	maxPatternsSize = 8 << 20
	maxGates        = 64
	// maxGatesSize keeps the gates from filling the Node's annotations, which hold 256 KiB.
	maxGatesSize = 64 << 10
)

// checkLimits refuses the settings of one node if they pass a limit. It comes before they are
// decoded, since that is what costs the memory.
func checkLimits(tree *yamlconf.Tree) error {
	if err := checkSize(tree); err != nil {
		return err
	}
	patterns, err := patternsSize(tree.Get("custom"), tree.Get("custom").Keys())
	if err != nil {
		return err
	}
	return checkCounts(tree, patterns)
}

func checkSize(tree *yamlconf.Tree) error {
	if tree.Size() > maxSettingsSize {
		return tree.Errorf("the settings of one node pass the limit of %d KiB", maxSettingsSize>>10)
	}
	return nil
}

// checkCounts is given the size of the tree's compiled patterns.
func checkCounts(tree *yamlconf.Tree, patterns int) error {
	gates, custom := tree.Get("gates"), tree.Get("custom")
	names := custom.Keys()
	switch {
	case len(gates.Keys()) > maxGates:
		return gates.Errorf("has %d gates, and the limit is %d", len(gates.Keys()), maxGates)
	case gates.Size() > maxGatesSize:
		return gates.Errorf("passes the limit of %d KiB for all gates together", maxGatesSize>>10)
	case len(names) > maxCustomProbes:
		return custom.Errorf("has %d probes, and the limit is %d", len(names), maxCustomProbes)
	case patterns > maxPatternsSize:
		return tooManyPatterns(custom)
	}
	checks := 0
	for _, name := range names {
		checks += max(1, len(custom.Get(name).Get("all").Items()))
	}
	if checks > maxCustomChecks {
		return custom.Errorf("has %d checks, and the limit is %d", checks, maxCustomChecks)
	}
	return nil
}

// variantLimits is checkLimits for one override after another. It also adds up their work.
type variantLimits struct {
	base *yamlconf.Tree
	// patterns is the size of the base's compiled patterns, and dampedPatterns of those in
	// probes that have a damping of their own.
	patterns, dampedPatterns int
	work                     int
}

func newVariantLimits(base *yamlconf.Tree) (*variantLimits, error) {
	l := &variantLimits{base: base}
	custom := base.Get("custom")
	for _, name := range custom.Keys() {
		size, err := patternsSize(custom, []string{name})
		if err != nil {
			return nil, err
		}
		l.patterns += size
		if custom.Get(name).Get("damping") != nil {
			l.dampedPatterns += size
		}
	}
	return l, nil
}

func (l *variantLimits) check(override *yamlconf.Tree) error {
	tree := yamlconf.Merge(l.base, override)
	if err := checkSize(tree); err != nil {
		return err
	}
	changed := override.Get("custom").Keys()
	before, err := patternsSize(l.base.Get("custom"), changed)
	if err != nil {
		return err
	}
	after, err := patternsSize(tree.Get("custom"), changed)
	if err != nil {
		return err
	}
	l.work += tree.Size() + max(before, after)
	if override.Get("damping") != nil {
		l.work += l.dampedPatterns
	}
	if changesGates(l.base, override) {
		// Each gate is compared with each probe.
		const builtinGates, builtinProbes, workOfOne = 8, 16, 32
		l.work += (builtinGates + len(tree.Get("gates").Keys())) * (builtinProbes + len(tree.Get("custom").Keys())) * workOfOne
	}
	if l.work > maxOverrideWork {
		return override.Errorf("the overrides pass the limit of %d MiB of settings to check, since each different one is checked with the rest of the file", maxOverrideWork>>20)
	}
	return checkCounts(tree, l.patterns-before+after)
}
