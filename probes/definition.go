package probes

import "time"

// A Definition is all that the agent needs to know of a probe. A built-in probe
// exports one, and a program of your own passes its own to app.Main.
type Definition struct {
	// Name is the probe's key under "probes" in the config: lower-case letters, digits and dashes.
	Name string
	// Summary says in a few words what the probe judges.
	Summary string
	// Condition is the type of its Node condition after "nodefit.io/", such as
	// "GPUReady". It is empty for a probe that only declares features.
	Condition string
	// Gate is the gate that it belongs to by default, if any. A gate that does not exist is made.
	Gate string
	// Optional keeps a pending gate from waiting for the probe while it is unknown, unless
	// the config has the gate hold on unknown. It is for a source that is often slow or out of order.
	Optional bool
	// ListsParts says that it calls [Result.ListParts], so that "nodefit inventory" runs it.
	ListsParts bool
	// Interval is how often it is checked, and Timeout for how long at most.
	// Zero means 30 seconds and 10 seconds. The config can change both.
	Interval, Timeout time.Duration
	// Ruleset is the one that brought the probe. Under an older ruleset the probe
	// is in no default gate, and only warns. Zero means [FirstRuleset], so that
	// the probe always applies in full.
	Ruleset Ruleset
	// WorkSigns are the Node labels that show planned work on what the probe judges.
	WorkSigns []WorkSign
	// Reasons and Metrics list all that the probe reports.
	Reasons []*Reason
	Metrics []*Metric
	// New builds the probe. Make it with [Using].
	New Constructor
}

// A Constructor returns a new Builder, whose settings are still zero.
type Constructor func() Builder

// A Builder holds one probe's settings, and builds the probe from them.
type Builder interface {
	// Settings returns a pointer to the settings, for the config to be read into.
	Settings() any
	Build(env Env) Probe
}

// Using makes a Constructor of a probe's New function. S is a struct whose yaml
// tags name the probe's own config keys; see [SettingError] for its defaults and
// its validation. A probe with no settings uses an empty struct.
func Using[S any](newProbe func(Env, S) Probe) Constructor {
	return func() Builder { return &builder[S]{newProbe: newProbe} }
}

type builder[S any] struct {
	newProbe func(Env, S) Probe
	settings S
}

func (b *builder[S]) Settings() any { return &b.settings }

func (b *builder[S]) Build(env Env) Probe { return b.newProbe(env, b.settings) }
