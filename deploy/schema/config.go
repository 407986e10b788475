package main

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/probes"
)

// configDefinitions returns "configKeys" for the whole config, and one definition for each of its
// top-level keys, which an override shares. names has a line such as "config gates.*.conditions[].type"
// for each key that the agent's parser accepts.
func configDefinitions(names string) map[string]*schema {
	top := &schema{}
	for line := range strings.Lines(names) {
		if path, ok := strings.CutPrefix(strings.TrimSpace(line), "config "); ok {
			top.addPath(path)
		}
	}
	describeProbes(top.key("probes"))

	definitions := map[string]*schema{"configKeys": top}
	override := top.key("overrides").Items
	for name, inner := range top.Properties {
		if name != "overrides" {
			definitions["config."+name] = inner
			top.Properties[name] = &schema{Ref: "#/definitions/config." + name}
			override.Properties[name] = top.Properties[name]
		}
	}
	return definitions
}

func (s *schema) addPath(path string) {
	for part := range strings.SplitSeq(path, ".") {
		name, isList := strings.CutSuffix(part, "[]")
		if name == "*" {
			s.Others = cmp.Or(s.Others, &schema{})
			s = s.Others
		} else {
			s = s.key(name)
		}
		if isList {
			s.Items = cmp.Or(s.Items, &schema{})
			s = s.Items
		}
	}
}

// describeProbes adds the built-in probes' reasons. It allows other probes, with any settings,
// since the image may be someone's own build. Only a name that is nearly a built-in's is refused.
func describeProbes(all *schema) {
	all.Others, all.PatternProperties = nil, map[string]bool{}
	for _, d := range config.Builtins() {
		all.PatternProperties["^("+strings.Join(misspellings(d.Name), "|")+")$"] = false
		for _, reason := range append([]*probes.Reason{probes.SourceUnreadable}, d.Reasons...) {
			all.key(d.Name).key("severities").key(reason.Name)
		}
	}
	all.PatternProperties["[A-Z_]"] = false // no probe's name has these
}

// misspellings returns patterns for the slips that are likely in typing a name. A short name
// with one letter changed is as likely to be another probe's, as "tpu" or "nvml" is.
func misspellings(name string) []string {
	const long = 6
	found := map[string]bool{name + "s": true}
	for i := range len(name) {
		before, letter, after := name[:i], name[i:i+1], name[i+1:]
		found[before+letter+letter+after] = true
		if after != "" {
			found[before+after[:1]+letter+after[1:]] = true
		}
		if len(name) >= long {
			found[before+"[^"+letter+"]?"+after] = true
			found[before+"."+letter+after] = true
		}
	}
	delete(found, name) // two like letters were swapped
	return slices.Sorted(maps.Keys(found))
}
