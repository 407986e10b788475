package config

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/verdict"
)

func acceptanceGate(t *testing.T, text string, labels map[string]string) (gate verdict.GatePolicy, waitsForTests bool) {
	t.Helper()
	file, err := Parse([]byte(text))
	require.NoError(t, err)
	c, err := file.For(labels)
	require.NoError(t, err)
	if i := slices.IndexFunc(c.Policy.Gates, func(g verdict.GatePolicy) bool { return g.Name == "acceptance" }); i >= 0 {
		gate = c.Policy.Gates[i]
	}
	return gate, c.Policy.Acceptance
}

func TestTheAcceptanceGateIsOnOnlyWhereItIsAskedFor(t *testing.T) {
	const text = `
gates: {acceptance: {onUnknown: hold, maxTainted: 3}}
overrides: [{nodeSelector: {pool: gpu}, acceptance: {enabled: true}}]`
	gate, on := acceptanceGate(t, text, nil)
	assert.False(t, on)
	assert.Zero(t, gate)

	gate, on = acceptanceGate(t, text, map[string]string{"pool": "gpu"})
	assert.True(t, on)
	assert.Equal(t, []string{"acceptance"}, gate.Probes)
	assert.Equal(t, time.Hour, gate.UnknownTimeout)
	assert.True(t, gate.HoldOnUnknown)
	assert.Equal(t, 3, gate.Budget.Max.N)
}

func TestAUsersOwnGateOrProbeCalledAcceptanceKeepsWorking(t *testing.T) {
	const own = "custom: {acceptance: {file: {path: /run/accepted}}}\ngates: {acceptance: {probes: [acceptance]}}\n"
	gate, on := acceptanceGate(t, own, nil)
	assert.False(t, on)
	assert.Equal(t, 5*time.Minute, gate.UnknownTimeout)

	for text, want := range map[string]string{
		own:                                      "rename it",
		"gates: {acceptance: {probes: [gpu]}}\n": "give yours another name",
		"gates: {acceptance: {enabled: false}}\n": "use only this key",
		"gates: {gpu: {probes: [acceptance]}}\n":  "no probe is called",
	} {
		_, err := Parse([]byte(text + "acceptance: {enabled: true}"))
		assert.ErrorContains(t, err, want, text)
	}
}
