package config

import (
	"nodefit.io/nodefit/internal/yamlconf"
	"nodefit.io/nodefit/probes"
)

// A File is a valid config, before it is applied to any one node.
type File struct {
	catalog   catalog
	ruleset   probes.Ruleset
	base      *yamlconf.Tree
	overrides []override
}

// For returns the config of a node with these labels. Matching overrides apply
// in order. It fails only if several of them are invalid together.
func (f *File) For(nodeLabels map[string]string) (*Config, error) {
	tree := f.base
	for _, i := range f.Matching(nodeLabels) {
		tree = yamlconf.Merge(tree, f.overrides[i].tree)
	}
	return f.resolve(tree)
}

// Variants returns the config with no override, and then with each on its own.
func (f *File) Variants() ([]*Config, error) {
	var variants []*Config
	for _, o := range append([]override{{}}, f.overrides...) {
		c, err := f.resolve(yamlconf.Merge(f.base, o.tree))
		if err != nil {
			return nil, err
		}
		variants = append(variants, c)
	}
	return variants, nil
}
