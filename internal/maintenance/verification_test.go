package maintenance

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/baseline"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// reporting is a node whose one gate has one probe.
func reporting(gate nodeapi.GateState, probe nodeapi.Probe, causes ...string) fleet.Node {
	probe.Name = "memory"
	return fleet.Node{Node: &corev1.Node{}, Summary: &nodeapi.Summary{
		Gates: []nodeapi.Gate{{Name: "hardware", State: gate, Probes: []string{"memory"}, Causes: causes}}, Probes: []nodeapi.Probe{probe},
	}}
}

func verifying(t *testing.T, n fleet.Node, o ReleaseOptions) *verification {
	v, err := newVerification(n.Node, o, now)
	require.NoError(t, err)
	return v
}

func TestOnlyMeasuredHealthPasses(t *testing.T) {
	for name, c := range map[string]struct {
		node fleet.Node
		want WaitKind
	}{
		"ok":                           {reporting(nodeapi.Open, nodeapi.Probe{Status: nodeapi.OK}), ""},
		"a warning":                    {reporting(nodeapi.Open, nodeapi.Probe{Status: nodeapi.Warn}), ""},
		"silenced":                     {reporting(nodeapi.Open, nodeapi.Probe{Status: nodeapi.Unknown, Silence: &nodeapi.Silence{}}), ""},
		"unknown in an open gate":      {reporting(nodeapi.Open, nodeapi.Probe{Status: nodeapi.Unknown}), ForVerdict},
		"pending with no cause":        {reporting(nodeapi.Pending, nodeapi.Probe{Status: nodeapi.OK}), ForVerdict},
		"a failure":                    {reporting(nodeapi.Closed, nodeapi.Probe{Status: nodeapi.Fail}, "memory"), ForPass},
		"a warning that closes a gate": {reporting(nodeapi.Closed, nodeapi.Probe{Status: nodeapi.Warn}, "memory"), ForPass},
	} {
		wait, err := verifying(t, c.node, ReleaseOptions{Patience: time.Minute}).judge(c.node, now)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, cmp.Or(wait, &Wait{}).For, name)
	}
}

func TestPatienceRunsOutOnlyOnAnUnbrokenFailure(t *testing.T) {
	failing := reporting(nodeapi.Closed, nodeapi.Probe{Status: nodeapi.Fail}, "memory")
	v := verifying(t, failing, ReleaseOptions{Patience: 10 * time.Second})
	judge := func(n fleet.Node, second int) error {
		_, err := v.judge(n, now.Add(time.Duration(second)*time.Second))
		return err
	}
	require.NoError(t, judge(failing, 0))
	require.NoError(t, judge(reporting(nodeapi.Pending, nodeapi.Probe{Status: nodeapi.Unknown}), 5))
	require.NoError(t, judge(failing, 11))
	require.NoError(t, judge(failing, 20))
	var refused *StillFailingError
	require.ErrorAs(t, judge(failing, 21), &refused)
	assert.Equal(t, []string{"memory"}, refused.Probes)
}

func TestARecheckWaitsForTheAgentTheRebootAndTheKubelet(t *testing.T) {
	n := reporting(nodeapi.Open, nodeapi.Probe{Status: nodeapi.OK})
	n.Summary.BootID = "first"
	fleet.Maintenance{Phase: fleet.Worked, BootID: "first"}.Record(n.Node)
	v := verifying(t, n, ReleaseOptions{AwaitReboot: true})

	silent := &fleet.AgentProblem{Reason: fleet.AgentSilent}
	assert.Equal(t, &Wait{For: ForAgent, AgentProblem: silent}, v.waitBeforeRecheck(n, silent))
	assert.Equal(t, &Wait{For: ForReboot}, v.waitBeforeRecheck(n, nil))
	n.Summary.BootID = "second"
	assert.Equal(t, &Wait{For: ForKubelet}, v.waitBeforeRecheck(n, nil))
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	assert.Nil(t, v.waitBeforeRecheck(n, nil))
}

func TestALossIsRefusedOnceItHasLastedAndEveryProbeHasSpoken(t *testing.T) {
	withMemory := func(gib string, ungated nodeapi.Status) fleet.Node {
		n := reporting(nodeapi.Open, nodeapi.Probe{Status: nodeapi.OK, Features: map[string]string{"memory.gib": gib}})
		n.Summary.Probes = append(n.Summary.Probes, nodeapi.Probe{Name: "bmc", Status: ungated})
		return n
	}
	before := withMemory("64", nodeapi.OK)
	baseline.Take(before).Record(before.Node)
	fleet.Maintenance{Phase: fleet.Worked}.Record(before.Node)
	v := verifying(t, before, ReleaseOptions{ChangePatience: 10 * time.Second})

	wait, err := v.judge(withMemory("64", nodeapi.Unknown), now)
	require.NoError(t, err)
	assert.Equal(t, &Wait{For: ForVerdict, Names: []string{"bmc"}}, wait, "a probe in no gate may yet warn")
	wait, err = v.judge(withMemory("48", nodeapi.OK), now)
	require.NoError(t, err)
	assert.Equal(t, ForBaseline, wait.For)
	_, err = v.judge(withMemory("48", nodeapi.OK), now.Add(10*time.Second))
	assert.EqualError(t, err, "it is worse than before the work: memory.gib was 64 and is 48")
}
