package controller

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
)

const (
	shortDelay = "deadAgents: {after: 2s}\n"

	// probesConfig has a probe of each polarity twice, and a gate that lists another tool's condition.
	probesConfig = `
mode: enforce
damping: {failAfter: 0s, recoverAfter: 0s}
custom:
  fan: {file: {path: /fan}}
  power: {file: {path: /power}}
  deadlock: {file: {path: /deadlock}, condition: {type: KernelDeadlock, polarity: trueIsProblem}}
  scratch: {file: {path: /scratch}, condition: {type: ScratchProblem, polarity: trueIsProblem}}
gates:
  site: {probes: [fan, power, deadlock, scratch], conditions: [OtherToolReady=True], maxTainted: 100%}
`
	fanReady, powerReady = "nodefit.io/FanReady", "nodefit.io/PowerReady"
	otherToolReady       = "OtherToolReady"
	siteTaint            = "nodefit.io/site"
)

// healthyNode has a real agent with probesConfig, which has published that all is well.
func healthyNode(t *testing.T, binary, moreConfig string) *node {
	t.Helper()
	n := newNode(t)
	n.setCondition(otherToolReady, corev1.ConditionTrue, time.Now())
	n.startAgent(map[string]string{"fan": "", "power": "", "deadlock": "", "scratch": ""}, lab.AgentOptions{Binary: binary, Config: probesConfig + moreConfig})
	n.await(isHealthy...)
	return n
}

var isHealthy = []func(*corev1.Node) bool{
	hasCondition(nodeapi.ReadyCondition, corev1.ConditionTrue), hasCondition(fanReady, corev1.ConditionTrue), hasCondition(powerReady, corev1.ConditionTrue),
	hasCondition("KernelDeadlock", corev1.ConditionFalse), hasCondition("ScratchProblem", corev1.ConditionFalse),
	func(node *corev1.Node) bool { return !isMarked(node) },
}

func isMarked(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Reason == "AgentSilent" })
}

// reportedNode has no agent, but looks as if one had just reported.
func reportedNode(t *testing.T) *node {
	n := newNode(t)
	n.setCondition(nodeapi.ReadyCondition, corev1.ConditionTrue, time.Now())
	return n
}

// awaitDelay returns once the controller has marked a node whose pod stopped being ready after
// the call. Whatever it would do about earlier changes, it has then had the time to do.
func awaitDelay(t *testing.T) {
	t.Helper()
	n := reportedNode(t)
	n.addAgentPod(corev1.ConditionFalse, time.Now().Add(time.Second)) // the API drops the fraction
	n.await(isMarked)
}

// awaitSilentEvents waits for the node's first AgentSilent Event, and returns the messages of all.
func (n *node) awaitSilentEvents() (messages []string) {
	n.t.Helper()
	require.NoError(n.t, lab.Await(n.t.Context(), func(ctx context.Context) error {
		events, err := cluster.Client.CoreV1().Events("").List(ctx, metav1.ListOptions{FieldSelector: "reason=AgentSilent,involvedObject.name=" + n.name})
		if err != nil {
			return err
		}
		for _, e := range events.Items {
			messages = append(messages, e.Message)
		}
		if len(messages) == 0 {
			return errors.New("no Event")
		}
		return nil
	}))
	return messages
}

// plugin returns what "kubectl nodefit" prints. It exits 1 for a node that is not well.
func plugin(t *testing.T, args ...string) string {
	t.Helper()
	path, err := lab.Build(t.Context(), "./cmd/kubectl-nodefit")
	require.NoError(t, err)
	output, _ := exec.CommandContext(t.Context(), path, append(args, "--kubeconfig", cluster.Kubeconfig)...).CombinedOutput()
	return string(output)
}

