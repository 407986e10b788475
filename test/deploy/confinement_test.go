package deploy

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"nodefit.io/nodefit/test/lab"
)

const confinedValues = `
config:
  taints: {failedPrefix: example.com/broken-}
  custom:
    filer: {file: {path: /filer}, condition: {type: FilerLost}}
  overrides:
    - nodeSelector: {pool: gpu}
      labels: {prefix: hw.example.com}
      gates: {gpu: {effect: NoExecute}}
admissionPolicy: {alsoAllow: {labels: [nvidia.com/]}}
`

// An attempt is a request that changes nothing, since it is a dry run.
type attempt func(context.Context, rest.Interface) error

func try(verb, path, contentType, body string) attempt {
	return func(ctx context.Context, client rest.Interface) error {
		return client.Verb(verb).AbsPath(path).Param("dryRun", "All").SetHeader("Content-Type", contentType).Body([]byte(body)).Do(ctx).Error()
	}
}

func patch(path, body string) attempt {
	return try("PATCH", path, string(types.StrategicMergePatchType), body)
}
func post(path, body string) attempt { return try("POST", path, "application/json", body) }
func remove(path string) attempt     { return try("DELETE", path, "application/json", "") }

func confinesAnAgent(t *testing.T, c *lab.Cluster) {
	const (
		own, other = "/api/v1/nodes/own", "/api/v1/nodes/other"
		leases     = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
		events     = "/api/v1/namespaces/default/events"
	)
	install(t, c, confinedValues)
	for _, name := range []string{"own", "other"} {
		node := lab.Node(name, nil, lab.JoinTaint, corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoExecute})
		node.Annotations = map[string]string{"nodefit.io/mode": "observe"}
		require.NoError(t, c.AddNode(t.Context(), node))
	}
	for name, holder := range map[string]string{"nodefit.rdma.0": "own", "nodefit.rdma.1": "other", "kube-scheduler": "own"} {
		_, err := c.Client.CoordinationV1().Leases(namespace).Create(t.Context(), &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{
				Name: name, Labels: map[string]string{"nodefit.io/node-uid": "1"},
				OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: holder, UID: "1"}},
			},
			Spec: coordinationv1.LeaseSpec{HolderIdentity: &holder},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
	}

	label := func(key string) string { return fmt.Sprintf(`{"metadata": {"labels": {%q: "x"}}}`, key) }
	annotation := func(key, value string) string {
		return fmt.Sprintf(`{"metadata": {"annotations": {%q: %s}}}`, key, value)
	}
	condition := func(kind string) string {
		return fmt.Sprintf(`{"status": {"conditions": [{"type": %q, "status": "False"}]}}`, kind)
	}
	taint := func(key, effect string) string {
		return fmt.Sprintf(`{"spec": {"taints": [{"key": "dedicated", "effect": "NoExecute"}, {"key": %q, "effect": %q}]}}`, key, effect)
	}
	lease := func(name, holder, owner, more string) string {
		return fmt.Sprintf(`{"metadata": {"name": %q, "labels": {"nodefit.io/node-uid": "1"}, %s
			"ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": %q, "uid": "1"}]}, "spec": {"holderIdentity": %q}}`, name, more, owner, holder)
	}
	event := func(node, component string) string {
		return fmt.Sprintf(`{"metadata": {"name": "e"}, "source": {"component": %q}, "involvedObject": {"kind": "Node", "name": %q, "uid": %[2]q}}`, component, node)
	}

	const allowed = ""
	cases := []struct {
		name    string
		attempt attempt
		refusal string
	}{
		{"another Node", patch(other, label("nodefit.io/gate.gpu")), "token is bound to"},
		{"another Node's status", patch(other+"/status", condition("nodefit.io/Ready")), "token is bound to"},
		{"another's slot", remove(leases + "/nodefit.rdma.1"), "its own Node holds"},
		{"an Event about another Node", post(events, event("other", "nodefit")), "about its own Node"},

		{"a gate's label", patch(own, label("nodefit.io/gate.gpu")), allowed},
		{"a label under an override's prefix", patch(own+"/status", label("hw.example.com/gpu.count")), allowed},
		{"a label under alsoAllow", patch(own, label("nvidia.com/gpu.product")), allowed},
		{"a label that only starts like the prefix", patch(own, label("hw.example.com.au/x")), "only nodefit's labels"},
		{"a foreign label", patch(own, label("node-role.kubernetes.io/control-plane")), "only nodefit's labels"},
		{"a foreign label, through the status", patch(own+"/status", label("pool")), "only nodefit's labels"},
		{"removing a foreign label", patch(own, `{"metadata": {"labels": {"kubernetes.io/os": null}}}`), "only nodefit's labels"},

		{"the state annotation", patch(own, annotation("nodefit.io/state", `"{}"`)), allowed},
		{"the history annotation", patch(own, annotation("nodefit.io/history", `"{}"`)), allowed},
		{"an acknowledgement", patch(own, annotation("nodefit.io/ack.gpu", `"1"`)), "no annotation but"},
		{"removing the kill switch", patch(own, annotation("nodefit.io/mode", "null")), "no annotation but"},

		{"the join taint for a pending one", patch(own, taint("readiness.k8s.io/nodefit-gpu", "NoSchedule")), allowed},
		{"a taint under the configured prefix", patch(own, taint("example.com/broken-clock", "NoSchedule")), allowed},
		{"NoExecute where configured", patch(own, taint("example.com/broken-gpu", "NoExecute")), allowed},
		{"NoExecute elsewhere", patch(own, taint("example.com/broken-clock", "NoExecute")), "NoExecute taint only"},
		{"a foreign taint", patch(own, taint("readiness.k8s.io/nodefitness", "NoSchedule")), "only nodefit's taints"},
		{"removing a foreign taint", patch(own, `{"spec": {"taints": null}}`), "only nodefit's taints"},

		{"a probe's condition", patch(own+"/status", condition("nodefit.io/GPUReady")), allowed},
		{"an imported condition", patch(own+"/status", condition("FilerLost")), allowed},
		{"the kubelet's condition", patch(own+"/status", condition("Ready")), "only nodefit's conditions"},
		{"removing it", patch(own+"/status", `{"status": {"conditions": null}}`), "only nodefit's conditions"},

		{"a cordon", patch(own, `{"spec": {"unschedulable": true}}`), "nothing in the spec"},
		{"capacity", patch(own+"/status", `{"status": {"capacity": {"cpu": "999"}}}`), "nothing in the status"},
		{"a finalizer", patch(own, `{"metadata": {"finalizers": ["example.com/x"]}}`), "no metadata but"},
		{"deleting the Node", remove(own), "cannot delete"},

		{"taking a slot", post(leases, lease("nodefit.rdma.2", "own", "own", "")), allowed},
		{"giving one back", remove(leases + "/nodefit.rdma.0"), allowed},
		{"a slot in another's name", post(leases, lease("nodefit.rdma.2", "other", "own", "")), "its own Node holds"},
		{"a slot that another owns", post(leases, lease("nodefit.rdma.2", "own", "other", "")), "its own Node holds"},
		{"a slot that cannot be collected", post(leases, lease("nodefit.rdma.2", "own", "own", `"finalizers": ["example.com/x"],`)), "outlive"},
		{"a leader's Lease", remove(leases + "/kube-scheduler"), "its own Node holds"},

		{"an Event", post(events, event("own", "nodefit")), allowed},
		{"an Event in the kubelet's name", post(events, event("own", "kubelet")), "nodefit's Events"},
		{"a Secret", post("/api/v1/namespaces/kube-system/secrets", `{"metadata": {"name": "s"}}`), "cannot create"},
	}
	agent := agentOn(t, c, "own").Client.RESTClient()
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) { expect(t, agent, tc.attempt, tc.refusal) })
	}

	t.Run("a token that names no Node can write nothing", func(t *testing.T) {
		unbound, err := c.ServiceAccount(t.Context(), namespace, "nodefit", nil)
		require.NoError(t, err)
		expect(t, unbound.Client.RESTClient(), patch(own, label("nodefit.io/gate.gpu")), "token is bound to")
		expect(t, unbound.Client.RESTClient(), post(leases, lease("nodefit.rdma.2", "", "own", "")), "its own Node holds")
	})
	t.Run("a token that is bound to the Node serves outside a pod", func(t *testing.T) {
		token, err := c.Kubectl(t.Context(), "--namespace", namespace, "create", "token", "nodefit", "--bound-object-kind=Node", "--bound-object-name=own")
		require.NoError(t, err)
		config := rest.AnonymousClientConfig(c.Config)
		config.BearerToken = strings.TrimSpace(token)
		client := kubernetes.NewForConfigOrDie(config).RESTClient()
		expect(t, client, patch(own, label("nodefit.io/gate.gpu")), allowed)
		expect(t, client, patch(other, label("nodefit.io/gate.gpu")), "token is bound to")
	})
	t.Run("others are not confined", func(t *testing.T) {
		expect(t, c.Client.RESTClient(), patch(other, label("pool")), allowed)
	})
}

