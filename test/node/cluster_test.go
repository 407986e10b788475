//go:build node

package node

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/need"
)

// address is the node's and the API server's.
const address = "10.200.0.1"

const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {x509: {clientCAFile: /etc/kubernetes/ca.crt}}
cgroupDriver: cgroupfs
cgroupRoot: /%s
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
rotateCertificates: true
makeIPTablesUtilChains: false
volumePluginDir: /var/lib/kubelet/flex
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
syncFrequency: 5s
podPidsLimit: 200
`

// Without restrict_oom_score_adj no sandbox starts on a machine that lacks CAP_SYS_RESOURCE.
const containerdConfig = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
restrict_oom_score_adj = true
disable_apparmor = true
`

// neededPrograms maps what the lab runs to the Debian package that has it.
var neededPrograms = map[string]string{
	"buildah": "buildah", "busybox": "busybox-static", "containerd": "containerd", "runc": "runc", "ip": "iproute2",
	"/usr/lib/cni/bridge": "containernetworking-plugins", "helm": "kubernetes-helm of conda-forge", "gcc": "gcc", "make": "make",
}

// A cluster is a control plane and the images for its nodes.
type cluster struct {
	*lab.Cluster
	checkout, images string
}

func newCluster(t *testing.T) *cluster {
	need.Root(t)
	for program, pkg := range neededPrograms {
		need.Program(t, program, pkg)
	}
	checkout, err := lab.Root()
	require.NoError(t, err)
	c := &cluster{checkout: checkout, images: t.TempDir()}
	c.run(t, "sh", "test/node/testdata/images.sh", c.images)

	// With the Service's address and port too, pods reach the API server with no kube-proxy.
	c.run(t, "sh", "-ec", "ip link set lo up; ip address add "+address+"/32 dev lo; ip address add 10.96.0.1/32 dev lo")
	c.Cluster = lab.New(t, lab.Options{
		Address:           netip.MustParseAddrPort(address + ":443"),
		APIServerFlags:    []string{"--bind-address=0.0.0.0"},
		ControllerManager: true,
		Controllers:       "*",
		// Certificates are backdated five minutes, so the kubelet renews within 160 seconds.
		ControllerManagerFlags: []string{"--cluster-signing-duration=3m30s"},
	})
	c.kubectl(t, "apply", "--filename=testdata/bootstrap.yaml")
	return c
}

// run runs a program in the checkout, and returns what it printed.
func (c *cluster) run(t *testing.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = c.checkout
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func (c *cluster) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	out, err := c.Kubectl(t.Context(), args...)
	require.NoError(t, err, out)
	return out
}

func (c *cluster) helm(t *testing.T, args ...string) {
	t.Helper()
	c.run(t, "helm", append(args, "--kubeconfig", c.Kubeconfig, "--namespace", "kube-system")...)
}

// A node is containerd and a kubelet in a root folder of their own. One runs at a time.
type node struct {
	*cluster
	name, root string
	// inside is the root with the node's own mounts, for as long as it runs.
	inside string
}

// boot starts a node with no CNI config, which lasts as long as the test. Its mounts are "shared" or "private".
func (c *cluster) boot(t *testing.T, name, propagation string, kubeletFlags ...string) *node {
	n := &node{cluster: c, name: name, root: t.TempDir()}
	bootstrapper, err := c.User("bootstrapper", "system:bootstrappers")
	require.NoError(t, err)
	for path, text := range map[string]string{
		"etc/containerd/config.toml":    containerdConfig,
		"etc/kubernetes/bootstrap.conf": read(t, bootstrapper.Kubeconfig),
		"etc/kubernetes/ca.crt":         read(t, c.Dir, "ca.crt"),
		"var/lib/kubelet/config.yaml":   fmt.Sprintf(kubeletConfig, os.Getenv(cgroupVariable)),
	} {
		write(t, filepath.Join(n.root, path), text)
	}
	kubelet, err := lab.Tool(t.Context(), "kubelet")
	require.NoError(t, err)

	args := []string{"-c", read(t, "testdata/boot.sh"), "boot", name, propagation, c.images, kubelet, "--node-ip=" + address}
	cmd := exec.Command("sh", append(args, kubeletFlags...)...)
	cmd.Dir, cmd.Env = n.root, []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
		Unshareflags: syscall.CLONE_NEWNS,
	}
	process, err := lab.StartProcess(cmd, filepath.Join(n.root, "console"))
	require.NoError(t, err)
	n.inside = fmt.Sprintf("/proc/%d/root", process.PID())
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() {
			n.showLogs(t)
		}
		// The next node would otherwise wait for this one's pods.
		for _, what := range [][]string{{"node", name}, {"daemonsets,pods", "--all", "--all-namespaces", "--force"}} {
			_, err := c.Kubectl(context.Background(), append([]string{"delete"}, what...)...)
			require.NoError(t, err)
		}
	})
	require.NoError(t, process.Await(t.Context(), func(ctx context.Context) error {
		_, err := c.GetNode(ctx, name)
		return err
	}))
	return n
}

func (n *node) showLogs(t *testing.T) {
	logs, _ := filepath.Glob(filepath.Join(n.root, "var/log/pods/*/*/*.log"))
	for _, path := range append(logs, filepath.Join(n.root, "var/log/containerd.log"), filepath.Join(n.root, "console")) {
		text, _ := os.ReadFile(path)
		lines := strings.Split(string(text), "\n")
		t.Logf("%s ends:\n%s", strings.TrimPrefix(path, n.root), strings.Join(lines[max(0, len(lines)-25):], "\n"))
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
}
