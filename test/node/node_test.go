//go:build node

package node

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"nodefit.io/nodefit/test/lab"
)

// enforce gates only on what the lab controls. The clock, the hardware and syslog(2) are this machine's.
const enforce = `mode: enforce
probes:
  clock: {enabled: false}
gates:
  hardware: {enabled: false}
  system: {probes: [kubeletcert, services]}
`

func TestNode(t *testing.T) {
	c := newCluster(t)
	t.Run("the tutorial", c.tutorial)
	t.Run("full by kustomize", c.full)
	t.Run("workloads under ruleset 2", c.workloads)
	t.Run("unprivileged by Helm", c.unprivileged)
	t.Run("full where the root is a private mount", c.privateRoot)
}

func (c *cluster) full(t *testing.T) {
	overlay := t.TempDir()
	base, err := filepath.Rel(overlay, filepath.Join(c.checkout, "deploy"))
	require.NoError(t, err)
	install := func(t *testing.T, config string) {
		write(t, filepath.Join(overlay, "config.yaml"), config)
		write(t, filepath.Join(overlay, "kustomization.yaml"), "resources: ["+base+"]\n"+
			"configMapGenerator: [{name: nodefit, namespace: kube-system, behavior: replace, files: [config.yaml]}]\n")
		c.kubectl(t, "apply", "--kustomize", overlay)
	}
	install(t, enforce)
	defer c.kubectl(t, "delete", "--kustomize", overlay)
	n := c.boot(t, "full", "shared", "--register-with-taints="+lab.JoinTaint.ToString())

	step(t, "the network gate holds a workload until the CNI is installed", n.joins)
	joined, issued := n.current(t), n.certificate(t)
	step(t, "every source can be read", func(t *testing.T) { assert.Empty(t, n.unread(t)) })
	step(t, "the NVML child finds its glibc", func(t *testing.T) {
		out, err := n.exec(t, "nodefit-nvml", "/no/such/library")
		require.NoError(t, err)
		assert.Contains(t, out, "cannot open shared object file")
	})
	step(t, "the CUDA child finds its glibc", func(t *testing.T) {
		out, err := n.exec(t, "nodefit-cuda", `{"library": "/no/such/library"}`)
		require.NoError(t, err)
		assert.Contains(t, out, "cannot open shared object file")
	})
	step(t, "the kubelet's token for the agent cannot touch another Node", func(t *testing.T) {
		config := rest.AnonymousClientConfig(c.Config)
		tokens, err := filepath.Glob(filepath.Join(n.inside, "var/lib/kubelet/pods", string(n.agent(t).UID), "volumes/*projected/*/token"))
		require.NoError(t, err)
		require.Len(t, tokens, 1)
		config.BearerToken = read(t, tokens[0])
		require.NoError(t, c.AddNode(t.Context(), lab.Node("other", nil)))
		defer c.kubectl(t, "delete", "node", "other")
		_, err = kubernetes.NewForConfigOrDie(config).CoreV1().Nodes().Patch(t.Context(), "other", "application/merge-patch+json",
			[]byte(`{"metadata": {"labels": {"nodefit.io/gate.gpu": "closed"}}}`), metav1.PatchOptions{})
		assert.ErrorContains(t, err, "only update the Node that its token is bound to")
	})
	step(t, "a rolling update changes nothing on the Node", n.rollsQuietly)
	step(t, "a new config needs no restart", func(t *testing.T) {
		before := n.agent(t)
		install(t, enforce+"labels: {classes: {any: cpu.cores > 0}}\n")
		n.await(t, func(node *corev1.Node) bool {
			return node.Labels["declared.feature.node.kubernetes.io/class.any"] == "true"
		})
		assert.Equal(t, before.UID, n.agent(t).UID)
	})
	step(t, "the kubelet renews its certificate with no alarm", func(t *testing.T) {
		agent := n.agent(t)
		renewed := func(ctx context.Context) error {
			expiry, err := n.metric(ctx, agent, `nodefit_kubeletcert_not_after_timestamp_seconds{role="client"}`)
			if err == nil && !time.Unix(int64(expiry), 0).After(issued.NotAfter) {
				err = errors.New("the agent has not seen a new certificate")
			}
			return err
		}
		require.NoError(t, lab.Await(t.Context(), renewed))
		for _, node := range n.history(t, joined) {
			assert.Equal(t, lab.Condition(joined, "nodefit.io/KubeletCertReady"), lab.Condition(node, "nodefit.io/KubeletCertReady"))
			assert.Equal(t, "Healthy", lab.Condition(node, "nodefit.io/KubeletCertReady").Reason)
			for _, taint := range node.Spec.Taints {
				assert.NotContains(t, taint.Key, "nodefit")
			}
		}
		// Damping keeps a short false alarm off the Node, but not out of these.
		for _, series := range []string{"nodefit_probe_flap_score", "nodefit_probe_check_errors_total"} {
			value, err := n.metric(t.Context(), agent, series+`{probe="kubeletcert"}`)
			require.NoError(t, err)
			assert.Zero(t, value, series)
		}
		resident, err := n.metric(t.Context(), agent, "process_resident_memory_bytes")
		require.NoError(t, err)
		t.Logf("the agent has %.0f MiB resident", resident/(1<<20))
	})
}

