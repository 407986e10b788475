package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/yamlconf"
)

// An override is laid over the rest of the file on the nodes that it selects.
type override struct {
	selector map[string]string
	tree     *yamlconf.Tree
}

func parseOverride(entry *yamlconf.Tree) (override, error) {
	o := override{tree: entry.Without("nodeSelector")}
	if err := yamlconf.Decode(entry.Get("nodeSelector"), &o.selector); err != nil {
		return o, err
	}
	if len(o.selector) == 0 {
		return o, entry.Errorf("needs a nodeSelector with at least one label")
	}
	for _, key := range slices.Sorted(maps.Keys(o.selector)) {
		if err := checkSelector(key, o.selector[key]); err != nil {
			return o, entry.Get("nodeSelector").KeyErrorf(key, "%v", err)
		}
	}
	if nested := entry.Get("overrides"); nested != nil {
		return o, nested.Errorf("overrides do not nest")
	}
	if ruleset := entry.Get("ruleset"); ruleset != nil {
		return o, ruleset.Errorf("cannot be set in an override, since it also sets the budget's defaults, on which all agents must agree")
	}
	gates := entry.Get("gates")
	for _, name := range gates.Keys() {
		for _, key := range []string{"maxTainted", "poolLabel"} {
			if budget := gates.Get(name).Get(key); budget != nil {
				return o, budget.Errorf("cannot be set in an override, since all agents must agree on a budget")
			}
		}
	}
	return o, nil
}

// checkSelector refuses a label that no Node can have, since its override would silently never apply.
func checkSelector(key, value string) error {
	if problems := content.IsLabelKey(key); len(problems) > 0 {
		return fmt.Errorf("not a label key: %s", problems[0])
	}
	if len(content.IsLabelValue(value)) > 0 {
		return fmt.Errorf("%.80q is not a label value", value)
	}
	if strings.HasPrefix(key, nodeapi.GateLabelPrefix) {
		return errors.New("a gate's state cannot choose the config that decides it")
	}
	return nil
}

// Matching says which overrides, counted from 0, apply to a node with these labels.
func (f *File) Matching(nodeLabels map[string]string) []int {
	var matching []int
	for i, o := range f.overrides {
		matches := true
		for key, want := range o.selector {
			value, ok := nodeLabels[key]
			matches = matches && ok && value == want
		}
		if matches {
			matching = append(matching, i)
		}
	}
	return matching
}
