package plugin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

func cordoned(t *testing.T, selector string) []string {
	t.Helper()
	names, err := cluster.Kubectl(t.Context(), "get", "nodes", "-l", selector, "--field-selector=spec.unschedulable=true", "-o=jsonpath={.items[*].metadata.name}")
	require.NoError(t, err)
	return strings.Fields(names)
}

// among keeps the nodes of the other tests from counting against a limit.
func among(nodes ...string) string {
	return "--among=" + corev1.LabelHostname + " in (" + strings.Join(nodes, ",") + ")"
}

func TestManyNodesGoOneZoneAtATimeWithinTheLimit(t *testing.T) {
	t.Parallel()
	for name, zone := range map[string]string{"n1": "east", "n2": "west", "n3": "east", "n4": "east"} {
		add(t, healthy(name).with(func(f fixture) { f.Labels["test"], f.Labels[corev1.LabelTopologyZone] = "zones", zone }))
	}
	maintain := []string{"maintain", "-l", "test=zones", "--among=test=zones", "--reason=rack power", "--max-unavailable=50%"}

	assert.Contains(t, operator.fails(t, maintain...), "planned, but not drained: n4, n2")
	operator.fails(t, maintain...)
	assert.Equal(t, []string{"n1", "n3"}, cordoned(t, "test=zones"), "a node counts until it is released")
	assert.Equal(t, []string{"MaintenancePlanned"}, trueConditions(t, "n2"))

	operator.succeeds(t, "release", "n1", "n3", "--force")
	operator.fails(t, maintain...)
	assert.Equal(t, []string{"n4"}, cordoned(t, "test=zones"), "there is room for n2, but it is in another zone")

	operator.succeeds(t, "release", "n4", "--force")
	operator.succeeds(t, maintain...)
	assert.Equal(t, []string{"n2"}, cordoned(t, "test=zones"))

	operator.succeeds(t, "release", "-l", "test=zones", "--force")
	operator.succeeds(t, "maintain", "n1", "--reason=rack power")
	assert.Equal(t, []string{"n1"}, cordoned(t, "test=zones"), "an old reason can be used anew")
}

func TestRunStopsAtTheFirstFailureAndResumes(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"r1", "r2", "r3"} {
		startAgent(t, lab.Node(name, map[string]string{"test": "run"}), hosts.SmallVM(), quickConfig)
	}
	runPod(t, podOn("r2", "web", "StatefulSet"))
	dir := t.TempDir()
	maintain := []string{"maintain", "-l", "test=run", "--among=test=run", "--reason=BIOS 2.5", "--run",
		"cd " + dir + ` && echo $NODE >>ran && printf '\033[1mflashing %s\n' $NODE && test ! -e $NODE.broken`}
	ran := func() []string {
		text, err := os.ReadFile(filepath.Join(dir, "ran"))
		require.NoError(t, err)
		return strings.Fields(string(text))
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "r2.broken"), nil, 0o644))

	golden(t, "maintain-run", withoutWaits(operator.fails(t, maintain...)))
	assert.Equal(t, []string{"r2"}, cordoned(t, "test=run"))

	require.NoError(t, os.Remove(filepath.Join(dir, "r2.broken")))
	operator.succeeds(t, maintain...)
	assert.Empty(t, cordoned(t, "test=run"))
	assert.Contains(t, operator.succeeds(t, maintain...), "Already maintained")
	assert.Equal(t, []string{"r1", "r2", "r2", "r3"}, ran())

	assert.Contains(t, operator.fails(t, "maintain", "r1", among("r1"), "--reason=BIOS 2.5", "--again", "--run=exec sleep 600", "--run-timeout=1s"), "stopped after 1s")
}

func TestRunAwaitsTheRebootAndDoesNotRepeatWorkThatSucceeded(t *testing.T) {
	t.Parallel()
	agent := startAgent(t, lab.Node("cycled", nil), hosts.SmallVM(), quickConfig)
	maintain := []string{"maintain", "cycled", among("cycled"), "--reason=kernel", "--run=true", "--await-reboot"}
	assert.Contains(t, operator.fails(t, append(maintain, "--release-timeout=1s")...), "still waiting for the node to reboot")

	resumed := operator.start(t, maintain...)
	resumed.prints(t, "waiting for the node to reboot")
	require.NoError(t, agent.Reboot(t.Context()))
	assert.NotContains(t, resumed.exits(t, 0), "running the command")
	assert.False(t, getNode(t, "cycled").Spec.Unschedulable)
}

