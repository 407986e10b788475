package config_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/verdict"
)

func TestTheLimitsOfAGate(t *testing.T) {
	// maxTainted, maxDamaged, pools.maxTainted, and whether absent nodes stop counting.
	for text, want := range map[string]string{
		"mode: enforce": "10% <nil> <nil> false",
		"gates: {gpu: {maxDamaged: 3}}\npools: {maxTainted: 2}": "10% 3 2 false",
		"ruleset: 2": "10% 10% 50% true",
		"ruleset: 2\ngates: {gpu: {maxTainted: 0}}":                              "0 0 50% true",
		"ruleset: 2\ngates: {gpu: {maxTainted: 0, maxDamaged: 5%}}":              "0 5% 50% true",
		"ruleset: 2\ngates: {gpu: {maxTainted: 100%}}":                           "100% 100% <nil> true",
		"ruleset: 2\ngates: {gpu: {maxTainted: 100%}}\npools: {maxTainted: 75%}": "100% 100% 75% true",
		"ruleset: 2\ngates: {gpu: {maxTainted: 25%, poolLabel: rack}}":           "25% 25% 50% true",
	} {
		file, err := config.Parse([]byte(text + "\n"))
		require.NoError(t, err, text)
		c, err := file.For(nil)
		require.NoError(t, err)
		b := c.Policy.Gates[slices.IndexFunc(c.Policy.Gates, func(g verdict.GatePolicy) bool { return g.Name == "gpu" })].Budget
		assert.Equal(t, want, fmt.Sprint(b.Max, b.MaxDamaged, b.MaxInPool, b.ExcuseAbsent), text)
	}
}

func TestMistakesInThePools(t *testing.T) {
	for text, want := range map[string]string{
		"pools: {label: a b}":                 `line 1: pools.label: "a b" is not a label key`,
		"pools: {label: nodefit.io/gate.gpu}": "line 1: pools.label: a gate's state is not a pool",
		"pools: {maxTainted: 150%}":           `line 1: pools.maxTainted: "150%" is neither`,
	} {
		_, err := config.Parse([]byte(text + "\n"))
		assert.ErrorContains(t, err, want)
	}
}

func TestOnlyTheFilesOwnProbesAreCustom(t *testing.T) {
	file, err := config.Parse([]byte("custom:\n  mine: {log: {pattern: oops, clears: reboot}}\n"))
	require.NoError(t, err)
	c, err := file.For(nil)
	require.NoError(t, err)
	for _, p := range c.Policy.Probes {
		assert.Equal(t, p.Name == "mine", p.Custom, p.Name)
	}
}
