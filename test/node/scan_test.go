//go:build node

package node

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/test/lab"
)

// stuckConfig has a check that waits for a page which never comes.
const stuckConfig = "custom:\n  stuck: {http: {url: 'http://%s/'}, timeout: 5m, interval: 10m}\n"

// isScannedBare takes a node with nothing of nodefit, which is tainted, and NotReady for want of a CNI.
func (n *node) isScannedBare(t *testing.T) {
	n.kubectl(t, "cordon", n.name)
	defer n.kubectl(t, "uncordon", n.name)
	image := "--image=" + regexp.MustCompile(`localhost/nodefit:[\w.-]+`).FindString(read(t, n.checkout, "deploy/nodefit.yaml"))

	step(t, "it reads every source, and leaves nothing", func(t *testing.T) {
		assert.Contains(t, n.scanOnce(t, image), "FAIL cni ConfigMissing on 1 node")
		assert.NoDirExists(t, filepath.Join(n.root, "var/lib/nodefit"))
		assert.Empty(t, ourConditions(n.current(t)))
	})
	step(t, "an image that cannot be pulled fails at once", func(t *testing.T) {
		registry := httptest.NewServer(http.NotFoundHandler())
		defer registry.Close()
		cmd := n.scanCommand(t, "--image="+registry.Listener.Addr().String()+"/missing:1", "--timeout=1h")
		output, _ := cmd.CombinedOutput()
		t.Logf("%s", output)
		assert.Equal(t, 3, cmd.ProcessState.ExitCode())
		assert.Regexp(t, `(?s)UNSCANNED ImageNotPulled.*missing:1`, string(output))
	})

	page := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer page.Close()
	defer page.CloseClientConnections()
	config := filepath.Join(t.TempDir(), "config.yaml")
	write(t, config, fmt.Sprintf(stuckConfig, page.Listener.Addr()))
	startStuck := func(t *testing.T, flags ...string) *exec.Cmd {
		cmd := n.scanCommand(t, append(flags, image, "--config", config)...)
		require.NoError(t, cmd.Start())
		n.awaitCheck(t, true)
		return cmd
	}
	step(t, "Ctrl-C removes the pod and ends its process", func(t *testing.T) {
		cmd := startStuck(t)
		n.kubectl(t, "wait", "pods", "--selector=nodefit.io/scan", "--for=jsonpath={.status.phase}=Running", "--timeout=3m")
		require.NoError(t, cmd.Process.Signal(syscall.SIGINT))
		assert.EqualError(t, cmd.Wait(), "exit status 1")
		assert.Empty(t, n.scanPods(t))
		n.awaitCheck(t, false)
	})
	step(t, "after kill -9 the kubelet stops the pod", func(t *testing.T) {
		cmd := startStuck(t, "--timeout=1h")
		require.NoError(t, cmd.Process.Kill())
		assert.Error(t, cmd.Wait())
		// The kubelet has the scan's timeout as the pod's deadline, which may only be brought forward.
		pod := strings.TrimSpace(n.scanPods(t))
		n.kubectl(t, "patch", pod, "--type=json", `--patch=[{"op": "test", "path": "/spec/activeDeadlineSeconds", "value": 3600},
			{"op": "replace", "path": "/spec/activeDeadlineSeconds", "value": 1}]`)
		n.awaitCheck(t, false)
		n.kubectl(t, "delete", "pods", "--selector=nodefit.io/scan")
	})
}

func (n *node) isScannedBesideItsAgent(t *testing.T) {
	agent := n.agent(t)
	output := n.scanOnce(t)
	assert.Contains(t, output, "with "+agent.Spec.Containers[0].Image+", in the namespace kube-system.")
	assert.NotContains(t, output, "UNKNOWN")
	assert.Equal(t, agent.UID, n.agent(t).UID)
}

func (n *node) scanCommand(t *testing.T, flags ...string) *exec.Cmd {
	plugin, err := lab.Build(t.Context(), "./cmd/kubectl-nodefit")
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, plugin, append([]string{"scan", n.name, "--kubeconfig", n.Kubeconfig}, flags...)...)
}

// scanOnce returns the output of a scan that has read every source of the node.
func (n *node) scanOnce(t *testing.T, flags ...string) string {
	n.await(t, func(node *corev1.Node) bool { return lab.Condition(node, string(corev1.NodeReady)).Status != "" })
	printed, _ := n.scanCommand(t, append(flags, "--output=wide")...).CombinedOutput() // the exit status is the verdict on this machine
	output := string(printed)
	t.Log(output)
	require.Regexp(t, `1 node: 1 (ok|warn|fail)\.`, output)
	assert.NotContains(t, output, "SourceUnreadable")
	assert.Empty(t, n.scanPods(t))
	return output
}

func (n *node) scanPods(t *testing.T) string {
	return n.kubectl(t, "get", "pods", "--all-namespaces", "--selector=nodefit.io/scan", "--output=name")
}

// awaitCheck waits until the node has a process of "nodefit check", or has none.
func (n *node) awaitCheck(t *testing.T, running bool) {
	require.NoError(t, lab.Await(t.Context(), func(context.Context) error {
		processes, err := filepath.Glob(filepath.Join(n.inside, "proc/[0-9]*/cmdline"))
		found := slices.ContainsFunc(processes, func(path string) bool {
			command, _ := os.ReadFile(path) // it may have ended
			return strings.HasPrefix(string(command), "/usr/local/bin/nodefit\x00check\x00")
		})
		if err == nil && found != running {
			err = fmt.Errorf("check is running: %v", found)
		}
		return err
	}))
}
