package config

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/probeconf"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/internal/yamlconf"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/custom"
)

// customSettings are the keys of a custom probe, beside the common ones.
type customSettings struct {
	Condition conditionSettings `yaml:"condition"`
	Checks    custom.Config     `yaml:",inline"`
}

type conditionSettings struct {
	Type          string `yaml:"type"`
	Polarity      string `yaml:"polarity"`
	HealthyReason string `yaml:"healthyReason"`
}

const (
	trueIsHealthy = "trueIsHealthy"
	trueIsProblem = "trueIsProblem"
)

// kubeletConditions belong to Kubernetes, which acts on them.
var kubeletConditions = []string{"Ready", "MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"}

func (c *conditionSettings) SetDefaults() { c.Polarity = trueIsHealthy }

func (c *conditionSettings) Validate() error {
	if problems := content.IsLabelKey(c.Type); c.Type != "" && len(problems) > 0 {
		return probes.Invalid("type", "%.80q is not a condition type: %s", c.Type, problems[0])
	}
	if slices.Contains(kubeletConditions, c.Type) {
		return probes.Invalid("type", "%s belongs to Kubernetes", c.Type)
	}
	if problems := content.IsCIdentifier(c.HealthyReason); c.HealthyReason != "" && len(problems) > 0 {
		return probes.Invalid("healthyReason", "%.80q is not one CamelCase word", c.HealthyReason)
	}
	return oneOf("polarity", c.Polarity, trueIsHealthy, trueIsProblem)
}

func (c conditionSettings) policy(probe string) verdict.ConditionPolicy {
	if c.Type == "" { // "node-local-dns" gives NodeLocalDnsReady
		c.Type = nodeapi.Prefix
		for word := range strings.FieldsFuncSeq(probe, func(r rune) bool { return r == '-' }) {
			c.Type += strings.ToUpper(word[:1]) + word[1:]
		}
		c.Type += "Ready"
	}
	return verdict.ConditionPolicy{Type: c.Type, TrueIsProblem: c.Polarity == trueIsProblem, HealthyReason: c.HealthyReason}
}

// readCustom reads the entries under "custom".
func readCustom(c catalog, entries *yamlconf.Tree, damping verdict.Damping) ([]Probe, error) {
	taken := map[string]bool{nodeapi.ReadyCondition: true}
	for _, d := range c.reserved {
		taken[conditionType(d)] = true
	}
	names := entries.Keys()
	list := make([]Probe, 0, len(names))
	for _, name := range names {
		tree := entries.Get(name)
		if slices.ContainsFunc(c.reserved, func(d probes.Definition) bool { return d.Name == name }) {
			return nil, tree.Errorf("is the name of a built-in probe")
		}
		p, err := c.cache.read(cacheKey{name: name, custom: true}, tree, damping, func() (Probe, error) { return readOneCustom(name, tree, damping) })
		if err != nil {
			return nil, err
		}
		if taken[p.condition()] {
			return nil, tree.KeyErrorf("condition.type", "%s is already taken", p.condition())
		}
		taken[p.condition()] = true
		list = append(list, p)
	}
	return list, nil
}

func readOneCustom(name string, tree *yamlconf.Tree, damping verdict.Damping) (Probe, error) {
	if err := checkName(tree, name); err != nil {
		return Probe{}, err
	}
	d := probes.Definition{
		Name: name,
		New:  probes.Using(func(env probes.Env, s customSettings) probes.Probe { return custom.New(env, name, s.Checks) }),
	}
	e, err := probeconf.Read(d, tree, damping)
	if err != nil {
		return Probe{}, err
	}
	s := e.Builder.Settings().(*customSettings)
	if err := s.Checks.Validate(); err != nil { // an empty entry has not been through Decode
		return Probe{}, tree.Errorf("%v", err)
	}
	// A custom probe's reasons and condition are known only once its settings are.
	d.Reasons = s.Checks.Reasons()
	e.Policy.Reasons, e.Policy.Condition = d.Reasons, s.Condition.policy(name)
	if err := probeconf.CheckSeverities(tree, d.Reasons); err != nil && !s.Checks.NamesOwnReasons() {
		return Probe{}, err
	}
	return newProbe(d, e), nil
}

// maxName leaves room for what label, annotation, taint and Lease names add to it.
const maxName = 40

// checkName checks the name of a gate or a custom probe.
func checkName(tree *yamlconf.Tree, name string) error {
	if len(content.IsDNS1123Label(name)) > 0 || len(name) > maxName {
		return tree.Errorf("a name is up to %d lower-case letters, digits and dashes", maxName)
	}
	return nil
}
