package plugin

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

// problemConfig adds a probe that is in no gate, and whose condition is True when it fails.
const problemConfig = quickConfig + `
custom:
  deadlock:
    interval: 200ms
    condition: {type: KernelDeadlock, polarity: trueIsProblem, healthyReason: NoDeadlock}
    file: {path: /deadlock, absent: true}
`

func hardwareTainted(n *corev1.Node) bool { return lab.HasTaint(n, "nodefit.io/hardware") }

// freezeAnnotation has the API server refuse any change to a node's state annotation.
func freezeAnnotation(t *testing.T, node string) {
	t.Helper()
	apply(t, strings.ReplaceAll(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: NODE}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status], resourceNames: [NODE]}]
  validations:
    - expression: object.metadata.annotations['nodefit.io/state'] == oldObject.metadata.annotations['nodefit.io/state']
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: NODE}
spec: {policyName: NODE, validationActions: [Deny]}
`, "NODE", node), "validatingadmissionpolicy/"+node, "validatingadmissionpolicybinding/"+node)
	require.Eventually(t, func() bool {
		changed := getNode(t, node)
		changed.Annotations[nodeapi.StateAnnotation] = "{}"
		_, err := cluster.Client.CoreV1().Nodes().Update(t.Context(), changed, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), "ValidatingAdmissionPolicy")
	}, time.Minute, 100*time.Millisecond)
}

func TestNoCommandBelievesAStaleAnnotation(t *testing.T) {
	t.Parallel()
	const node, selector = "frozen", "kubernetes.io/hostname=frozen"
	agent := startAgent(t, lab.Node(node, nil), hosts.SmallVM(), problemConfig)
	freezeAnnotation(t, node)
	watch := viewer.start(t, "status", "--watch", "-l", selector)
	watch.prints(t, "1 node: 1 ok")

	require.NoError(t, agent.Host.Write("deadlock", ""))
	watch.prints(t, `frozen +failing .*FileCheckFailed.*the state annotation is stale`)
	require.NoError(t, agent.Host.Log(0, uncorrectedLine))
	watch.prints(t, `frozen +closed +hardware +tainted +UncorrectedMemoryError`)

	assert.Regexp(t, `(?s)hardware +0 +0 +1 +1.*frozen +closed +hardware +tainted.*annotation is stale`, viewer.succeeds(t, "status", "-l", selector))
	assert.JSONEq(t, `{"closed": 1}`, jsonField(t, viewer.succeeds(t, "status", "-l", selector, "-o", "json"), "states"))
	assert.Regexp(t, `(?s)StateStale: .*may refuse.*Gate hardware is closed.*Probe memory: fail.*UncorrectedMemoryError.*Probe deadlock: fail`,
		viewer.succeeds(t, "explain", node))
	assert.Regexp(t, `(?s)StateStale.*probe memory fails with UncorrectedMemoryError`, viewer.fails(t, "doctor", "-l", selector))
	assert.Contains(t, operator.fails(t, "release", node, "--timeout=1s"), "the state annotation is stale")
	require.NoError(t, agent.Stop()) // or it would act on the acknowledgement
	assert.Contains(t, operator.fails(t, "ack", node, "memory", "--timeout=1s"), "may be unable to: the state annotation is stale")
}

func TestFailuresShowWhenNoAnnotationFits(t *testing.T) {
	t.Parallel()
	const node, selector = "crowded", "kubernetes.io/hostname=crowded"
	agent := startAgent(t, lab.Node(node, nil), hosts.SmallVM(), problemConfig)
	require.NoError(t, cluster.UpdateNode(t.Context(), node, func(n *corev1.Node) {
		n.Annotations = map[string]string{"example.com/inventory": strings.Repeat("x", validation.TotalAnnotationSizeLimitB-30)}
	}))
	assert.Regexp(t, `crowded +unwatched .*StateMissing`, viewer.succeeds(t, "status", "-l", selector))

	require.NoError(t, agent.Host.Write("deadlock", ""))
	require.NoError(t, agent.Host.Log(0, uncorrectedLine))
	awaitNode(t, node, func(n *corev1.Node) bool {
		return hardwareTainted(n) && hasCondition("KernelDeadlock", corev1.ConditionTrue)(n)
	})
	assert.Regexp(t, `crowded +closed +hardware +tainted .*UncorrectedMemoryError`, viewer.succeeds(t, "status", "-l", selector))
	assert.Regexp(t, `(?s)the largest is example.com/inventory.*Gate hardware is closed.*UncorrectedMemoryError.*Probe KernelDeadlock: fail`,
		viewer.succeeds(t, "explain", node))
}

// The agent writes a gate's opening and lifts its taint in two requests.
func TestNoVersionOfAHealthyAgentsNodeIsStale(t *testing.T) {
	t.Parallel()
	const node = "in-step"
	agent := startAgent(t, lab.Node(node, nil), hosts.SmallVM(), problemConfig)
	versions, err := cluster.Client.CoreV1().Nodes().Watch(t.Context(), metav1.SingleObject(getNode(t, node).ObjectMeta))
	require.NoError(t, err)
	defer versions.Stop()
	checkUntil := func(done func(*corev1.Node) bool) {
		for {
			select {
			case event := <-versions.ResultChan():
				version, ok := event.Object.(*corev1.Node)
				require.True(t, ok, "the watch has ended")
				require.Nil(t, fleet.Read(version).AnnotationProblem(time.Now()))
				if done(version) {
					return
				}
			case <-time.After(time.Minute):
				require.FailNow(t, "the agent has stopped writing")
			}
		}
	}

	require.NoError(t, agent.Host.Write("deadlock", ""))
	checkUntil(hasCondition("KernelDeadlock", corev1.ConditionTrue))
	require.NoError(t, agent.Host.Log(0, uncorrectedLine))
	checkUntil(hardwareTainted)
	require.NoError(t, agent.Host.Remove("deadlock"))
	checkUntil(hasCondition("KernelDeadlock", corev1.ConditionFalse))
	require.NoError(t, agent.Reboot(t.Context()))
	checkUntil(func(n *corev1.Node) bool { return isFit(n) && len(n.Spec.Taints) == 0 })
}
