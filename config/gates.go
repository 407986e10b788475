package config

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/internal/yamlconf"
	"nodefit.io/nodefit/probes"
)

// gateSettings are the keys of a gate.
type gateSettings struct {
	Enabled        bool                `yaml:"enabled"`
	Probes         []string            `yaml:"probes"`
	Conditions     []requiredCondition `yaml:"conditions"`
	Lifecycle      string              `yaml:"lifecycle"`
	FailOn         probes.Severity     `yaml:"failOn"`
	OnUnknown      string              `yaml:"onUnknown"`
	UnknownTimeout time.Duration       `yaml:"unknownTimeout"`
	PendingTimeout time.Duration       `yaml:"pendingTimeout"`
	Effect         string              `yaml:"effect"`
	Scope          string              `yaml:"scope"`
	MaxTainted     *nodeapi.Limit      `yaml:"maxTainted"`
	MaxDamaged     *nodeapi.Limit      `yaml:"maxDamaged"`
	PoolLabel      string              `yaml:"poolLabel"`
}

func (g *gateSettings) SetDefaults() {
	*g = gateSettings{
		Enabled:        true,
		Lifecycle:      "continuous",
		FailOn:         probes.Fail,
		OnUnknown:      "open",
		UnknownTimeout: 5 * time.Minute,
		PendingTimeout: 15 * time.Minute,
		Effect:         "NoSchedule",
		Scope:          "node",
	}
}

func (g *gateSettings) Validate() error {
	for _, err := range []error{
		oneOf("lifecycle", g.Lifecycle, "continuous", "startup"),
		oneOf("failOn", g.FailOn, probes.Fail, probes.Warn),
		oneOf("onUnknown", g.OnUnknown, "open", "hold"),
		oneOf("effect", g.Effect, "NoSchedule", "PreferNoSchedule", "NoExecute"),
		oneOf("scope", g.Scope, "node", "device"),
	} {
		if err != nil {
			return err
		}
	}
	if g.Scope == "device" && g.Effect == "PreferNoSchedule" {
		return probes.Invalid("scope", "a device's taint is always NoSchedule, which is stricter than this gate's effect")
	}
	return checkPoolLabel("poolLabel", g.PoolLabel)
}

// requiredCondition is written as a type alone, as "Type=False", or with both keys.
type requiredCondition struct {
	Type   string `yaml:"type"`
	Status string `yaml:"status"`
}

func (c *requiredCondition) SetDefaults() { c.Status = verdict.StatusTrue }

func (c *requiredCondition) UnmarshalText(text []byte) error {
	kind, status, ok := strings.Cut(string(text), "=")
	c.Type = kind
	if ok {
		c.Status = status
	}
	return c.Validate()
}

func (c *requiredCondition) Validate() error {
	if c.Type == "" || c.Type != nodeapi.Clean(c.Type) {
		return probes.Invalid("type", "must name a Node condition")
	}
	if strings.HasPrefix(c.Type, nodeapi.Prefix) {
		return probes.Invalid("type", "%s is one of ours: name its probe under probes", c.Type)
	}
	for _, status := range []string{verdict.StatusTrue, verdict.StatusFalse} {
		if strings.EqualFold(c.Status, status) {
			c.Status = status
		}
	}
	return oneOf("status", c.Status, verdict.StatusTrue, verdict.StatusFalse)
}

// resolveGates merges the file's gates over the default ones of a ruleset.
func resolveGates(entries *yamlconf.Tree, set *probeSet, s settings, ruleset probes.Ruleset) ([]verdict.GatePolicy, error) {
	var defaultGates []string
	members := map[string][]string{}
	for _, p := range set.all {
		if p.gate == "" {
			continue
		}
		defaultGates = append(defaultGates, p.gate)
		if p.since() <= ruleset {
			members[p.gate] = append(members[p.gate], p.Name)
		}
	}
	if s.Acceptance.Enabled {
		defaultGates = append(defaultGates, nodeapi.AcceptanceName)
	}
	gateable := names(slices.DeleteFunc(slices.Clone(set.all), func(p Probe) bool { return !p.HasCondition() }))
	var gates []verdict.GatePolicy
	for _, name := range distinct(slices.Concat(defaultGates, entries.Keys())) {
		tree := entries.Get(name)
		g := yamlconf.Defaults[gateSettings]()
		g.Probes = members[name]
		waitsForTests := s.Acceptance.Enabled && name == nodeapi.AcceptanceName
		if waitsForTests {
			g.UnknownTimeout = acceptanceTimeout
		}
		if err := yamlconf.Decode(tree, &g); err != nil {
			return nil, err
		}
		if err := checkName(tree, name); err != nil {
			return nil, err
		}
		// The acceptance gate's settings may be there for the nodes on which an override switches it on.
		if !slices.Contains(defaultGates, name) && name != nodeapi.AcceptanceName && g.Enabled && len(g.Probes)+len(g.Conditions) == 0 {
			return nil, tree.Errorf("a new gate needs probes or conditions%s", yamlconf.Suggest(name, distinct(defaultGates)))
		}
		for _, key := range []string{s.Taints.Pending(name), s.Taints.Failed(name)} {
			if problems := content.IsLabelKey(key); len(problems) > 0 {
				return nil, tree.Errorf("%q is not a taint key: %s", key, problems[0])
			}
		}
		if err := checkMembers(tree.Get("probes"), g.Probes, gateable, set); err != nil {
			return nil, err
		}
		policy := g.policy(name, set.all, g.budget(s.Pools, ruleset))
		if waitsForTests {
			policy.Probes = append(policy.Probes, nodeapi.AcceptanceName)
		}
		if g.Enabled && len(policy.Probes)+len(policy.Conditions) > 0 {
			gates = append(gates, policy)
		}
	}
	return gates, nil
}

// checkMembers refuses a gate's list if it names anything but the known probes, which are those with a condition.
func checkMembers(list *yamlconf.Tree, members, known []string, set *probeSet) error {
	for i, name := range members {
		if slices.Contains(known, name) {
			continue
		}
		if d, ok := set.displacementOf(name); ok {
			return list.Item(i).Errorf("%v", d)
		}
		return list.Item(i).Errorf("no probe is called %.40q%s", name, yamlconf.Suggest(name, known))
	}
	return nil
}

func (g *gateSettings) policy(name string, all []Probe, budget verdict.Budget) verdict.GatePolicy {
	policy := verdict.GatePolicy{
		Name:           name,
		StartupOnly:    g.Lifecycle == "startup",
		FailOnWarn:     g.FailOn == probes.Warn,
		HoldOnUnknown:  g.OnUnknown == "hold",
		UnknownTimeout: g.UnknownTimeout,
		PendingTimeout: g.PendingTimeout,
		Effect:         g.Effect,
		DeviceScope:    g.Scope == "device",
		Budget:         budget,
	}
	for _, p := range all {
		if p.entry.Enabled && slices.Contains(g.Probes, p.Name) {
			policy.Probes = append(policy.Probes, p.Name)
		}
	}
	for _, c := range g.Conditions {
		policy.Conditions = append(policy.Conditions, verdict.RequiredCondition(c))
	}
	return policy
}

// distinct drops repeats and keeps the order.
func distinct(list []string) []string {
	var once []string
	for _, item := range list {
		if !slices.Contains(once, item) {
			once = append(once, item)
		}
	}
	return once
}