func (n *node) certificate(t *testing.T) *x509.Certificate {
	// The link is absolute, and so leads astray outside the node.
	files, err := filepath.Glob(filepath.Join(n.root, "var/lib/kubelet/pki/kubelet-client-2*.pem"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	block, _ := pem.Decode([]byte(read(t, files[len(files)-1])))
	require.NotNil(t, block)
	certificate, err := x509.ParseCertificate(block.Bytes)
	require.NoError(t, err)
	return certificate
}

const scriptValues = `
image: {shell: true}
allowExec: true
scripts:
  scratch.sh: |
    #!/bin/sh
    echo >/tmp/written && echo "the scratch disk is gone" && exit 1
unprivileged: {hostPaths: [/etc/os-release, /etc/cni, /var/lib/kubelet/pki, /not/there]}
metrics: {expose: false}
apiServer: {host: ` + address + `}
config:
  probes:
    kubeletcert: {enabled: true}
  custom:
    scratch:
      exec: {command: [/checks/scratch.sh]}
      condition: {type: ScratchProblem, polarity: trueIsProblem}
      damping: {failAfter: 0s}
  gates:
    scratch: {probes: [scratch], maxTainted: 1}
`

func (c *cluster) unprivileged(t *testing.T) {
	upgrade := func(t *testing.T, values string) {
		file := filepath.Join(t.TempDir(), "values.yaml")
		write(t, file, values)
		c.helm(t, "upgrade", "--install", "--reuse-values", "nodefit", "deploy/chart", "--values", file)
	}
	upgrade(t, "profile: unprivileged\njoinTaintPolicy: {enabled: true}\nconfig:\n"+indent(enforce, 2))
	require.NoError(t, lab.Await(t.Context(), func(ctx context.Context) error {
		trial := lab.Node("trial", map[string]string{corev1.LabelArchStable: "amd64"})
		trial, err := c.Client.CoreV1().Nodes().Create(ctx, trial, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && !lab.HasTaint(trial, lab.JoinTaint.Key) {
			err = errors.New("the join taint's policy is not in force")
		}
		return err
	}))
	n := c.boot(t, "unprivileged", "shared")

	step(t, "the network gate holds a workload until the CNI is installed", n.joins)
	step(t, "probes name the sources that they lack", func(t *testing.T) {
		unread := n.unread(t, "--config=/etc/nodefit/config.yaml")
		assert.Contains(t, unread["cni"], "runtime")
		assert.Contains(t, unread["services"], "runtime")
		assert.Empty(t, unread["kernel"])
		assert.Empty(t, n.unread(t, "--probe=clock"))
	})
	step(t, "a rolling update changes nothing on the Node", n.rollsQuietly)
	step(t, "the controller starts and leads", func(t *testing.T) {
		n.addWebhookSecret(t)
		upgrade(t, controllerValues)
		n.controllerLeads(t)
	})
	step(t, "a detached wave runs a Job on the leader's own node", n.takesAWave)
	step(t, "a script closes a gate", func(t *testing.T) {
		upgrade(t, scriptValues)
		n.agent(t)
		n.await(t, func(node *corev1.Node) bool {
			return lab.HasTaint(node, "nodefit.io/scratch") &&
				strings.Contains(lab.Condition(node, "ScratchProblem").Message, "the scratch disk is gone") &&
				lab.Condition(node, "nodefit.io/KubeletCertReady").Reason == "Healthy"
		})
	})
	step(t, "the agent has one capability and no socket", func(t *testing.T) {
		const syslog = 34
		out, err := n.exec(t, "busybox", "grep", "CapEff", "/proc/1/status")
		require.NoError(t, err)
		assert.Equal(t, fmt.Sprintf("CapEff:\t%016x\n", uint64(1)<<syslog), out)
		out, err = n.exec(t, "busybox", "find", "/", "(", "-name", "proc", "-o", "-name", "sys", ")", "-prune", "-o", "-type", "s", "-print")
		require.NoError(t, err)
		assert.Empty(t, out)
	})
	step(t, "uninstalling in order leaves no taint", func(t *testing.T) {
		upgrade(t, "joinTaintPolicy: {enabled: false}\nconfig: {mode: observe}")
		n.await(t, func(node *corev1.Node) bool { return len(node.Spec.Taints) == 0 })
		c.helm(t, "uninstall", "nodefit")
		c.kubectl(t, "--namespace=kube-system", "wait", "pods", "--all", "--for=delete", "--timeout=5m")
		assert.Empty(t, n.current(t).Spec.Taints)
	})
}

func (c *cluster) privateRoot(t *testing.T) {
	values := filepath.Join(t.TempDir(), "values.yaml")
	write(t, values, "minReadySeconds: 0\nconfig:\n"+indent(enforce, 2))
	values += "," + c.acceptanceValuesFile(t) // these tests share the node, which has yet to join
	n := c.boot(t, "private", "private", "--register-with-taints="+lab.JoinTaint.ToString())
	step(t, "a scan needs nothing installed", n.isScannedBare)
	c.helm(t, "install", "nodefit", "deploy/chart", "--values", values)
	require.NoError(t, lab.Await(t.Context(), func(ctx context.Context) error {
		pods, err := c.Kubectl(ctx, "--namespace=kube-system", "get", "pods", "--output=json")
		if err == nil && !strings.Contains(pods, "not a shared or slave mount") {
			err = errors.New("the pod does not have the error that the chart's notes quote")
		}
		return err
	}))

	c.helm(t, "upgrade", "nodefit", "deploy/chart", "--values", values, "--set=mountPropagation=None")
	n.await(t, func(node *corev1.Node) bool { return !lab.HasTaint(node, lab.JoinTaint.Key) })
	n.agent(t)
	assert.Empty(t, n.unread(t))

	step(t, "the node takes a pod only after it has passed its tests", n.joinsAfterItsTests)
	step(t, "a test whose image cannot be pulled neither passes nor fails", n.cannotPullItsTest)
	step(t, "a node that fails a test takes no pod, and explain says why", n.failsItsTest)
}
