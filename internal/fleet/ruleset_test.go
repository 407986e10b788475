package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
)

func TestRulesetsKeepThePreviewsOfDifferentReleasesApart(t *testing.T) {
	closes := []nodeapi.GatePreview{{Gate: "hardware", Causes: []string{"disk"}}}
	var rulesets Rulesets
	add := func(name string, inForce int, newer *nodeapi.RulesetPreview) {
		n := healthyNode(name)
		n.Summary.Ruleset, n.Summary.NewerRuleset = inForce, newer
		rulesets.Add(n)
	}
	add("first-release", 0, nil)
	add("knows-3", 1, &nodeapi.RulesetPreview{Ruleset: 3})
	add("knows-2", 1, &nodeapi.RulesetPreview{Ruleset: 2, WouldClose: closes})
	add("previews-its-own", 2, &nodeapi.RulesetPreview{Ruleset: 2, WouldClose: closes})

	require.Equal(t, Rulesets{InForce: map[int]int{1: 3, 2: 1}, FirstRelease: 1, Newer: []*NewerRuleset{
		{Ruleset: 2, Previewed: 1, WouldClose: []AffectedNode{{Node: "knows-2", Mode: nodeapi.Enforce, Gates: closes}}},
		{Ruleset: 3, Previewed: 1, WouldClose: []AffectedNode{}},
	}}, rulesets)
	assert.Equal(t, 2, rulesets.NotPreviewed(rulesets.Newer[0]))
	assert.Equal(t, 3, rulesets.NotPreviewed(rulesets.Newer[1]))
}
