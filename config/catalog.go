package config

import (
	"fmt"
	"slices"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/probeconf"
	"nodefit.io/nodefit/probes"
)

// A catalog is the probes that a program has: the built-in ones, and those that its main adds.
//
// A release that adds a built-in probe must not break a user whose own probe
// already has that name or that condition. So the user's probe wins: a custom
// one over one that main adds, and both over a built-in. Only the built-ins of
// the first release are never left out, since no user's probe could have their names.
type catalog struct {
	definitions []probes.Definition
	// reserved are the definitions whose names and conditions no other probe may take.
	reserved []probes.Definition
	// displaced are the built-ins that are left out in favour of a probe that main adds.
	displaced []displacement
	// cache is set only while a file's variants are checked.
	cache probeCache
}

func newCatalog(builtins, extra []probes.Definition) (catalog, error) {
	c := catalog{reserved: []probes.Definition{{Name: featureFilesName}}}
	for _, d := range builtins {
		i := slices.IndexFunc(extra, func(e probes.Definition) bool { return clashes(d, e.Name, conditionType(e)) })
		switch {
		case d.Ruleset <= probes.FirstRuleset:
			c.reserved = append(c.reserved, d)
		case i >= 0:
			c.displaced = append(c.displaced, displacement{name: d.Name, by: extra[i].Name})
			continue
		}
		c.definitions = append(c.definitions, d)
	}
	for i, e := range extra {
		if err := probeconf.Validate(e); err != nil {
			return catalog{}, err
		}
		for _, d := range slices.Concat(c.reserved, extra[:i]) {
			if clashes(d, e.Name, conditionType(e)) {
				return catalog{}, fmt.Errorf("the definition of probe %q: probe %q already has its name or its condition", e.Name, d.Name)
			}
		}
	}
	c.definitions = append(c.definitions, extra...)
	return c, nil
}

// clashes reports whether a definition has this name, or this condition type.
func clashes(d probes.Definition, name, condition string) bool {
	return d.Name == name || condition != "" && conditionType(d) == condition
}

func conditionType(d probes.Definition) string {
	if d.Condition == "" {
		return ""
	}
	return nodeapi.Prefix + d.Condition
}
