//go:build node

package node

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/test/lab"
)

const (
	podsReady   = "nodefit.io/PodsReady"
	systemTaint = "nodefit.io/system"
)

// eagerConfig has every probe check often and publish a failure at once, so that damping hides no
// false alarm. As in enforce, only what the lab controls may taint.
func eagerConfig() string {
	text := `ruleset: 2
mode: enforce
damping: {failAfter: 0s, recoverAfter: 2s}
gates:
  hardware: {enabled: false}
  gpu: {enabled: false}
  system: {probes: [kubeletcert, services, pods], maxTainted: 100%}
probes:
`
	special := map[string]string{"clock": "enabled: false", "pods": "interval: 2s, stuckAfter: 15s", "devices": "interval: 2s, grace: 0s, startGrace: 0s"}
	for _, d := range config.Builtins() {
		text += fmt.Sprintf("  %s: {%s}\n", d.Name, cmp.Or(special[d.Name], "interval: 2s"))
	}
	return text
}

func (c *cluster) workloads(t *testing.T) {
	values := filepath.Join(t.TempDir(), "values.yaml")
	write(t, values, "minReadySeconds: 0\nconfig:\n"+indent(eagerConfig(), 2))
	c.helm(t, "install", "nodefit", "deploy/chart", "--values", values)
	defer c.helm(t, "uninstall", "nodefit")
	n := c.boot(t, "workloads", "shared", "--register-with-taints="+lab.JoinTaint.ToString())

	step(t, "the node joins", n.joins)
	step(t, "a scan takes the agent's image", n.isScannedBesideItsAgent)
	step(t, "a device that its plugin withdraws is named", n.missesADevice)
	step(t, "ordinary heavy work fails no probe", n.worksHard)
	step(t, "bad images and a pod that cannot start do not fail the node", n.bearsBadPods)
	step(t, "a broken CNI plugin fails the node until it is mended", n.failsWithBrokenCNI)
}

func (n *node) addPod(t *testing.T, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	added, err := n.AddPod(t.Context(), pod)
	require.NoError(t, err)
	return added
}

func (n *node) awaitMetric(t *testing.T, series string, wanted func(float64) bool) {
	t.Helper()
	agent := n.agent(t)
	require.NoError(t, lab.Await(t.Context(), func(ctx context.Context) error {
		value, err := n.metric(ctx, agent, series)
		if err == nil && !wanted(value) {
			err = fmt.Errorf("%s is %v", series, value)
		}
		return err
	}))
}

func (n *node) bearsBadPods(t *testing.T) {
	before := n.current(t)
	// There are as many as would fail the node, if they counted.
	for _, name := range []string{"typo", "private", "untagged"} {
		pod := lab.Pod(name)
		pod.Spec.Containers[0].Image, pod.Spec.Containers[0].ImagePullPolicy = "localhost/missing:1", corev1.PullNever
		n.addPod(t, pod)
	}
	n.kubectl(t, "wait", "pod/typo", "pod/private", "pod/untagged", "--timeout=3m",
		"--for=jsonpath={.status.containerStatuses[0].state.waiting.reason}=ErrImageNeverPull")

	// This one comes last, so that no later start excuses it. runc refuses its sandbox.
	pod := lab.Pod("misconfigured")
	pod.Spec.SecurityContext = &corev1.PodSecurityContext{Sysctls: []corev1.Sysctl{{Name: "net.ipv4.ip_local_port_range", Value: "none"}}}
	n.addPod(t, pod)
	n.awaitMetric(t, "nodefit_pods_blocked_workloads", func(workloads float64) bool { return workloads == 1 })

	for _, node := range n.history(t, before) {
		assert.Equal(t, "Healthy", lab.Condition(node, podsReady).Reason)
		assert.Empty(t, node.Spec.Taints)
	}
}

func (n *node) failsWithBrokenCNI(t *testing.T) {
	plugin := filepath.Join(n.root, "opt/cni/bin/bridge")
	require.NoError(t, os.Rename(plugin, plugin+".good"))
	require.NoError(t, os.WriteFile(plugin, []byte("#!/bin/sh\nexit 1\n"), 0o755))
	for _, name := range []string{"web", "db", "cache"} {
		n.addPod(t, lab.Pod(name))
	}
	failed := n.await(t, func(node *corev1.Node) bool { return lab.HasTaint(node, systemTaint) })
	assert.Equal(t, "SandboxesFailing", lab.Condition(failed, podsReady).Reason)
	assert.Equal(t, "Healthy", lab.Condition(failed, "nodefit.io/CNIReady").Reason, "no rule knows this fault")
	t.Log(lab.Condition(failed, podsReady).Message)
	_, err := n.AwaitUnschedulable(t.Context(), n.addPod(t, lab.Pod("held")))
	require.NoError(t, err)

	// No new pod can come, so the kubelet's retries must clear the node. The misconfigured pod is still stuck.
	require.NoError(t, os.Rename(plugin+".good", plugin))
	n.await(t, func(node *corev1.Node) bool {
		return len(node.Spec.Taints) == 0 && lab.Condition(node, podsReady).Reason == "Healthy"
	})
	n.kubectl(t, "wait", "pod/web", "pod/db", "pod/cache", "pod/held", "--for=condition=Ready", "--timeout=3m")
}