func TestARepeatedCommandIsOwedARebootOfItsOwn(t *testing.T) {
	t.Parallel()
	const node = "retried"
	agent := startAgent(t, lab.Node(node, nil), hosts.SmallVM(), quickConfig)
	bootID := func(n *corev1.Node) string {
		summary, err := nodeapi.ReadSummary(n.Annotations)
		require.NoError(t, err)
		return summary.BootID
	}
	maintain := []string{"maintain", node, among(node), "--reason=kernel", "--await-reboot"}

	// As when ssh loses its connection to the reboot, and so reports a failure.
	operator.fails(t, append(maintain, "--run=false")...)
	first := bootID(getNode(t, node))
	require.NoError(t, agent.Reboot(t.Context()))
	awaitNode(t, node, func(n *corev1.Node) bool { return bootID(n) != first })

	retry := operator.start(t, append(maintain, "--run=true")...)
	retry.prints(t, "waiting for the node to reboot")
	require.NoError(t, agent.Reboot(t.Context()))
	retry.exits(t, 0)
}

func TestReleaseKeepsWhatIsSomeoneElses(t *testing.T) {
	t.Parallel()
	theirs := corev1.NodeCondition{Type: corev1.NodeMaintenancePlanned, Status: corev1.ConditionTrue, Reason: "AdminRequested"}
	add(t, healthy("recordoned"), healthy("theirs").with(func(f fixture) {
		f.Spec.Unschedulable, f.Status.Conditions = true, append(f.Status.Conditions, theirs)
	}))
	operator.succeeds(t, "maintain", "theirs", "recordoned", among("theirs", "recordoned"), "--reason=test", "--max-unavailable=2")
	for _, verb := range []string{"uncordon", "cordon"} {
		_, err := cluster.Kubectl(t.Context(), verb, "recordoned")
		require.NoError(t, err)
	}

	golden(t, "release-cordon", operator.succeeds(t, "release", "theirs", "recordoned", "--force"))
	assert.True(t, getNode(t, "theirs").Spec.Unschedulable)
	assert.True(t, getNode(t, "recordoned").Spec.Unschedulable)
	assert.Equal(t, []string{"MaintenancePlanned"}, trueConditions(t, "theirs"))
}

func TestReleaseTakesNeitherOldNorUnmeasuredHealthForAPass(t *testing.T) {
	t.Parallel()
	const node = "unproven"
	add(t, healthy(node))
	operator.succeeds(t, "maintain", node, "--reason=test")
	assert.Contains(t, operator.fails(t, "release", node, "--timeout=2s"), "still waiting for fresh checks")

	// The test answers as an agent would whose gate has opened on a probe that cannot measure.
	stale := getNode(t, node).Annotations[nodeapi.RecheckAnnotation]
	release := operator.start(t, "release", node)
	order := awaitNode(t, node, func(n *corev1.Node) bool { return n.Annotations[nodeapi.RecheckAnnotation] != stale }).Annotations[nodeapi.RecheckAnnotation]
	answer := func(f fixture) {
		f.summary.Recheck = order
		require.NoError(t, cluster.Annotate(t.Context(), node, nodeapi.StateAnnotation, f.annotation(t)))
	}
	answer(healthy(node).withProbe("nvme", nodeapi.Unknown))
	release.prints(t, "waiting for a verdict from nvme")
	assert.True(t, getNode(t, node).Spec.Unschedulable)
	answer(healthy(node))
	release.exits(t, 0)
	assert.False(t, getNode(t, node).Spec.Unschedulable)
}

func TestReleaseRefusesAWarningThatClosesAGate(t *testing.T) {
	t.Parallel()
	agent := startAgent(t, lab.Node("strict", nil), hosts.SmallVM(), "damping: {failAfter: 1s}\ngates: {system: {failOn: warn}}")
	operator.succeeds(t, "maintain", "strict", "--reason=test")
	require.NoError(t, agent.Host.Log(0, "watchdog: BUG: soft lockup - CPU#3 stuck for 26s! [kworker/3:1:212]"))
	awaitNode(t, "strict", hasCondition(nodeapi.ReadyCondition, corev1.ConditionFalse))
	assert.Regexp(t, "still fails kernel .*SoftLockup", operator.fails(t, "release", "strict", "--patience=1s"))
}