// expect waits for an attempt to be refused in these words or, given none, allowed.
func expect(t *testing.T, client rest.Interface, a attempt, refusal string) {
	t.Helper()
	await(t, func(ctx context.Context) error {
		switch err := a(ctx, client); {
		case refusal == "":
			return err
		case !strings.Contains(fmt.Sprint(err), refusal):
			return fmt.Errorf("want a refusal with %q, got %s", refusal, fmt.Sprint(err))
		}
		return nil
	})
}

const workingValues = `
config:
  mode: enforce
  taints: {pendingPrefix: example.com/wait, failedPrefix: example.com/failed-}
  labels: {prefix: features.example.com/}
  custom:
    lockup:
      log: {pattern: hard LOCKUP, clears: reboot}
      condition: {type: KernelDeadlock, polarity: trueIsProblem}
  gates:
    system: {effect: NoExecute, maxTainted: 1}
`

// letsAnAgentWork has a real agent make each kind of write under names that are not the defaults.
func letsAnAgentWork(t *testing.T, c *lab.Cluster) {
	ctx := t.Context()
	config := install(t, c, workingValues)
	require.NoError(t, c.AddNode(ctx, lab.Node("worker", nil, corev1.Taint{Key: "example.com/wait", Value: "pending", Effect: "NoSchedule"})))
	access := agentOn(t, c, "worker")
	expect(t, access.Client.RESTClient(), patch("/api/v1/nodes/worker", `{"spec": {"taints": null}}`), "")
	host := lab.NewHost(t, map[string]string{"etc/os-release": "ID=debian\n"})
	agent := c.NewAgent(t, lab.AgentOptions{Node: "worker", Host: host, Config: config, As: access})
	awaitNode(t, c, "worker", func(n *corev1.Node) bool {
		return len(n.Spec.Taints) == 0 && n.Labels["features.example.com/os.id"] == "debian"
	})

	require.NoError(t, host.Log(0, lockup))
	awaitNode(t, c, "worker", func(n *corev1.Node) bool {
		return lab.HasTaint(n, "example.com/failed-system") && lab.Condition(n, "KernelDeadlock").Status == corev1.ConditionTrue
	})
	listed := func(want bool, args ...string) {
		await(t, func(ctx context.Context) error {
			out, err := c.Kubectl(ctx, append([]string{"get", "--all-namespaces", "--output=name"}, args...)...)
			if err == nil && (out != "") != want {
				err = fmt.Errorf("%s: got %q", args, out)
			}
			return err
		})
	}
	listed(true, "leases", "--selector=nodefit.io/gate=system")
	listed(true, "events", "--field-selector=involvedObject.name=worker,type=Warning")

	require.NoError(t, c.Annotate(ctx, "worker", "nodefit.io/mode", "observe"))
	awaitNode(t, c, "worker", func(n *corev1.Node) bool { return len(n.Spec.Taints) == 0 })
	listed(false, "leases", "--selector=nodefit.io/gate=system")
	assert.NotContains(t, agent.Log(), "forbidden")
}
