// Package labels turns the features that probes declare into Node labels that
// the API server is sure to accept. It does no I/O.
package labels

import (
	"maps"
	"path"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
)

const (
	defaultPrefix = "declared.feature.node.kubernetes.io/"
	classPrefix   = "class."
	customPrefix  = "custom."
	// maxRules bounds the patterns and the classes, which are tried whenever a feature changes.
	maxRules = 256
)

// Config is the "labels" section of the config file.
type Config struct {
	// Prefix is the DNS name before every key, with or without its slash.
	Prefix string `yaml:"prefix"`
	// Exclude lists shell patterns, such as "cpu.*", for labels not to publish.
	Exclude []string `yaml:"exclude"`
	// Classes are published as "class.NAME=true" on the nodes that meet them.
	Classes map[string]Class `yaml:"classes"`
}

// SetDefaults sets the prefix that pod specs can rely on in any cluster.
func (c *Config) SetDefaults() { c.Prefix = defaultPrefix }

// Validate checks a Config that was read from the file.
func (c *Config) Validate() error {
	if !validDomain(c.domain()) {
		return probes.Invalid("prefix", "%q is not a lower-case DNS name such as %s", c.Prefix, defaultPrefix)
	}
	if len(c.Exclude) > maxRules {
		return probes.Invalid("exclude", "has %d patterns, and the limit is %d", len(c.Exclude), maxRules)
	}
	if len(c.Classes) > maxRules {
		return probes.Invalid("classes", "has %d classes, and the limit is %d", len(c.Classes), maxRules)
	}
	for _, pattern := range c.Exclude {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
			return probes.Invalid("exclude", "%q is not a pattern such as cpu.*", pattern)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Classes)) {
		if key := classPrefix + name; validName(key) != key {
			return probes.Invalid("classes."+name, "a class name is up to %d letters, digits, dots and dashes, and ends in a letter or digit",
				maxLength-len(classPrefix))
		}
		if len(c.Classes[name].requirements) == 0 {
			return probes.Invalid("classes."+name, "needs requirements, such as %q", classExample)
		}
	}
	return nil
}

// Render returns the labels for the merged features of all probes. A feature
// whose key has a slash is another tool's label, and keeps its own prefix and
// the case of its value. An empty value gives no label.
func (c Config) Render(features map[string]string) map[string]string {
	named := make(map[string]string, len(features)+len(c.Classes))
	// Sort the keys, so that if two become the same label, the same one always wins.
	for _, key := range slices.Sorted(maps.Keys(features)) {
		value := features[key]
		switch domain, name, hasPrefix := strings.Cut(key, "/"); {
		case value == "":
		case !hasPrefix:
			named[validName(key)] = validName(strings.ToLower(value))
		case domain == c.domain():
			// A feature file may add labels under our prefix, but not replace a probe's or set a class.
			name = validName(name)
			if features[name] == "" && !strings.HasPrefix(name, classPrefix) {
				named[name] = validName(value)
			}
		case validDomain(domain):
			named[domain+"/"+validName(name)] = validName(value)
		}
	}
	for name, class := range c.Classes {
		if class.metBy(named) {
			named[validName(classPrefix+name)] = "true"
		}
	}
	labels := make(map[string]string, len(named))
	for name, value := range named {
		key := name
		if !strings.Contains(name, "/") {
			key = c.domain() + "/" + name
		}
		if !c.excludes(name) && !c.excludes(key) {
			labels[key] = value
		}
	}
	return labels
}

func (c Config) domain() string { return strings.TrimSuffix(c.Prefix, "/") }

func (c Config) excludes(key string) bool {
	return slices.ContainsFunc(c.Exclude, func(pattern string) bool {
		matched, _ := path.Match(pattern, key) // Validate has seen the pattern
		return matched
	})
}
