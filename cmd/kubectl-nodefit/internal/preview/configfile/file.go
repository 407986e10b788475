//go:build linux

// Package configfile reads a config file with the agent's own code, and works
// out from a Node what the file would do there. That code links every probe, so
// this is the only package of the plugin that builds for Linux alone.
package configfile

import (
	"fmt"
	"slices"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/preview"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/helmvalues"
	"nodefit.io/nodefit/internal/pool"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/internal/yamlconf"
)

// maxCached bounds the memory that a file with an override for each node takes.
const maxCached = 64

// A File implements preview.File.
type File struct {
	file   *config.File
	source helmvalues.Source
	// base has the keys that no override may set.
	base verdict.Policy
	// newerKey is a key of the file that the first release does not know, if it has any.
	newerKey     string
	selectorKeys []string
	// cache is by the list of overrides that match.
	cache map[string]*nodeConfig
}

// A nodeConfig is the file with some overrides applied.
type nodeConfig struct {
	policy verdict.Policy
	probes []probeConfig
	// err is set if the overrides are invalid together.
	err error
}

// Load reads a config file, or the config in Helm values, and fails as the agent would.
func Load(path string) (*File, error) {
	data, err := config.Read(path)
	if err != nil {
		return nil, err
	}
	f, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

func parse(data []byte) (*File, error) {
	data, source, err := helmvalues.Config(data)
	if err != nil {
		return nil, err
	}
	file, err := config.Parse(data)
	if err != nil {
		return nil, err
	}
	if err := file.CheckComplete(nil); err != nil {
		return nil, err
	}
	base, err := file.For(nil)
	if err != nil {
		return nil, err
	}
	tree, err := yamlconf.Parse(data)
	if err != nil {
		return nil, err
	}
	return &File{
		file: file, source: source, base: base.Policy, newerKey: newerKey(tree), selectorKeys: selectorKeys(tree), cache: map[string]*nodeConfig{},
	}, nil
}

func newerKey(tree *yamlconf.Tree) string {
	for _, key := range []string{"ruleset", "pools"} {
		if slices.Contains(tree.Keys(), key) {
			return key
		}
	}
	gates := tree.Get("gates")
	for _, name := range gates.Keys() {
		if slices.Contains(gates.Get(name).Keys(), "maxDamaged") {
			return "gates." + name + ".maxDamaged"
		}
	}
	return ""
}

// Ruleset is 1 for a file that names none.
func (f *File) Ruleset() int { return int(f.file.Ruleset()) }

// Notes are those of "nodefit config validate".
func (f *File) Notes() []string { return append(f.source.Notes(), f.file.Notes()...) }

// Forecast says what the file would do to a node.
func (f *File) Forecast(n fleet.Node, agentProblem *fleet.AgentProblem) preview.Forecast {
	var forecast preview.Forecast
	labels := n.Labels
	if f.selectsOnOwnLabels(n) {
		labels = f.labelsUnderFile(n)
	}
	switch c := f.configFor(labels); {
	case c.err != nil:
		forecast.Refused = c.err.Error()
	case n.FirstRelease() && f.newerKey != "":
		forecast.Refused = fmt.Sprintf("it is of the first release, which does not know the key %q", f.newerKey)
	default:
		forecast = forecastNode(c, n, agentProblem)
	}
	forecast.Pool = pool.Of(n.Labels, f.base.Pools.Label)
	return forecast
}

func (f *File) configFor(labels map[string]string) *nodeConfig {
	key := fmt.Sprint(f.file.Matching(labels))
	if c, ok := f.cache[key]; ok {
		return c
	}
	if len(f.cache) == maxCached {
		clear(f.cache)
	}
	resolved, err := f.file.For(labels)
	c := &nodeConfig{err: err}
	if err == nil {
		c.policy, c.probes = resolved.Policy, probeConfigs(resolved)
	}
	f.cache[key] = c
	return c
}
