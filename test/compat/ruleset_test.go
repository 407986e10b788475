package compat

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/probes"
)

// releasedReasons is what printreasons said under the first release.
const releasedReasons = firstReleaseData + "/reasons.json"

func TestReleasedReasonsAreAsTheyWere(t *testing.T) {
	assertNothingLost(t, read(t, releasedReasons), run(t, today(t, "./test/compat/printreasons")))
}

// The engine lets no rule of a later ruleset close a gate. So an agent with no
// ruleset taints as the first release did, as long as each new rule says that it is new.
func TestWhateverIsStricterThanTheFirstReleaseNamesALaterRuleset(t *testing.T) {
	released := parse[map[string]map[string]string](t, read(t, releasedReasons))
	for _, d := range config.Builtins() {
		oldReasons, oldProbe := released[d.Name]
		if !oldProbe {
			assert.Greater(t, d.Ruleset, probes.FirstRuleset, "%s is a new probe: set Definition.Ruleset", d.Name)
			continue
		}
		assert.Equal(t, probes.FirstRuleset, d.Ruleset, d.Name)
		for _, r := range d.Reasons {
			if _, oldReason := oldReasons[r.Name]; !oldReason {
				assert.Greater(t, r.Ruleset, probes.FirstRuleset, "%s %s is a new reason: set Reason.Ruleset", d.Name, r.Name)
				continue
			}
			assert.LessOrEqual(t, r.Ruleset, probes.FirstRuleset, "%s %s was released, and must still count under ruleset 1", d.Name, r.Name)
			if r.Raised.Severity != "" {
				assert.Greater(t, r.Raised.Ruleset, probes.FirstRuleset, "%s %s: set Raised.Ruleset", d.Name, r.Name)
			}
			if r.Escalation != (probes.Escalation{}) {
				assert.Greater(t, r.Escalation.Ruleset, probes.FirstRuleset, "%s %s: set Escalation.Ruleset", d.Name, r.Name)
			}
		}
	}
}

// The first release's "config default" spells out its thresholds, its gates and their members.
func TestWithNoRulesetTheDefaultsAreTheFirstReleases(t *testing.T) {
	load := func(path string) *config.Config {
		file, err := config.Load(path)
		require.NoError(t, err)
		c, err := file.For(nil)
		require.NoError(t, err)
		return c
	}
	released, defaults := load(filepath.Join(firstReleaseData, "configs", "default.yaml")), load("")
	assert.Equal(t, released.Policy.Gates, defaults.Policy.Gates)
	for _, p := range released.Probes {
		assert.True(t, slices.ContainsFunc(defaults.Probes, p.BuildsLike), "a default setting of %s has changed", p.Name)
	}
}
