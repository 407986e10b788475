// Package probetest tests a probe on a host that is made of a few files.
//
//	agent := probetest.Start(t, raid.Definition, "tolerate: 1", probetest.Files{
//		"sys/block/md0/md/degraded": "2\n",
//	})
//	assert.Equal(t, []string{"ArrayDegraded md0"}, agent.Check().Problems())
//
// The agent's own code reads the settings, feeds the probe the kernel log, runs
// its checks and judges them. Only the schedule and the damping are left out: a
// check runs when the test asks, and its verdict counts at once.
package probetest

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/probeconf"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/internal/yamlconf"
	"nodefit.io/nodefit/probes"
)

// An Agent is a [Node] with one probe, which it builds from its Definition.
type Agent struct {
	*Node
	definition probes.Definition
	// probe is built at the first check after each start, so that a test can set Cluster first.
	probe probes.Probe
}

// Start lays out a host as [New] does, and starts an agent on it. settings is
// the YAML that a user would write under the probe's name, and may be empty.
// The test fails if the definition or the settings are not valid.
func Start(t testing.TB, d probes.Definition, settings string, files Files) *Agent {
	t.Helper()
	require.NoError(t, probeconf.Validate(d))
	tree, err := yamlconf.Parse([]byte(settings))
	require.NoError(t, err)
	entry, err := probeconf.Read(d, tree, verdict.DefaultDamping())
	require.NoError(t, err)
	require.NoError(t, probeconf.CheckSeverities(tree, d.Reasons))
	return &Agent{Node: newNode(t, entry, files), definition: d}
}

// Check gives the probe the log records that it has not seen, then checks it once.
// The test fails if the probe reports a reason or a metric that its Definition does not list.
func (a *Agent) Check() Outcome {
	a.t.Helper()
	if a.probe == nil {
		a.probe = a.entry.Builder.Build(a.Env())
	}
	outcome := a.Node.Check(a.probe)
	declared := slices.Concat(a.definition.Reasons, verdict.Reasons())
	for _, f := range outcome.Findings {
		if !slices.ContainsFunc(declared, func(r *probes.Reason) bool { return r.Name == f.Reason }) {
			a.t.Errorf("the probe reported %s, which is not among its Definition's Reasons", f.Reason)
		}
	}
	for _, r := range outcome.Result.Readings {
		if !slices.Contains(a.definition.Metrics, r.Metric) {
			a.t.Errorf("the probe measured %s, which is not among its Definition's Metrics", r.Metric.Name)
		} else if len(r.Labels) != len(r.Metric.Labels) {
			a.t.Errorf("the probe measured %s with %d label values, and it has %d labels", r.Metric.Name, len(r.Labels), len(r.Metric.Labels))
		}
	}
	return outcome
}

// Restart is [Node.Restart], and builds the probe anew.
func (a *Agent) Restart() {
	a.t.Helper()
	a.Node.Restart()
	a.probe = nil
}

// Reboot is [Node.Reboot], and builds the probe anew.
func (a *Agent) Reboot() {
	a.t.Helper()
	a.Node.Reboot()
	a.probe = nil
}
