package config

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/probeconf"
	"nodefit.io/nodefit/probes"
)

type raidSettings struct {
	Tolerate uint `yaml:"tolerate"`
}

func definition(name, condition, gate string, ruleset probes.Ruleset) probes.Definition {
	build := probes.Using(func(probes.Env, raidSettings) probes.Probe { return nil })
	return probes.Definition{Name: name, Condition: condition, Gate: gate, Ruleset: ruleset, New: build}
}

// laterRelease reads a file as a release would that has two more built-in probes.
func laterRelease(text string, labels map[string]string, extra ...probes.Definition) (*Config, error) {
	builtins := append(Builtins(), definition("tape", "TapeReady", "hardware", 2), definition("door", "DoorReady", "security", 2))
	c, err := newCatalog(builtins, extra)
	if err != nil {
		return nil, err
	}
	file, err := parse([]byte(text), c, 0)
	if err != nil {
		return nil, err
	}
	return file.For(labels)
}

func inLaterRelease(t *testing.T, text string, extra ...probes.Definition) *Config {
	t.Helper()
	c, err := laterRelease(text, nil, extra...)
	require.NoError(t, err)
	return c
}

func TestWhichRulesetIsInForce(t *testing.T) {
	latest := probes.LatestRuleset()
	for text, want := range map[string]probes.Ruleset{
		"": 1, "ruleset:": 1, "ruleset: 1": 1, "ruleset: 2": 2, `{"ruleset": "2"}`: 2, "ruleset: latest": latest, "\ufeffruleset: Latest\r\n": latest,
	} {
		assert.Equal(t, want, forNode(t, text, nil).Policy.Ruleset, text)
	}
	for text, want := range map[string]probes.Ruleset{"": 2, "ruleset: 1": 1} {
		file, err := Loader{Ruleset: 2}.Parse([]byte(text))
		require.NoError(t, err)
		c, err := file.For(nil)
		require.NoError(t, err)
		assert.Equal(t, want, c.Policy.Ruleset, "with a Loader for ruleset 2: %s", text)
	}
}

func TestAWrongRulesetIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"ruleset: 0":      `line 1: ruleset: "0" is not a ruleset of this release`,
		"ruleset: 99":     `line 1: ruleset: "99" is not a ruleset of this release`,
		"ruleset: newest": "or latest",
		"ruleset: [2]":    "expected a single value",
		"overrides:\n- nodeSelector: {a: b}\n  ruleset: 2": "line 3: overrides[0].ruleset: cannot be set in an override",
	} {
		_, err := Parse([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestANewerProbeRunsButIsInNoDefaultGate(t *testing.T) {
	old := inLaterRelease(t, "gates: {security: {failOn: warn}}")
	assert.Contains(t, names(old.Probes), "tape")
	assert.Equal(t, forNode(t, "", nil).Policy.Gates, old.Policy.Gates)
	assert.Empty(t, old.Notes)

	newer := inLaterRelease(t, "ruleset: latest\ngates: {security: {failOn: warn}}")
	assert.Contains(t, gateOf(newer, "hardware").Probes, "tape")
	assert.Equal(t, []string{"door"}, gateOf(newer, "security").Probes)
	assert.Equal(t, newer.Policy.Gates, old.Policy.NewestGates)
}

func TestTheUsersListOfAGatesProbesOutranksTheRuleset(t *testing.T) {
	c := inLaterRelease(t, "gates: {hardware: {probes: [tape]}}")
	assert.Equal(t, []string{"tape"}, gateOf(c, "hardware").Probes)
	assert.Contains(t, c.Notes, `gates.hardware.probes lists tape, which fails only with "ruleset: 2", or with severities of your own`)
}

func TestAListThatIsOlderThanAProbeIsNoted(t *testing.T) {
	for gates, want := range map[string]string{
		"{hardware: {probes: [memory]}}":                         "hardware",
		"{hardware: {probes: [memory]}, mine: {probes: [tape]}}": "",
		"{hardware: {enabled: false}}":                           "",
		"{}":                                                     "",
	} {
		c := inLaterRelease(t, "ruleset: 2\ngates: "+gates)
		assert.Equal(t, want, probeOf(c, "tape").entry.Policy.MissingFrom, gates)
		assert.Equal(t, want != "", slices.Contains(c.Notes, "gates.hardware.probes leaves out tape, which ruleset 2 added to that gate"), gates)
		assert.Empty(t, probeOf(c, "nvme").entry.Policy.MissingFrom, "the first release's probes are left out on purpose")
	}
}

func TestACustomProbeKeepsItsNameAndItsCondition(t *testing.T) {
	for name, custom := range map[string]string{
		"tape":   "tape: {file: {path: /a}, condition: {type: example.com/Tape}}",
		"backup": "backup: {file: {path: /a}, condition: {type: nodefit.io/TapeReady}}",
	} {
		for _, ruleset := range []string{"1", "2"} {
			c := inLaterRelease(t, "ruleset: "+ruleset+"\ncustom: {"+custom+"}")
			assert.Equal(t, []string{"tape"}, c.Policy.Displaced)
			assert.IsType(t, &customSettings{}, probeOf(c, name).entry.Builder.Settings())
			assert.Equal(t, name == "tape", slices.Contains(names(c.Probes), "tape"))
			assert.Equal(t, gateOf(forNode(t, "ruleset: "+ruleset, nil), "hardware"), gateOf(c, "hardware"), "it does not inherit the gate")
			assert.Zero(t, probeOf(c, name).entry.Policy.Ruleset, "nor is it held back to a warning")
			assert.Len(t, c.Notes, 1)
		}
	}
}

func TestACustomProbeInAnOverrideDisplacesOnlyOnItsNodes(t *testing.T) {
	const text = "overrides: [{nodeSelector: {pool: a}, custom: {tape: {file: {path: /a}}}}]"
	c, err := laterRelease(text, map[string]string{"pool": "a"})
	require.NoError(t, err)
	assert.Equal(t, []string{"tape"}, c.Policy.Displaced)
	assert.Empty(t, inLaterRelease(t, text).Policy.Displaced)
}

func TestSettingsForADisplacedProbeAreRefused(t *testing.T) {
	const custom = "custom: {backup: {file: {path: /a}, condition: {type: nodefit.io/TapeReady}}}\n"
	for _, text := range []string{"probes: {tape: {tolerate: 1}}", "gates: {hardware: {probes: [tape]}}"} {
		_, err := laterRelease(custom+text, nil)
		assert.ErrorContains(t, err, "line 2")
		assert.ErrorContains(t, err, "the built-in probe tape does not run, because your probe backup has its name or its condition")
	}
}

func TestAnExtraProbeIsConfiguredLikeABuiltIn(t *testing.T) {
	loader := Loader{Extra: []probes.Definition{definition("raid", "RAIDReady", "hardware", 0)}}
	file, err := loader.Parse([]byte("probes: {raid: {tolerate: 2, interval: 5s}}"))
	require.NoError(t, err)
	c, err := file.For(nil)
	require.NoError(t, err)
	assert.Equal(t, &raidSettings{Tolerate: 2}, probeOf(c, "raid").entry.Builder.Settings())
	assert.Equal(t, "5s 10s", probeOf(c, "raid").Interval.String()+" "+probeOf(c, "raid").Timeout.String())
	assert.Contains(t, gateOf(c, "hardware").Probes, "raid", "it needs no ruleset")

	_, err = loader.Parse([]byte("probes: {raid: {tolerat: 2}}"))
	assert.ErrorContains(t, err, `did you mean "tolerate"?`)
	text, err := loader.Default()
	require.NoError(t, err)
	assert.Contains(t, text, "    tolerate: 0\n")
}

func TestAnExtraProbeKeepsItsNameWhenALaterReleaseTakesIt(t *testing.T) {
	c := inLaterRelease(t, "ruleset: 2", definition("tape", "MyTapeReady", "", 0))
	assert.Equal(t, []string{"tape"}, c.Policy.Displaced)
	assert.Equal(t, "nodefit.io/MyTapeReady", probeOf(c, "tape").condition())
	assert.NotContains(t, gateOf(c, "hardware").Probes, "tape")
}

func TestExtraProbesThatCannotWorkAreRefused(t *testing.T) {
	type clashingSettings struct {
		Timeout int `yaml:"timeout"`
	}
	raid := definition("raid", "RAIDReady", "", 0)
	for want, extra := range map[string][]probes.Definition{
		`probe "gpu" already has`:          {definition("gpu", "MyGPUReady", "", 0)},
		`probe "nvme" already has`:         {definition("drives", "NVMeReady", "", 0)},
		`probe "featurefiles" already has`: {definition("featurefiles", "", "", 0)},
		`probe "raid" already has`:         {raid, raid},
		"it has no New":                    {{Name: "raid"}},
		"its settings must be a struct":    {{Name: "raid", New: probes.Using(func(probes.Env, int) probes.Probe { return nil })}},
		`cannot use the key "timeout"`:     {{Name: "raid", New: probes.Using(func(probes.Env, clashingSettings) probes.Probe { return nil })}},
	} {
		assert.ErrorContains(t, Loader{Extra: extra}.Validate(), want)
	}
}

func TestEveryBuiltInIsFullyDefined(t *testing.T) {
	all := Builtins()
	for i, d := range all {
		require.NoError(t, probeconf.Validate(d))
		assert.NotEmpty(t, d.Summary, d.Name)
		assert.NotZero(t, d.Ruleset, "%s must say which ruleset brought it", d.Name)
		for _, earlier := range all[:i] {
			assert.False(t, clashes(earlier, d.Name, conditionType(d)), "%s and %s", earlier.Name, d.Name)
		}
		for _, r := range d.Reasons {
			assert.NotEmpty(t, r.Action, "%s %s has no action", d.Name, r.Name)
		}
	}
}

type crashingSettings struct {
	Devices []string `yaml:"devices"`
}

func (s *crashingSettings) Validate() error {
	_ = s.Devices[0]
	return nil
}

func TestAPanicInAProbesSettingsIsAConfigError(t *testing.T) {
	d := probes.Definition{Name: "raid", New: probes.Using(func(probes.Env, crashingSettings) probes.Probe { return nil })}
	_, err := Loader{Extra: []probes.Definition{d}}.Parse([]byte("probes:\n  raid: {devices: []}"))
	assert.ErrorContains(t, err, "line 2: probes.raid: the probe crashed")

	d.New = func() probes.Builder { return nil }
	assert.ErrorContains(t, Loader{Extra: []probes.Definition{d}}.Validate(), `the definition of probe "raid": the probe crashed`)
}
