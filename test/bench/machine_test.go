package bench

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"nodefit.io/nodefit/test/chronylab"
	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/need"
	"nodefit.io/nodefit/test/systemdlab"
)

const (
	// bootRecords is about what a server's kernel logs while it boots.
	bootRecords = 2000

	runtimeSocket   = "/run/containerd/containerd.sock"
	cniConfig       = "/etc/cni/net.d/05-cilium.conflist"
	driverName      = "disk.csi.example.com"
	driverSocket    = "/var/lib/kubelet/plugins/disk/csi.sock"
	registrarSocket = "/var/lib/kubelet/plugins_registry/" + driverName + "-reg.sock"

	liveConfig = `probes:
  cni: {agents: {cilium-cni: {http: %[1]q}}}
  csi: {expect: {drivers: [` + driverName + `]}}
  services: {kubeletHealthz: %[1]q}
  clock: {address: %[2]q}
`
	containerdConfig = `version = 2
root = "%[1]s/var/lib/containerd"
state = "%[1]s/run/containerd"
disabled_plugins = [
  "io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.btrfs", "io.containerd.snapshotter.v1.devmapper",
  "io.containerd.snapshotter.v1.overlayfs", "io.containerd.snapshotter.v1.zfs",
]
grpc = {address = "%[1]s` + runtimeSocket + `"}
[plugins."io.containerd.internal.v1.opt"]
path = "%[1]s/opt/containerd"
[plugins."io.containerd.grpc.v1.cri"]
stream_server_address = "127.0.0.1"
stream_server_port = "0"
containerd = {snapshotter = "native"}
cni = {conf_dir = "%[1]s/etc/cni/net.d", bin_dir = "%[1]s/opt/cni/bin"}
`
)

// A machine is a host, and how an agent is run on it.
type machine struct {
	*lab.Host
	flag   string // --replay or --host-root
	config string
	// threads is its GOMAXPROCS. The chart sets 1, and Go's default is the count of CPUs.
	threads int
}

// replayed lays out a host whose sockets and ioctls are recorded answers.
func replayed(t *testing.T, s hosts.Spec) *machine {
	// Not t.TempDir, whose name is too long for a socket's address.
	dir, err := os.MkdirTemp("", "bench")
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	require.NoError(t, s.Write(dir))
	m := &machine{Host: &lab.Host{Dir: dir}, flag: "--replay", threads: 1}
	m.boot(t)
	return m
}

// boot gives the host a new boot id, and a log with no fault in it.
func (m *machine) boot(t *testing.T) {
	var err error
	m.Host, err = lab.CreateHost(m.Dir)
	require.NoError(t, err)
	for i := range bootRecords {
		require.NoError(t, m.Log(6, fmt.Sprintf("pci 0000:%02x:00.0: BAR %d [mem 0x9c000000-0x9cffffff 64bit pref]", i/8, i%8)))
	}
}

// live is a host with servers behind its sockets: a real containerd, systemd and
// chronyd, and stand-ins for a CSI driver and for the health pages of the kubelet
// and the CNI's daemon. The driver's registrar is left to start.
func (b *bench) live(t *testing.T, s hosts.Spec) *machine {
	m := replayed(t, s)
	// The host's own certificate is only valid at the time of its capture.
	require.NoError(t, m.Write("var/lib/kubelet/pki/kubelet-client-current.pem", string(b.Config.CertData)+string(b.Config.KeyData)))
	health := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(health.Close)
	chronyd := chronylab.StartClient(t, chronylab.StartServer(t), 0)
	m.flag, m.config = "--host-root", fmt.Sprintf(liveConfig, health.URL, chronyd.Address())

	systemd := systemdlab.Start(t, m.Dir)
	for _, unit := range []string{"kubelet.service", "containerd.service"} {
		systemd.Install(unit, systemdlab.Sleeper)
		systemd.Systemctl("start", unit)
	}
	m.startContainerd(t)
	m.serve(t, driverSocket, func(s *grpc.Server) { spec.RegisterIdentityServer(s, driver{}) })
	require.NoError(t, os.MkdirAll(filepath.Dir(m.Dir+registrarSocket), 0o755))
	return m
}

func (m *machine) startContainerd(t *testing.T) {
	// containerd is not confined to the root, so it names its folders by their outer paths.
	require.NoError(t, os.MkdirAll(filepath.Dir(m.Dir+m.Dir), 0o755))
	require.NoError(t, os.Symlink("/", m.Dir+m.Dir))
	config := writeFile(t, "config.toml", fmt.Sprintf(containerdConfig, m.Dir))
	containerd, err := lab.StartProcess(exec.Command(need.Program(t, "containerd", "containerd"), "--config", config), config+".log")
	require.NoError(t, err)
	t.Cleanup(containerd.Kill)
	require.NoError(t, containerd.Await(t.Context(), func(context.Context) error {
		_, err := os.Stat(m.Dir + runtimeSocket)
		return err
	}))
}

// serve answers on one of the host's sockets until the test ends.
func (m *machine) serve(t *testing.T, socket string, register func(*grpc.Server)) {
	server := grpc.NewServer()
	register(server)
	require.NoError(t, os.MkdirAll(filepath.Dir(m.Dir+socket), 0o755))
	listener, err := net.Listen("unix", m.Dir+socket)
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }() // the probe would report a failure
	t.Cleanup(server.Stop)
}

func (m *machine) startRegistrar(t *testing.T) {
	m.serve(t, registrarSocket, func(s *grpc.Server) { registration.RegisterRegistrationServer(s, registrar{}) })
}

// listDriver does the kubelet's part of a driver's registration.
func (b *bench) listDriver(t *testing.T, n *node) {
	_, err := b.Client.StorageV1().CSINodes().Create(t.Context(), &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: n.name},
		Spec:       storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: driverName, NodeID: n.name}}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
}

type driver struct {
	spec.UnimplementedIdentityServer
}

func (driver) Probe(context.Context, *spec.ProbeRequest) (*spec.ProbeResponse, error) {
	return &spec.ProbeResponse{}, nil
}

type registrar struct {
	registration.UnimplementedRegistrationServer
}

func (registrar) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{Type: registration.CSIPlugin, Name: driverName, Endpoint: driverSocket, SupportedVersions: []string{"1.0.0"}}, nil
}
