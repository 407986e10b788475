package config

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
)

// budgetDefaults are the limits that apply where the file sets none. A row holds
// from its ruleset on. Never change one that has been released: add another.
var budgetDefaults = []budgetDefault{
	{since: probes.FirstRuleset, maxTainted: percent(10)},
	{since: 2, maxTainted: percent(10), maxDamaged: new(percent(10)), maxInPool: new(percent(50)), excuseAbsent: true},
}

// A budgetDefault has the fields of a [verdict.Budget], which explains them.
type budgetDefault struct {
	since                 probes.Ruleset
	maxTainted            nodeapi.Limit
	maxDamaged, maxInPool *nodeapi.Limit
	excuseAbsent          bool
}

func percent(n int) nodeapi.Limit { return nodeapi.Limit{N: n, Percent: true} }

func defaultBudget(ruleset probes.Ruleset) (budget budgetDefault) {
	for _, row := range budgetDefaults {
		if row.since <= ruleset {
			budget = row
		}
	}
	return budget
}

// poolSettings are the keys under "pools".
type poolSettings struct {
	Label      string         `yaml:"label"`
	MaxTainted *nodeapi.Limit `yaml:"maxTainted"`
}

func (p *poolSettings) Validate() error {
	if strings.HasPrefix(p.Label, nodeapi.GateLabelPrefix) {
		return probes.Invalid("label", "a gate's state is not a pool")
	}
	return checkPoolLabel("label", p.Label)
}

func checkPoolLabel(key, label string) error {
	if problems := content.IsLabelKey(label); label != "" && len(problems) > 0 {
		return probes.Invalid(key, "%.80q is not a label key: %s", label, problems[0])
	}
	return nil
}

// budget fills in the limits that the file leaves out.
func (g *gateSettings) budget(pools poolSettings, ruleset probes.Ruleset) verdict.Budget {
	defaults := defaultBudget(ruleset)
	// The user's own maxTainted also moves the other defaults. So 0 still never
	// taints, and 100% still has no limit.
	if g.MaxTainted != nil && defaults.maxDamaged != nil {
		defaults.maxDamaged = g.MaxTainted
	}
	if g.MaxTainted != nil && g.MaxTainted.Unlimited() {
		defaults.maxInPool = nil
	}
	return verdict.Budget{
		Max:          *cmp.Or(g.MaxTainted, &defaults.maxTainted),
		MaxDamaged:   cmp.Or(g.MaxDamaged, defaults.maxDamaged),
		PoolLabel:    g.PoolLabel,
		MaxInPool:    cmp.Or(pools.MaxTainted, defaults.maxInPool),
		ExcuseAbsent: defaults.excuseAbsent,
	}
}
