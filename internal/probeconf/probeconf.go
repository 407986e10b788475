// Package probeconf reads one probe's entry in the config file. The agent and
// the probes' test kit both use it, so a test's settings mean what a user's do.
package probeconf

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/contain"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/internal/yamlconf"
	"nodefit.io/nodefit/probes"
)

// These apply to a Definition that sets none.
const (
	defaultInterval = 30 * time.Second
	defaultTimeout  = 10 * time.Second
)

// An Entry is one probe with its settings, ready to be built.
type Entry struct {
	Name              string
	Enabled           bool
	Interval, Timeout time.Duration
	ListsParts        bool
	Builder           probes.Builder
	Policy            verdict.ProbePolicy
}

// BuildsLike reports whether a probe built from e can stand in for one built from other.
func (e Entry) BuildsLike(other Entry) bool {
	return e.Name == other.Name && reflect.DeepEqual(e.Builder.Settings(), other.Builder.Settings())
}

// common are the keys that every probe takes.
type common struct {
	Enabled    bool                       `yaml:"enabled"`
	Interval   time.Duration              `yaml:"interval"`
	Timeout    time.Duration              `yaml:"timeout"`
	Damping    verdict.Damping            `yaml:"damping"`
	Severities map[string]probes.Severity `yaml:"severities"`
}

func (c *common) Validate() error {
	const least = 100 * time.Millisecond
	if c.Interval < least {
		return probes.Invalid("interval", "must be %v or more", least)
	}
	if c.Timeout < least {
		return probes.Invalid("timeout", "must be %v or more", least)
	}
	return nil
}

// keys are all of a probe's keys: the common ones, and beside them its own.
type keys struct {
	Common common `yaml:",inline"`
	Own    any    `yaml:",inline"`
}

// Validate checks a Definition, and that the config can hold its settings.
func Validate(d probes.Definition) error {
	if err := d.Validate(); err != nil {
		return err
	}
	var own any
	if crash := contain.Call(func() { own = d.New().Settings() }); crash != nil {
		return fmt.Errorf("the definition of probe %q: %w", d.Name, crash)
	}
	if t := reflect.TypeOf(own); t == nil || t.Kind() != reflect.Pointer || t.Elem().Kind() != reflect.Struct {
		return fmt.Errorf("the definition of probe %q: its settings must be a struct", d.Name)
	}
	for _, key := range yamlconf.KeysOf(own) {
		if slices.Contains(yamlconf.KeysOf(&common{}), key) {
			return fmt.Errorf("the definition of probe %q: its settings cannot use the key %q, which every probe has", d.Name, key)
		}
	}
	return nil
}

// Read reads a probe's entry over its defaults. tree is nil if the file has none.
func Read(d probes.Definition, tree *yamlconf.Tree, damping verdict.Damping) (entry Entry, err error) {
	// This runs the probe's own SetDefaults and Validate, also in a running agent that reloads its config.
	if crash := contain.Call(func() { entry, err = read(d, tree, damping) }); crash != nil {
		return Entry{}, tree.Errorf("%v", crash)
	}
	return entry, err
}

func read(d probes.Definition, tree *yamlconf.Tree, damping verdict.Damping) (Entry, error) {
	builder := d.New()
	yamlconf.SetDefaults(builder.Settings())
	k := keys{
		Common: common{Enabled: true, Interval: cmp.Or(d.Interval, defaultInterval), Timeout: cmp.Or(d.Timeout, defaultTimeout), Damping: damping},
		Own:    builder.Settings(),
	}
	if err := yamlconf.Decode(tree, &k); err != nil {
		return Entry{}, err
	}
	policy := verdict.ProbePolicy{
		Name: d.Name, Damping: k.Common.Damping, Severities: k.Common.Severities, Ruleset: d.Ruleset, Reasons: d.Reasons, Optional: d.Optional,
		WorkSigns: d.WorkSigns,
	}
	if d.Condition != "" {
		policy.Condition.Type = nodeapi.Prefix + d.Condition
	}
	return Entry{
		Name: d.Name, Enabled: k.Common.Enabled, Interval: k.Common.Interval, Timeout: k.Common.Timeout, ListsParts: d.ListsParts,
		Builder: builder, Policy: policy,
	}, nil
}

// CheckSeverities refuses an entry that sets the severity of a reason that the probe does not have.
func CheckSeverities(tree *yamlconf.Tree, reasons []*probes.Reason) error {
	known := []string{probes.SourceUnreadable.Name}
	for _, reason := range reasons {
		known = append(known, reason.Name)
	}
	severities := tree.Get("severities")
	for _, name := range severities.Keys() {
		if !slices.Contains(known, name) {
			return severities.Get(name).Errorf("this probe has no such reason%s", yamlconf.Suggest(name, known))
		}
	}
	return nil
}
