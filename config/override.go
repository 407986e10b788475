package config

import (
	"cmp"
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
	// selector is a list, since a map for each of thousands of overrides would cost megabytes.
	selector []label
	tree     *yamlconf.Tree
}

type label struct{ key, value string }

func parseOverrides(list *yamlconf.Tree) ([]override, error) {
	if n := len(list.Items()); n > maxOverrides {
		return nil, list.Errorf("has %d entries, and the limit is %d", n, maxOverrides)
	}
	overrides := make([]override, len(list.Items()))
	for i, entry := range list.Items() {
		var err error
		if overrides[i], err = parseOverride(entry); err != nil {
			return nil, err
		}
	}
	return overrides, nil
}

func parseOverride(entry *yamlconf.Tree) (override, error) {
	o := override{tree: entry.Without("nodeSelector")}
	var selector map[string]string
	if err := yamlconf.Decode(entry.Get("nodeSelector"), &selector); err != nil {
		return o, err
	}
	if len(selector) == 0 {
		return o, entry.Errorf("needs a nodeSelector with at least one label")
	}
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		if err := checkSelector(key, selector[key]); err != nil {
			return o, entry.Get("nodeSelector").KeyErrorf(key, "%v", err)
		}
		o.selector = append(o.selector, label{key, selector[key]})
	}
	if nested := entry.Get("overrides"); nested != nil {
		return o, nested.Errorf("overrides do not nest")
	}
	if ruleset := entry.Get("ruleset"); ruleset != nil {
		return o, ruleset.Errorf("cannot be set in an override, since it also sets the budget's defaults, on which all agents must agree")
	}
	return o, checkSetsNoBudget(entry)
}

func checkSetsNoBudget(entry *yamlconf.Tree) error {
	budgets := []*yamlconf.Tree{entry.Get("pools")}
	gates := entry.Get("gates")
	for _, name := range gates.Keys() {
		gate := gates.Get(name)
		budgets = append(budgets, gate.Get("maxTainted"), gate.Get("maxDamaged"), gate.Get("poolLabel"))
	}
	if budget := cmp.Or(budgets...); budget != nil {
		return budget.Errorf("cannot be set in an override, since all agents must agree on a budget")
	}
	return nil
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

func (o override) matches(nodeLabels map[string]string) bool {
	for _, want := range o.selector {
		if value, ok := nodeLabels[want.key]; !ok || value != want.value {
			return false
		}
	}
	return true
}

// Matching says which overrides, counted from 0, apply to a node with these labels.
func (f *File) Matching(nodeLabels map[string]string) []int {
	var matching []int
	for i, o := range f.overrides {
		if o.matches(nodeLabels) {
			matching = append(matching, i)
		}
	}
	return matching
}

// A SelectingLabel is a label by which a node matches one or more overrides.
type SelectingLabel struct {
	Value string
	// CanChangeLabels is set if one of them has settings that can change the labels which nodefit sets.
	CanChangeLabels bool
}

// SelectingLabels returns, by key, those of a node's labels that select the overrides which apply to it.
func (f *File) SelectingLabels(nodeLabels map[string]string) map[string]SelectingLabel {
	selecting := map[string]SelectingLabel{}
	for _, i := range f.Matching(nodeLabels) {
		o := f.overrides[i]
		changes := cmp.Or(o.tree.Get("labels"), o.tree.Get("probes"), o.tree.Get("custom")) != nil
		for _, l := range o.selector {
			selecting[l.key] = SelectingLabel{Value: l.value, CanChangeLabels: changes || selecting[l.key].CanChangeLabels}
		}
	}
	return selecting
}
