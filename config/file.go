package config

import (
	"fmt"

	"nodefit.io/nodefit/internal/yamlconf"
	"nodefit.io/nodefit/probes"
)

// A File is a valid config, before it is applied to any one node.
type File struct {
	catalog catalog
	ruleset probes.Ruleset
	// text is the file in UTF-8, and whole is its content. base leaves out the overrides.
	text        []byte
	whole, base *yamlconf.Tree
	overrides   []override
	notes       []string
}

// For returns the config of a node with these labels. Matching overrides apply
// in order. It fails only if several of them are invalid together.
func (f *File) For(nodeLabels map[string]string) (*Config, error) {
	matching := f.Matching(nodeLabels)
	if len(matching) > maxMatching {
		return nil, fmt.Errorf("%d overrides match one node, and the limit is %d", len(matching), maxMatching)
	}
	tree := f.base
	for _, i := range matching {
		tree = yamlconf.Merge(tree, f.overrides[i].tree)
		if err := checkSize(tree); err != nil {
			return nil, err
		}
	}
	if err := checkLimits(tree); err != nil {
		return nil, err
	}
	return f.resolve(tree)
}

// Ruleset returns the ruleset that is in force under the file.
func (f *File) Ruleset() probes.Ruleset { return f.ruleset }

// Class returns the requirements of one of labels.classes, as they are written outside any override.
func (f *File) Class(name string) string { return f.base.Get("labels").Get("classes").Get(name).Text() }
