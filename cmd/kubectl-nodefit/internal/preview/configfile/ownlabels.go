//go:build linux

package configfile

import (
	"maps"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/yamlconf"
)

// selectorKeys lists the labels on which the file's overrides select, once each.
func selectorKeys(tree *yamlconf.Tree) (keys []string) {
	for _, override := range tree.Get("overrides").Items() {
		keys = append(keys, override.Get("nodeSelector").Keys()...)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// selectsOnOwnLabels reports whether an override selects on a label that the node's agent sets, or would.
func (f *File) selectsOnOwnLabels(n fleet.Node) bool {
	return n.Summary != nil && slices.ContainsFunc(f.selectorKeys, func(key string) bool {
		return strings.HasPrefix(key, f.base.Labels.Prefix) || slices.Contains(n.Summary.Owns.Labels, key)
	})
}

// labelsUnderFile returns a node's labels once its agent has applied the file, which may define new classes.
// A label that the agent holds goes on selecting its override.
func (f *File) labelsUnderFile(n fleet.Node) map[string]string {
	features := n.Features()
	if len(features) == 0 {
		return n.Labels
	}
	others := maps.Clone(n.Labels)
	for _, key := range n.Summary.Owns.Labels {
		delete(others, key)
	}
	labels := f.base.Labels.Render(features)
	maps.Copy(labels, others) // the agent never changes someone else's label
	if f.Ruleset() > 1 {
		maps.Copy(labels, n.Summary.Held.Labels)
	}
	return labels
}
