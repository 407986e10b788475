package snippets

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"nodefit.io/nodefit/config"
)

// twoGates leaves only network and gpu.
const twoGates = `
gates:
  rdma: {enabled: false}
  storage: {enabled: false}
  hardware: {enabled: false}
  system: {enabled: false}
  clock: {enabled: false}
`

const autoscalerKeys = `
taints:
  pendingPrefix: startup-taint.cluster-autoscaler.kubernetes.io/nodefit
  failedPrefix: status-taint.cluster-autoscaler.kubernetes.io/nodefit-
`

func write(t *testing.T, text string, names ...string) string {
	t.Helper()
	file, err := config.Parse([]byte(text))
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, Write(&out, file, names...))
	return out.String()
}

func TestSnippetsFollowTheConfig(t *testing.T) {
	for _, tc := range []struct{ name, config, snippet, want string }{
		{"a probe that is off takes its gate along", twoGates + "probes: {gpu: {enabled: false}}", "tolerations", `
tolerations:
  - {key: readiness.k8s.io/nodefit, operator: Exists}
  - {key: readiness.k8s.io/nodefit-network, operator: Exists}
  - {key: nodefit.io/network, operator: Exists}`},
		{"one override's gate meets another's prefix", twoGates + `
probes: {gpu: {enabled: false}}
overrides:
  - {nodeSelector: {pool: a}, gates: {audit: {conditions: [Audited]}}}
  - {nodeSelector: {zone: b}, taints: {failedPrefix: example.com/}}`, "aws-csi", `
node:
  tolerations:
    - {key: readiness.k8s.io/nodefit, operator: Exists}
    - {key: readiness.k8s.io/nodefit-network, operator: Exists}
    - {key: readiness.k8s.io/nodefit-audit, operator: Exists}
    - {key: nodefit.io/network, operator: Exists}
    - {key: nodefit.io/audit, operator: Exists}
    - {key: example.com/network, operator: Exists}
    - {key: example.com/audit, operator: Exists}`},
		{"a key that YAML would read as a boolean stays text", `taints: {pendingPrefix: "true"}`, "kubelet",
			`registerWithTaints: [{key: "true", value: pending, effect: NoSchedule}]`},
		{"Karpenter before v1.13.0 does not know the default prefix", twoGates, "karpenter", `
spec: {template: {spec: {startupTaints: [
  {key: readiness.k8s.io/nodefit, value: pending, effect: NoSchedule},
  {key: readiness.k8s.io/nodefit-gpu, value: pending, effect: NoSchedule},
  {key: readiness.k8s.io/nodefit-network, value: pending, effect: NoSchedule}]}}}`},
		{"Cilium's operator keeps its own tolerations", twoGates + "probes: {gpu: {enabled: false}}", "cilium", `
operator:
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, operator: Exists}
    - {key: node-role.kubernetes.io/master, operator: Exists}
    - {key: node.kubernetes.io/not-ready, operator: Exists}
    - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
    - {key: readiness.k8s.io/nodefit, operator: Exists}
    - {key: readiness.k8s.io/nodefit-network, operator: Exists}
    - {key: nodefit.io/network, operator: Exists}`},
		{"Karpenter is given no taint that some agent would not lift", twoGates + `
taints: {pendingPrefix: example.com/wait}
overrides: [{nodeSelector: {pool: cpu}, probes: {gpu: {enabled: false}}}]`, "karpenter", `
spec: {template: {spec: {startupTaints: [
  {key: example.com/wait, value: pending, effect: NoSchedule},
  {key: example.com/wait-network, value: pending, effect: NoSchedule}]}}}`},
		{"cluster-autoscaler tells coming from broken", twoGates, "cluster-autoscaler", `
- --startup-taint=readiness.k8s.io/nodefit
- --startup-taint=readiness.k8s.io/nodefit-gpu
- --startup-taint=readiness.k8s.io/nodefit-network
- --status-taint=nodefit.io/gpu
- --status-taint=nodefit.io/network
- --balancing-ignore-label=nodefit.io/gate.gpu
- --balancing-ignore-label=nodefit.io/gate.network`},
		{"cluster-autoscaler needs no flag for its own prefixes", twoGates + autoscalerKeys, "cluster-autoscaler", `
- --balancing-ignore-label=nodefit.io/gate.gpu
- --balancing-ignore-label=nodefit.io/gate.network`},
	} {
		t.Run(tc.name, func(t *testing.T) { assert.YAMLEq(t, tc.want, write(t, tc.config, tc.snippet)) })
	}
}