func TestDeadAgents(t *testing.T) {
	c := cluster.NewController(t, lab.ControllerOptions{Config: shortDelay, Namespace: newNamespace(t)})
	for name, test := range map[string]func(*testing.T, *lab.Controller){
		"only healthy conditions change":          onlyHealthyConditionsChange,
		"an agent that comes back restores them":  func(t *testing.T, _ *lab.Controller) { anAgentComesBack(t, "") },
		"so does one of the first release":        func(t *testing.T, _ *lab.Controller) { anAgentComesBack(t, lab.FirstRelease(t).Agent) },
		"a pod that is gone, and then a cleanup":  aPodGoesAndCleanupFollows,
		"an agent outside a pod":                  anAgentOutsideAPodDies,
		"a live agent in a pod that is not ready": aLiveAgentIsNotFought,
		"a rolling update changes nothing":        aRollingUpdateChangesNothing,
		"a node that never had an agent":          aNodeWithNoReportIsLeftAlone,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

func onlyHealthyConditionsChange(t *testing.T, _ *lab.Controller) {
	n := newNode(t)
	n.setCondition(otherToolReady, corev1.ConditionTrue, time.Now())
	pod := n.addAgentPod(corev1.ConditionTrue, time.Now())
	n.startAgent(map[string]string{"fan": "", "deadlock": ""}, lab.AgentOptions{Config: probesConfig})
	n.await(hasTaint(siteTaint), hasCondition(fanReady, corev1.ConditionTrue), hasCondition(powerReady, corev1.ConditionFalse),
		hasCondition("KernelDeadlock", corev1.ConditionFalse), hasCondition("ScratchProblem", corev1.ConditionTrue),
		hasCondition(nodeapi.RebootCondition, corev1.ConditionFalse))
	n.agent.Kill()
	before := n.get()
	n.setPodReady(pod, corev1.ConditionFalse, time.Now())
	after := n.await(isMarked)

	message := "the agent has stopped reporting: pod default/" + pod.Name + " is not ready"
	require.Len(t, after.Status.Conditions, len(before.Status.Conditions))
	for _, want := range before.Status.Conditions {
		kind := string(want.Type)
		got := lab.Condition(after, kind)
		if want.Status == corev1.ConditionTrue && !slices.Contains([]string{"Ready", otherToolReady, "ScratchProblem"}, kind) || kind == "KernelDeadlock" {
			assert.True(t, want.LastTransitionTime.Before(&got.LastTransitionTime), kind)
			want.Status, want.Reason, want.Message, want.LastTransitionTime = corev1.ConditionUnknown, "AgentSilent", message, got.LastTransitionTime
		}
		assert.Equal(t, want, got)
	}
	assert.Equal(t, before.Spec, after.Spec)
	assert.Equal(t, before.Labels, after.Labels)
	assert.Equal(t, before.Annotations, after.Annotations)

	for _, command := range [][]string{{"status", "-l", corev1.LabelHostname + "=" + n.name}, {"explain", n.name}} {
		output := plugin(t, command...)
		assert.Contains(t, output, "AgentNotReady: pod default/"+pod.Name)
		assert.NotContains(t, output, "stale")
	}
	assert.Equal(t, []string{message}, n.awaitSilentEvents())
}

func anAgentComesBack(t *testing.T, binary string) {
	n := healthyNode(t, binary, "")
	n.agent.Kill()
	n.addAgentPod(corev1.ConditionFalse, time.Now())
	marked := n.await(isMarked)
	require.NoError(t, n.agent.Restart(t.Context()))
	n.await(isHealthy...)

	versions, err := cluster.History(t.Context(), marked)
	require.NoError(t, err)
	for _, version := range versions {
		assert.Empty(t, version.Spec.Taints)
		assert.Equal(t, "open", version.Labels[nodeapi.GateLabelPrefix+"site"])
		assert.NotEqual(t, corev1.ConditionFalse, lab.Condition(version, nodeapi.ReadyCondition).Status)
		assert.NotEqual(t, corev1.ConditionTrue, lab.Condition(version, "KernelDeadlock").Status)
	}
}

func aPodGoesAndCleanupFollows(t *testing.T, _ *lab.Controller) {
	n := healthyNode(t, "", "")
	pod := n.addAgentPod(corev1.ConditionTrue, time.Now())
	n.agent.Kill()
	n.editSummary(func(s *nodeapi.Summary) { s.InPod = true }) // no agent in the lab has a pod's token
	n.deletePod(pod)
	assert.Equal(t, "the agent has stopped reporting: the agent's pod is gone", lab.Condition(n.await(isMarked), nodeapi.ReadyCondition).Message)

	output := plugin(t, "cleanup", "--yes", "-l", corev1.LabelHostname+"="+n.name)
	awaitDelay(t)
	var left []string
	for _, c := range n.get().Status.Conditions {
		left = append(left, string(c.Type))
	}
	assert.ElementsMatch(t, []string{"Ready", otherToolReady}, left, output)
}

func anAgentOutsideAPodDies(t *testing.T, _ *lab.Controller) {
	n := healthyNode(t, "", "heartbeat: 1s\n")
	n.agent.Kill()
	ready := lab.Condition(n.await(isMarked), nodeapi.ReadyCondition)
	assert.Equal(t, "the agent has stopped reporting: no heartbeat since "+ready.LastHeartbeatTime.UTC().Format(time.RFC3339), ready.Message)
	assert.GreaterOrEqual(t, ready.LastTransitionTime.Sub(ready.LastHeartbeatTime.Time), 3*time.Second)
}

func aLiveAgentIsNotFought(t *testing.T, c *lab.Controller) {
	n := healthyNode(t, "", "")
	n.addAgentPod(corev1.ConditionFalse, time.Now())
	n.awaitSilentEvents()
	n.await(isHealthy...)
	awaitDelay(t)
	awaitDelay(t)
	assert.Equal(t, 1, requests(t, c, n.name)["patch nodes/status"])
	assert.Len(t, n.awaitSilentEvents(), 1)
}

// This node has no real agent, whose restart could take longer than the short delay.
func aRollingUpdateChangesNothing(t *testing.T, c *lab.Controller) {
	n := reportedNode(t)
	first := n.addAgentPod(corev1.ConditionTrue, time.Now())
	n.editSummary(func(s *nodeapi.Summary) { s.InPod = true })
	n.deletePod(first)
	second := n.addAgentPod(corev1.ConditionTrue, time.Now())

	// With a surge, the new pod waits for the old one's lock for longer than the delay.
	third := n.addAgentPod(corev1.ConditionFalse, time.Now())
	awaitDelay(t)
	n.deletePod(second)
	n.setPodReady(third, corev1.ConditionTrue, time.Now())
	awaitDelay(t)
	assert.Empty(t, requests(t, c, n.name))
}

func aNodeWithNoReportIsLeftAlone(t *testing.T, c *lab.Controller) {
	n := newNode(t)
	n.addAgentPod(corev1.ConditionFalse, time.Now().Add(-time.Hour))
	awaitDelay(t)
	assert.Empty(t, requests(t, c, n.name))
}

func TestANewLeaderCountsFromThePodsOwnTransition(t *testing.T) {
	// The pods are older than the controller, so it would otherwise count both from its own start.
	recent, old := reportedNode(t), reportedNode(t)
	recent.addAgentPod(corev1.ConditionFalse, time.Now())
	old.addAgentPod(corev1.ConditionFalse, time.Now().Add(-time.Hour))
	cluster.NewController(t, lab.ControllerOptions{Config: "deadAgents: {after: 9s}", Namespace: newNamespace(t)})
	old.awaitSilentEvents()
	assert.False(t, isMarked(recent.get()))
}

func TestOnlyTheLeaderMarksAndItsSuccessorCarriesOn(t *testing.T) {
	namespace := newNamespace(t)
	replica := func(name string) *lab.Controller {
		access, err := cluster.User(name, "system:masters")
		require.NoError(t, err)
		return cluster.NewController(t, lab.ControllerOptions{Config: shortLease + shortDelay, Namespace: namespace, As: access})
	}
	first := replica("first")
	require.NoError(t, first.AwaitLeading(t.Context()))
	second := replica("second")

	early, late := healthyNode(t, "", ""), healthyNode(t, "", "")
	early.agent.Kill()
	earlyPod := early.addAgentPod(corev1.ConditionFalse, time.Now())
	early.awaitSilentEvents()
	awaitMetric(t, first, "silent_agents 1")
	awaitMetric(t, second, "leader 0")
	assert.Empty(t, requests(t, second, early.name))

	first.Kill()
	late.agent.Kill()
	late.addAgentPod(corev1.ConditionFalse, time.Now())
	late.await(isMarked)
	awaitMetric(t, second, "silent_agents 2")
	assert.Len(t, early.awaitSilentEvents(), 1)

	require.NoError(t, early.agent.Restart(t.Context()))
	early.setPodReady(earlyPod, corev1.ConditionTrue, time.Now())
	awaitMetric(t, second, "silent_agents 1")
}
