package deploy

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
)

func confinesDeviceTaints(t *testing.T, c *lab.Cluster) {
	const rules = "/apis/resource.k8s.io/v1/devicetaintrules"
	install(t, c, "{}")
	require.NoError(t, c.AddNode(t.Context(), lab.Node("mine", nil)))
	// rule is a rule of the node "mine", with some of its text replaced.
	rule := func(oldNew ...string) string {
		return strings.NewReplacer(oldNew...).Replace(`{"apiVersion": "resource.k8s.io/v1", "kind": "DeviceTaintRule",
			"metadata": {"name": "nodefit.new", "labels": {"nodefit.io/node-uid": "1"}, "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": "mine", "uid": "1"}]},
			"spec": {"deviceSelector": {"pool": "mine", "driver": "gpu.nvidia.com", "device": "gpu-0"}, "taint": {"key": "nodefit.io/gpu", "effect": "NoSchedule"}}}`)
	}
	for _, existing := range []string{rule(".new", ".mine"), rule(".new", ".theirs", "mine", "theirs"), rule("nodefit.new", "drain")} {
		require.NoError(t, c.Apply(t.Context(), existing))
	}
	agent := agentOn(t, c, "mine").Client.RESTClient()
	for _, tc := range []struct {
		name    string
		attempt attempt
		refusal string
	}{
		{"another's pool", post(rules, rule(`"pool": "mine"`, `"pool": "theirs"`)), "named after its own Node"},
		{"every pool", post(rules, rule(`"pool": "mine",`, "")), "named after its own Node"},
		{"every device", post(rules, rule(`, "device": "gpu-0"`, "")), "one device at a time"},
		{"eviction", post(rules, rule("NoSchedule", "NoExecute")), "the effect NoSchedule"},
		{"a foreign key", post(rules, rule("nodefit.io/gpu", "gpu.nvidia.com/xid")), "nodefit's taint"},
		{"another owner", post(rules, rule(`"name": "mine"`, `"name": "theirs"`)), "outlive"},
		{"a finalizer", post(rules, rule(`"labels"`, `"finalizers": ["example.com/x"], "labels"`)), "outlive"},
		{"lifting another's", remove(rules + "/nodefit.theirs"), "named after its own Node"},
		{"lifting an operator's", remove(rules + "/drain"), "nodefit's taint"},
		{"changing its own", patch(rules+"/nodefit.mine", `{"spec": {"taint": {"effect": "NoExecute"}}}`), "cannot patch"},
		{"its own device", post(rules, rule()), ""},
		{"lifting its own", remove(rules + "/nodefit.mine"), ""},
	} {
		t.Run(tc.name, func(t *testing.T) { expect(t, agent, tc.attempt, tc.refusal) })
	}
}

// fallsBackOnTheNode needs a cluster that has ResourceSlices, and no DeviceTaintRules.
func fallsBackOnTheNode(t *testing.T, c *lab.Cluster) {
	ctx := t.Context()
	config := install(t, c, "config: {ruleset: 2, mode: enforce, gates: {gpu: {scope: device, maxTainted: 1}}}")
	require.NoError(t, c.AddNode(ctx, lab.Node("old", nil)))
	require.NoError(t, c.OfferGPUs(ctx, "old", lab.Device("gpu-0", "resource.kubernetes.io/pciBusID", "0000:18:00.0")))
	host := lab.NewHost(t, nil)
	c.NewAgent(t, lab.AgentOptions{Node: "old", Host: host, Config: config, As: agentOn(t, c, "old")})
	require.NoError(t, host.Log(4, "NVRM: Xid (PCI:0000:18:00): 48, An uncorrectable double bit error (DBE) has been detected"))
	awaitNode(t, c, "old", func(n *corev1.Node) bool {
		return lab.HasTaint(n, "nodefit.io/gpu") && strings.Contains(n.Annotations[nodeapi.StateAnnotation], "the cluster does not serve DeviceTaintRules")
	})
}
