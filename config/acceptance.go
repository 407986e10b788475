package config

import (
	"slices"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/internal/yamlconf"
)

// acceptanceTimeout is the acceptance gate's default unknownTimeout. A node may have to wait for its turn.
const acceptanceTimeout = time.Hour

// acceptanceSettings are the keys under "acceptance". The switch is not under "gates", where a
// config that was written before this gate existed may have one of its own with that name.
type acceptanceSettings struct {
	Enabled bool `yaml:"enabled"`
}

// acceptanceProbe has no damping, since a test's result does not come and go. It applies under
// every ruleset, since the user has asked for it.
func acceptanceProbe() verdict.ProbePolicy {
	flap := verdict.DefaultDamping().Flap
	flap.MaxHold = 0
	return verdict.ProbePolicy{
		Name:      nodeapi.AcceptanceName,
		Condition: verdict.ConditionPolicy{Type: nodeapi.AcceptanceCondition},
		Damping:   verdict.Damping{Flap: flap},
	}
}

// checkAcceptance refuses a config in which the gate could not work as it says.
func checkAcceptance(tree *yamlconf.Tree, c *Config) error {
	enabled := tree.Get("acceptance").Get("enabled")
	for _, p := range c.Probes {
		if p.Name == nodeapi.AcceptanceName || p.condition() == nodeapi.AcceptanceCondition {
			return enabled.Errorf("your probe %s has the name or the condition that the acceptance gate needs; rename it", p.Name)
		}
	}
	switch i := slices.IndexFunc(c.Policy.Gates, func(g verdict.GatePolicy) bool { return g.Name == nodeapi.AcceptanceName }); {
	case i < 0:
		return enabled.Errorf("gates.acceptance.enabled is false; use only this key to switch the gate on and off")
	case len(c.Policy.Gates[i].Probes) > 1 || len(c.Policy.Gates[i].Conditions) > 0:
		return enabled.Errorf("gates.acceptance lists probes or conditions, and that gate waits only for the tests; give yours another name")
	}
	return nil
}