func TestTheFlagCanGoStraightIntoACommand(t *testing.T) {
	assert.Equal(t, "--register-with-taints=readiness.k8s.io/nodefit=pending:NoSchedule\n", write(t, "", "kubelet-flag"))
}

func TestAnOverridesJoinTaintIsPointedOut(t *testing.T) {
	for _, name := range []string{"kubelet", "karpenter"} {
		assert.Regexp(t, "^# .* example.com/wait instead", write(t, "overrides: [{nodeSelector: {pool: a}, taints: {pendingPrefix: example.com/wait}}]", name))
	}
}

func TestTheGPUOperatorKeepsItsOwnToleration(t *testing.T) {
	type pod struct {
		Tolerations []struct{ Key, Operator string }
	}
	var values struct {
		DaemonSets, Operator pod
		Discovery            struct{ Worker, Master pod } `json:"node-feature-discovery"`
	}
	require.NoError(t, yaml.UnmarshalStrict([]byte(write(t, "", "gpu-operator")), &values))
	for _, p := range []pod{values.DaemonSets, values.Discovery.Worker} {
		for _, key := range []string{"nvidia.com/gpu", "readiness.k8s.io/nodefit-gpu", "nodefit.io/gpu"} {
			assert.Contains(t, p.Tolerations, struct{ Key, Operator string }{key, "Exists"})
		}
	}
	for _, deployment := range []pod{values.Operator, values.Discovery.Master} {
		assert.Contains(t, deployment.Tolerations, struct{ Key, Operator string }{"readiness.k8s.io/nodefit-gpu", "Exists"})
	}
}

func TestKarpenterIsToldOfAGateThatOnlySomeNodesHave(t *testing.T) {
	assert.Contains(t, write(t, "overrides: [{nodeSelector: {pool: cpu}, probes: {gpu: {enabled: false}}}]", "karpenter"),
		`# - {key: "readiness.k8s.io/nodefit-gpu"`)
}

func TestTheAcceptanceGateIsListedOnlyWhereItIsOn(t *testing.T) {
	assert.NotContains(t, write(t, ""), "acceptance")
	const inOnePool = "overrides: [{nodeSelector: {pool: gpu}, acceptance: {enabled: true}}]"
	assert.Contains(t, write(t, inOnePool, "tolerations"), `"readiness.k8s.io/nodefit-acceptance"`)
	assert.Contains(t, write(t, inOnePool, "cluster-autoscaler"), "--status-taint=nodefit.io/acceptance")
	assert.Contains(t, write(t, inOnePool, "karpenter"), `# - {key: "readiness.k8s.io/nodefit-acceptance"`)
	assert.Contains(t, write(t, "acceptance: {enabled: true}", "karpenter"), `  - {key: "readiness.k8s.io/nodefit-acceptance"`)
}

func TestWithNoNameEachIsADocumentWithAHeading(t *testing.T) {
	documents := strings.Split(write(t, ""), "---\n")
	require.Len(t, documents, len(Names()))
	for i, name := range Names() {
		assert.Regexp(t, "^# "+name+": ", documents[i])
		assert.YAMLEq(t, write(t, "", name), documents[i])
	}
}

func TestAnUnknownNamePrintsNothing(t *testing.T) {
	file, err := config.Parse(nil)
	require.NoError(t, err)
	var out strings.Builder
	assert.ErrorContains(t, Write(&out, file, "kubelet", "karpentr"), `no snippet is called "karpentr": use one of tolerations, `)
	assert.Empty(t, out.String())
}
