// Package config reads nodefit's config file, and holds the list of probes.
package config

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/probeconf"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/internal/yamlconf"
	"nodefit.io/nodefit/probes"
)

// DefaultHeartbeat is how often an idle agent writes its Node.
const DefaultHeartbeat = 30 * time.Minute

// A Config is the settings in force on one node.
type Config struct {
	Policy verdict.Policy
	// Probes are those that are switched on.
	Probes []Probe
	// Notes are sentences about settings that are valid, but may not do what their author expects.
	Notes []string
}

// Entries returns the probes in the form in which the agent runs them.
func (c *Config) Entries() []probeconf.Entry {
	entries := make([]probeconf.Entry, len(c.Probes))
	for i, p := range c.Probes {
		entries[i] = p.entry
	}
	return entries
}

// settings are the keys of the file.
type settings struct {
	Ruleset    probes.Ruleset            `yaml:"ruleset"`
	Mode       nodeapi.Mode              `yaml:"mode"`
	Heartbeat  time.Duration             `yaml:"heartbeat"`
	Damping    verdict.Damping           `yaml:"damping"`
	Work       workSettings              `yaml:"plannedWork"`
	Taints     verdict.TaintKeys         `yaml:"taints"`
	Labels     labelSettings             `yaml:"labels"`
	Probes     map[string]*yamlconf.Tree `yaml:"probes"`
	Custom     map[string]*yamlconf.Tree `yaml:"custom"`
	Gates      map[string]*yamlconf.Tree `yaml:"gates"`
	Acceptance acceptanceSettings        `yaml:"acceptance"`
	Pools      poolSettings              `yaml:"pools"`
	Overrides  []*yamlconf.Tree          `yaml:"overrides"`
}

// workSettings are the keys under "plannedWork".
type workSettings struct {
	Timeout time.Duration `yaml:"timeout"`
}

func (s *settings) SetDefaults() {
	s.Work.Timeout = time.Hour
	s.Mode = nodeapi.Observe
	s.Heartbeat = DefaultHeartbeat
	s.Damping = verdict.DefaultDamping()
	s.Taints = verdict.TaintKeys{PendingPrefix: nodeapi.DefaultPendingPrefix, FailedPrefix: nodeapi.DefaultFailedPrefix}
}

func (s *settings) Validate() error {
	if s.Heartbeat < time.Second {
		return probes.Invalid("heartbeat", "must be 1s or more")
	}
	if problems := content.IsLabelKey(s.Taints.PendingPrefix); len(problems) > 0 {
		return probes.Invalid("taints.pendingPrefix", "%q is not a taint key: %s", s.Taints.PendingPrefix, problems[0])
	}
	if problems := content.IsLabelKey(s.Taints.Failed("gate")); len(problems) > 0 {
		return probes.Invalid("taints.failedPrefix", "%q and a gate's name do not make a taint key: %s", s.Taints.FailedPrefix, problems[0])
	}
	if s.Taints.Failed("gate") == s.Taints.Pending("gate") {
		return probes.Invalid("taints.failedPrefix", "gives the same keys as pendingPrefix, and autoscalers must tell them apart")
	}
	return oneOf("mode", s.Mode, nodeapi.Observe, nodeapi.Enforce)
}

func oneOf[T ~string](key string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return probes.Invalid(key, "%.40q is not one of %q", value, allowed)
}

// resolve makes a Config of the file's own keys, or of those with overrides laid over them.
func (f *File) resolve(tree *yamlconf.Tree) (*Config, error) {
	s := yamlconf.Defaults[settings]()
	if err := yamlconf.Decode(tree, &s); err != nil {
		return nil, err
	}
	set, err := resolveProbes(f.catalog, tree, s)
	if err != nil {
		return nil, err
	}
	gates, err := resolveGates(tree.Get("gates"), set, s, f.ruleset)
	if err != nil {
		return nil, err
	}
	newestGates, err := resolveGates(tree.Get("gates"), set, s, probes.LatestRuleset())
	if err != nil {
		return nil, err
	}
	c := &Config{Policy: verdict.Policy{
		Mode:        s.Mode,
		Heartbeat:   s.Heartbeat,
		WorkTimeout: s.Work.Timeout,
		Taints:      s.Taints,
		Labels:      s.Labels.Config,
		Gates:       gates,
		Pools:       verdict.Pools{Label: s.Pools.Label},
		Ruleset:     f.ruleset,
		NewestGates: newestGates,
	}}
	for _, p := range set.all {
		if p.entry.Enabled {
			p.entry.Policy.MissingFrom = missingFrom(p, newestGates)
			p.entry.Policy.Custom = s.Custom[p.Name] != nil
			c.Probes = append(c.Probes, p)
			c.Policy.Probes = append(c.Policy.Probes, p.entry.Policy)
		}
	}
	if s.Acceptance.Enabled {
		if err := checkAcceptance(tree, c); err != nil {
			return nil, err
		}
		c.Policy.Acceptance, c.Policy.Probes = true, append(c.Policy.Probes, acceptanceProbe())
	}
	for _, d := range set.displaced {
		c.Policy.Displaced = append(c.Policy.Displaced, d.name)
	}
	c.Notes = notes(set, c.Policy)
	return c, nil
}
