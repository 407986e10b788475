package cri

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	api "k8s.io/cri-api/pkg/apis/runtime/v1"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/kubelet"
	"nodefit.io/nodefit/probes/probetest"
)

const (
	containerd = "/run/containerd/containerd.sock"
	crio       = "/run/crio/crio.sock"
	setupJSON  = `{"cni": {"binDir": "", "binDirs": ["/a", "/b"], "confDir": "/c"}, "registry": {"password": "secret"}}`
)

// runtime stands in where the question is which socket to ask. The readiness lab has a real one.
type runtime struct {
	api.UnimplementedRuntimeServiceServer
	verbose atomic.Int32
}

func (*runtime) Version(context.Context, *api.VersionRequest) (*api.VersionResponse, error) {
	return &api.VersionResponse{RuntimeName: "test"}, nil
}

func (r *runtime) Status(_ context.Context, req *api.StatusRequest) (*api.StatusResponse, error) {
	answer := &api.StatusResponse{Status: &api.RuntimeStatus{Conditions: []*api.RuntimeCondition{
		{Type: api.RuntimeReady, Status: true},
		{Type: api.NetworkReady, Reason: "NetworkPluginNotReady"},
		{Type: "ContainerdHasNoDeprecationWarnings"},
	}}}
	if req.GetVerbose() {
		r.verbose.Add(1)
		answer.Info = map[string]string{"config": setupJSON}
	}
	return answer, nil
}

// serve listens on a socket of the host's, with CRI unless r is nil. Stopping leaves the socket.
func serve(t *testing.T, root, socket string, r *runtime) (stop func()) {
	require.NoError(t, os.MkdirAll(filepath.Dir(root+socket), 0o755))
	t.Chdir(filepath.Dir(root + socket)) // keeps the address short
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Base(socket)})
	require.NoError(t, err)
	l.SetUnlinkOnClose(false)
	server := grpc.NewServer()
	if r != nil {
		api.RegisterRuntimeServiceServer(server, r)
	}
	go server.Serve(l) //nolint:errcheck // ends with Stop
	t.Cleanup(server.Stop)
	return func() { server.Stop(); l.Close() }
}

func live(t *testing.T, files probetest.Files) (*host.Host, kubelet.Layout) {
	h, err := host.Live(probetest.New(t, files).Dir)
	require.NoError(t, err)
	layout, _ := kubelet.Find(h, "")
	return h, layout
}

func TestFindingTheRuntime(t *testing.T) {
	for name, tt := range map[string]struct {
		files                   probetest.Files
		serving, dead, withNone string
		setting, known          string
		reach                   Reach
		socket                  string
	}{
		"containerd":                        {serving: containerd, reach: Answered, socket: containerd},
		"CRI-O beside Docker's containerd":  {serving: crio, withNone: containerd, reach: Answered, socket: crio},
		"dead CRI-O beside Docker's":        {dead: crio, withNone: containerd, reach: Down, socket: crio},
		"a socket left by the last runtime": {dead: crio, known: crio, serving: containerd, reach: Answered, socket: containerd},
		"only Docker's containerd":          {withNone: containerd, reach: Hidden, socket: containerd},
		"a runtime that lost its CRI":       {withNone: containerd, known: containerd, reach: Down, socket: containerd},
		"killed":                            {dead: containerd, reach: Down, socket: containerd},
		"stopped":                           {files: probetest.Files{"run/containerd/": ""}, known: containerd, reach: Down, socket: containerd},
		"never seen":                        {files: probetest.Files{"run/containerd/": ""}, reach: Hidden},
		"no longer mounted":                 {known: containerd, reach: Hidden, socket: containerd},
		"the user's socket is the only one": {files: probetest.Files{"run/x/": ""}, setting: "unix:///run/x/s", serving: containerd, reach: Down, socket: "/run/x/s"},
		"k3s": {
			files:   probetest.Files{"var/lib/rancher/k3s/agent/": ""},
			serving: "/run/k3s/containerd/containerd.sock", dead: containerd, reach: Answered, socket: "/run/k3s/containerd/containerd.sock",
		},
		"k3s in another folder, beside the containerd that an earlier agent took for its own": {
			files: probetest.Files{"run/k3s/containerd/": ""}, known: containerd,
			serving: "/run/k3s/containerd/containerd.sock", dead: containerd, reach: Answered, socket: "/run/k3s/containerd/containerd.sock",
		},
		"only an earlier agent's mistake": {files: probetest.Files{"run/k0s/kubelet/": ""}, known: containerd, dead: containerd, reach: Hidden},
		"named by the kubelet, and not there": {
			files: probetest.Files{"etc/default/kubelet": "ARGS=--container-runtime-endpoint=" + crio}, reach: Hidden, socket: crio,
		},
		"named by the kubelet": {
			files:   probetest.Files{"etc/default/kubelet": "ARGS=--container-runtime-endpoint=unix:///var/run/own.sock"},
			serving: "/run/own.sock", reach: Answered, socket: "/run/own.sock",
		},
	} {
		t.Run(name, func(t *testing.T) {
			h, layout := live(t, tt.files)
			if tt.serving != "" {
				serve(t, h.Root(), tt.serving, &runtime{})
			}
			if tt.withNone != "" {
				serve(t, h.Root(), tt.withNone, nil)
			}
			if tt.dead != "" {
				serve(t, h.Root(), tt.dead, nil)()
			}
			s, err := New(h, tt.setting).Status(t.Context(), layout, tt.known)
			require.NoError(t, err)
			assert.Equal(t, tt.reach, s.Reach, s.Problem)
			assert.Equal(t, tt.socket, s.Socket)
		})
	}
}

func TestTheSetupIsAskedOnceAndOutlivesTheRuntime(t *testing.T) {
	h, layout := live(t, nil)
	r := &runtime{}
	stop := serve(t, h.Root(), containerd, r)
	c := New(h, "")
	setup := Setup{Name: "test", CNIConfigDir: "/c", CNIBinDirs: []string{"/a", "/b"}, RunsLoopback: true}
	for range 3 {
		s, err := c.Status(t.Context(), layout, "")
		require.NoError(t, err)
		assert.Equal(t, Status{
			Reach: Answered, Socket: containerd, Setup: setup,
			Runtime: &Condition{Ready: true}, Network: &Condition{Message: "NetworkPluginNotReady"},
		}, s)
	}
	assert.EqualValues(t, 1, r.verbose.Load())

	stop()
	s, err := c.Status(t.Context(), layout, "")
	require.NoError(t, err)
	assert.Equal(t, Status{Reach: Down, Socket: containerd, Problem: containerd + ": connection refused", Setup: setup}, s)
}

func FuzzParseSetup(f *testing.F) {
	f.Add(setupJSON)
	f.Add(`{"cni": {"binDir": "/opt/cni/bin", "confDir": "/etc/cni/net.d", "useInternalLoopback": true}}`)
	f.Add(`{"cni": 1}`)
	f.Fuzz(func(t *testing.T, config string) {
		if s := parseSetup(config); s.CNIConfigDir == "" {
			assert.Zero(t, s)
		}
	})
}
