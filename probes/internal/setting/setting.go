// Package setting checks the kinds of setting that several probes have.
package setting

import (
	"path"
	"slices"

	"nodefit.io/nodefit/probes"
)

// Paths checks that each name is an absolute path.
func Paths(key string, names ...string) error {
	for _, name := range names {
		if !path.IsAbs(name) {
			return probes.Invalid(key, "%q is not an absolute path", name)
		}
	}
	return nil
}

// OptionalPath checks a path that may be left empty.
func OptionalPath(key, name string) error {
	if name == "" {
		return nil
	}
	return Paths(key, name)
}

// Patterns checks that each is a shell pattern, such as "eno*".
func Patterns(key string, patterns []string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return probes.Invalid(key, "%q is not a pattern such as name*", pattern)
		}
	}
	return nil
}

// Matches reports whether a name matches any of the patterns.
func Matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return matches
	})
}
