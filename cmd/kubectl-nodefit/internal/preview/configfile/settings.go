//go:build linux

package configfile

import (
	"reflect"
	"slices"
	"strings"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/internal/yamlconf"
	"nodefit.io/nodefit/probes"
)

// A probeConfig is what the file says of one probe that has a condition.
type probeConfig struct {
	verdict.ProbePolicy
	// expectation is zero for a probe that has no "expect".
	expectation expectation
	// expect has the values under "expect" that are set.
	expect []setting
	// unjudged are the keys of the other settings that differ from their defaults.
	unjudged []string
}

// A setting is one value, and its key below the probe's, such as "expect.count".
type setting struct {
	key   string
	value reflect.Value
}

func probeConfigs(c *config.Config) (list []probeConfig) {
	builtins := config.Builtins()
	for _, e := range c.Entries() {
		if e.Policy.Condition.Type == "" {
			continue
		}
		p := probeConfig{ProbePolicy: e.Policy}
		if !p.Custom {
			i := slices.IndexFunc(builtins, func(d probes.Definition) bool { return d.Name == e.Name })
			p.expectation = expectations[e.Name]
			p.compare(settingsOf(e.Builder), defaultsOf(builtins[i]))
		}
		list = append(list, p)
	}
	if i := slices.IndexFunc(c.Policy.Probes, func(p verdict.ProbePolicy) bool { return p.Name == nodeapi.AcceptanceName }); c.Policy.Acceptance {
		list = append(list, probeConfig{ProbePolicy: c.Policy.Probes[i]})
	}
	return list
}

// compare sorts out the settings that differ from their defaults. The two lists have the same keys.
func (p *probeConfig) compare(settings, defaults []setting) {
	for i, s := range settings {
		switch {
		case sameValue(s.value, defaults[i].value):
		case p.expectation.judges[s.key] != nil:
			p.expect = append(p.expect, s)
		default:
			p.unjudged = append(p.unjudged, s.key)
		}
	}
}

func sameValue(a, b reflect.Value) bool {
	if kind := a.Kind(); (kind == reflect.Slice || kind == reflect.Map) && a.Len()+b.Len() == 0 {
		return true
	}
	return reflect.DeepEqual(a.Interface(), b.Interface())
}

func defaultsOf(d probes.Definition) []setting {
	builder := d.New()
	yamlconf.SetDefaults(builder.Settings())
	return settingsOf(builder)
}

func settingsOf(builder probes.Builder) []setting {
	return flatten(reflect.ValueOf(builder.Settings()).Elem(), "")
}

// flatten lists the values of a struct by their yaml keys. One that has no keys is a single value.
func flatten(v reflect.Value, key string) (settings []setting) {
	if v.Kind() == reflect.Struct {
		for field, value := range v.Fields() {
			if tag := field.Tag.Get("yaml"); tag != "" && tag != "-" {
				name, _, _ := strings.Cut(tag, ",")
				settings = append(settings, flatten(value, strings.Trim(key+"."+name, "."))...)
			}
		}
	}
	if settings == nil && key != "" {
		return []setting{{key, v}}
	}
	return settings
}
