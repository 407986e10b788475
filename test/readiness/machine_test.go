// Package readiness tests the cni, csi and services probes against a real
// containerd, CNI plugins, systemd and API server.
package readiness

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/need"
	"nodefit.io/nodefit/test/systemdlab"
)

const (
	runtimeSocket = "/run/containerd/containerd.sock"
	// The CNI's folders are not the usual ones, so the probe has to learn them from containerd.
	cniConfig = "srv/net.d/10-pods.conflist"
	cniBin    = "srv/cni"

	secret   = "do-not-capture-me"
	conflist = `{"cniVersion": "1.0.0", "name": "pods", "plugins": [
		{"type": "bridge", "token": "` + secret + `", "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}`

	containerdConfig = `version = 2
root = "%[1]s/var/lib/containerd"
state = "%[1]s/run/containerd"
disabled_plugins = [
  "io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.btrfs", "io.containerd.snapshotter.v1.devmapper",
  "io.containerd.snapshotter.v1.overlayfs", "io.containerd.snapshotter.v1.zfs",
]
[grpc]
address = "%[1]s` + runtimeSocket + `"
[plugins."io.containerd.internal.v1.opt"]
path = "%[1]s/opt/containerd"
[plugins."io.containerd.grpc.v1.cri"]
stream_server_address = "127.0.0.1"
stream_server_port = "0"
containerd = {snapshotter = "native"}
cni = {conf_dir = "%[1]s/srv/net.d", bin_dir = "%[1]s/` + cniBin + `"}
registry = {configs = {"registry.example.com" = {auth = {password = "` + secret + `"}}}}
`
)

// A machine is a host root with the daemons of a node behind its sockets. The
// kubelet is only a health endpoint, and the CNI's daemon likewise.
type machine struct {
	*lab.Host
	t                             *testing.T
	systemd                       *systemdlab.Lab
	containerd, driver, registrar *daemon
	kubelet, cniAgent             *endpoint
}

// newMachine starts systemd, containerd and the kubelet. The CNI and the CSI driver are left to install.
func newMachine(t *testing.T) *machine {
	containerd := need.Program(t, "containerd", "containerd")
	// Not t.TempDir, whose name is too long for a socket's address.
	dir, err := os.MkdirTemp("", "ready")
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	m := &machine{t: t, kubelet: newEndpoint(t), cniAgent: newEndpoint(t), systemd: systemdlab.Start(t, dir)}
	m.Host, err = lab.CreateHost(dir)
	require.NoError(t, err)
	for _, folder := range []string{filepath.Dir(driverSocket), filepath.Dir(registrarSocket), filepath.Dir(cniConfig), cniBin, filepath.Dir(dir)} {
		require.NoError(t, os.MkdirAll(m.path(folder), 0o755))
	}
	// containerd is not confined to the root, so it names its folders by their outer paths.
	require.NoError(t, os.Symlink("/", m.path(dir)))
	require.NoError(t, m.WriteAll(map[string]string{
		"etc/containerd/config.toml":  fmt.Sprintf(containerdConfig, dir),
		"var/lib/kubelet/config.yaml": fmt.Sprintf("kind: KubeletConfiguration\nhealthzPort: %d\n", m.kubelet.Listener.Addr().(*net.TCPAddr).Port),
	}))

	m.containerd = m.newDaemon(runtimeSocket, containerd, "--config", m.path("etc/containerd/config.toml"))
	m.driver = m.newDaemon(driverSocket, os.Args[0], "driver")
	m.registrar = m.newDaemon(registrarSocket, os.Args[0], "registrar")
	m.containerd.start()
	m.systemd.Install("sensor.service", systemdlab.Sleeper)
	m.systemd.Systemctl("start", "sensor")
	return m
}

func (m *machine) path(name string) string { return filepath.Join(m.Dir, name) }

// probes is the config's section of that name, with the given settings for each of the three.
func (m *machine) probes(common string) string {
	text := fmt.Sprintf(`probes:
  cni: {%[1]s agents: {bridge: {http: %[2]q}}}
  csi: {%[1]s expect: {drivers: [%[3]s]}}
  services: {%[1]s units: [sensor]}
`, common, m.cniAgent.URL, driverName)
	return text + lab.ProbesOff("cni", "csi", "services")
}

func (m *machine) installPlugins(names ...string) {
	for _, name := range names {
		program, err := os.ReadFile(need.Program(m.t, "/usr/lib/cni/"+name, "containernetworking-plugins"))
		require.NoError(m.t, err)
		require.NoError(m.t, os.WriteFile(m.path(cniBin+"/"+name), program, 0o755))
	}
}

func (m *machine) installCNI() {
	m.installPlugins("bridge", "host-local", "loopback")
	m.writeCNIConfig()
}

func (m *machine) writeCNIConfig() { m.write(cniConfig, conflist) }

// write writes in place, because containerd overlooks a config that is moved in from another folder.
func (m *machine) write(name, text string) {
	require.NoError(m.t, os.WriteFile(m.path(name), []byte(text), 0o644))
}

func (m *machine) remove(name string) { require.NoError(m.t, m.Remove(name)) }

// A daemon is a process that serves a socket.
type daemon struct {
	*lab.Process
	start func()
}

func (m *machine) newDaemon(socket, program string, args ...string) *daemon {
	d := &daemon{}
	log := filepath.Join(m.t.TempDir(), "log")
	d.start = func() {
		cmd := exec.Command(program, args...)
		cmd.Env = append(os.Environ(), socketVariable+"="+m.path(socket))
		var err error
		d.Process, err = lab.StartProcess(cmd, log)
		require.NoError(m.t, err)
		m.t.Cleanup(d.Kill)
		require.NoError(m.t, d.Await(m.t.Context(), func(context.Context) error {
			conn, err := net.Dial("unix", m.path(socket))
			if err == nil {
				conn.Close()
			}
			return err
		}))
	}
	return d
}

// An endpoint is a health endpoint that can play dead without giving up its port.
type endpoint struct {
	*httptest.Server
	dead atomic.Bool
}

func newEndpoint(t *testing.T) *endpoint {
	e := &endpoint{}
	e.Server = httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if e.dead.Load() {
			panic(http.ErrAbortHandler)
		}
	}))
	t.Cleanup(e.Close)
	return e
}
