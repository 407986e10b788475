package main

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"nodefit.io/nodefit/config"
)

// noSuchKey is a key that no release will have.
const noSuchKey = "no-such-key"

// addConfigKeys adds the path of every config key, such as "gates.*.conditions[].type".
// It finds them as a user could, by trying each candidate in each place and
// seeing which the parser calls unknown. The probes must have been added before.
func addConfigKeys(found names, code *source) error {
	top := place{document: "%s"}
	if top.accepts(noSuchKey) {
		return errors.New(`config.Parse no longer says "KEY: unknown", which is how keys are told from mistakes`)
	}
	addKeysAt(found, top, candidateKeys(found, code))
	// Apart from this key, an override holds the top-level ones again.
	if _, err := config.Parse([]byte("overrides: [{nodeSelector: {a: b}}]")); err == nil {
		found.add("config", "overrides[].nodeSelector")
	}
	return nil
}

// candidateKeys returns every yaml tag in the code, and the names of the probes.
func candidateKeys(found names, code *source) []string {
	keys := map[string]bool{}
	for _, s := range code.structs() {
		for i := range s.NumFields() {
			if key, _, _ := strings.Cut(reflect.StructTag(s.Tag(i)).Get("yaml"), ","); key != "" && key != "-" {
				keys[key] = true
			}
		}
	}
	for line := range found {
		if probe, ok := strings.CutPrefix(line, "probe "); ok {
			keys[probe] = true
		}
	}
	return slices.Collect(maps.Keys(keys))
}

func addKeysAt(found names, at place, candidates []string) {
	for _, key := range candidates {
		if !at.accepts(key) {
			continue
		}
		value := at.below(key)
		found.add("config", value.path)
		if value.path == "overrides" {
			continue
		}
		// A place that refuses an unknown key has a fixed set of them.
		for _, inner := range []place{value, value.listItem(), value.mapEntry()} {
			if !inner.accepts(noSuchKey) {
				addKeysAt(found, inner, candidates)
				break
			}
		}
	}
}

// A place is a position in a config file.
type place struct {
	path string
	// document is a whole config, with %s at that position.
	document string
}

func (p place) below(key string) place {
	return place{join(p.path, key), fmt.Sprintf(p.document, "{"+key+": %s}")}
}

func (p place) listItem() place { return place{p.path + "[]", fmt.Sprintf(p.document, "[%s]")} }

func (p place) mapEntry() place { return place{join(p.path, "*"), p.below("any").document} }

// accepts reports whether the parser knows a key here, whatever else it objects to.
func (p place) accepts(key string) bool {
	_, err := config.Parse(fmt.Appendf(nil, p.below(key).document, "null"))
	return err == nil || !strings.Contains(err.Error(), key+": unknown")
}
