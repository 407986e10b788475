package deploy

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/need"
)

const (
	chart     = "../../deploy/chart"
	namespace = "kube-system"
)

// output returns what a command prints. The error holds its complaints.
func output(cmd *exec.Cmd, input string) (string, error) {
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return string(out), err
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := output(exec.CommandContext(t.Context(), program, args...), "")
	require.NoError(t, err)
	return out
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

func needHelm(t *testing.T) string {
	t.Helper()
	// "go test" repeats a cached pass unless the test itself has read what changed.
	require.NoError(t, os.CopyFS(t.TempDir(), os.DirFS(filepath.Dir(chart))))
	return need.Program(t, "helm", "kubernetes-helm of conda-forge")
}

// helm runs a command, such as "template nodefit", on the chart with these values.
func helm(t *testing.T, command, values string, flags ...string) (string, error) {
	t.Helper()
	args := append(strings.Fields(command), chart, "--namespace", namespace, "--values", "-")
	return output(exec.CommandContext(t.Context(), needHelm(t), append(args, flags...)...), values)
}

func render(t *testing.T, values string) string {
	t.Helper()
	manifests, err := helm(t, "template nodefit", values, "--kube-version=1.37.0")
	require.NoError(t, err)
	return manifests
}

// find returns the first object of a kind among the manifests.
func find[T any](t *testing.T, manifests, kind string) (object T) {
	t.Helper()
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		if strings.Contains(document, "\nkind: "+kind+"\n") {
			require.NoError(t, yaml.Unmarshal([]byte(document), &object))
			return object
		}
	}
	require.FailNow(t, "the manifests have no "+kind)
	return object
}

// findControllers returns those of the controller's objects among the manifests that are of a kind.
func findControllers[T any](t *testing.T, manifests, kind string) (objects []T) {
	t.Helper()
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		if strings.Contains(document, "\nkind: "+kind+"\n") && strings.Contains(document, "\n  name: nodefit-controller") {
			objects = append(objects, find[T](t, document, kind))
		}
	}
	require.NotEmpty(t, objects, "the controller has no "+kind)
	return objects
}

// install installs or upgrades the chart, and returns the agents' config.
func install(t *testing.T, c *lab.Cluster, values string) string {
	t.Helper()
	_, err := helm(t, "upgrade --install --reset-values nodefit", values, "--kubeconfig", c.Kubeconfig)
	require.NoError(t, err)
	config, err := c.Client.CoreV1().ConfigMaps(namespace).Get(t.Context(), "nodefit", metav1.GetOptions{})
	require.NoError(t, err)
	return config.Data["config.yaml"]
}

// agentOn returns the access that the kubelet would give the agent's pod on a node.
func agentOn(t *testing.T, c *lab.Cluster, node string) *lab.Access {
	t.Helper()
	access, err := c.AgentOn(t.Context(), namespace, node)
	require.NoError(t, err)
	return access
}

// await is for policies and roles, which take a moment to come into force.
func await(t *testing.T, check func(context.Context) error) {
	t.Helper()
	require.NoError(t, lab.Await(t.Context(), check))
}

func awaitNode(t *testing.T, c *lab.Cluster, name string, wanted func(*corev1.Node) bool) {
	t.Helper()
	_, err := c.AwaitNode(t.Context(), name, wanted)
	require.NoError(t, err)
}

var dryRun = metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}

// lockup is a line of the kernel's log that closes the system gate at once.
const lockup = "watchdog: Watchdog detected hard LOCKUP on cpu 3"
