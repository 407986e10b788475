package pods

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	api "k8s.io/cri-api/pkg/apis/runtime/v1"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

const newcomer pod = "a/newcomer"

// A runtime has one sandbox, which has just started.
type runtime struct {
	api.UnimplementedRuntimeServiceServer
	network api.NamespaceMode
}

func (runtime) Version(context.Context, *api.VersionRequest) (*api.VersionResponse, error) {
	return &api.VersionResponse{}, nil
}

func (runtime) Status(context.Context, *api.StatusRequest) (*api.StatusResponse, error) {
	return &api.StatusResponse{}, nil
}

func (runtime) ListPodSandbox(context.Context, *api.ListPodSandboxRequest) (*api.ListPodSandboxResponse, error) {
	return &api.ListPodSandboxResponse{Items: []*api.PodSandbox{{
		Id: "s1", Metadata: &api.PodSandboxMetadata{Uid: newcomer.uid()}, State: api.PodSandboxState_SANDBOX_READY,
		CreatedAt: time.Now().UnixNano(), Annotations: map[string]string{"note": "hunter2"},
	}}}, nil
}

func (r runtime) PodSandboxStatus(context.Context, *api.PodSandboxStatusRequest) (*api.PodSandboxStatusResponse, error) {
	namespaces := &api.Namespace{Options: &api.NamespaceOption{Network: r.network}}
	return &api.PodSandboxStatusResponse{Status: &api.PodSandboxStatus{Linux: &api.LinuxPodSandboxStatus{Namespaces: namespaces}}}, nil
}

func TestACaptureReplaysToTheLiveVerdict(t *testing.T) {
	for mode, want := range map[api.NamespaceMode]*probes.Reason{api.NamespaceMode_NODE: sandboxesFailing, api.NamespaceMode_POD: podsStuck} {
		t.Run(mode.String(), func(t *testing.T) {
			n := probetest.New(t, files{"var/lib/kubelet/": "", newcomer.cgroup(): "", newcomer.logs() + "main/0.log": ""})
			for _, p := range three {
				n.Write(files{p.cgroup(): "", p.logs(): ""})
			}
			t.Chdir(n.Dir) // keeps the socket's address short
			listener, err := net.Listen("unix", "cri.sock")
			require.NoError(t, err)
			server := grpc.NewServer()
			api.RegisterRuntimeServiceServer(server, runtime{network: mode})
			go server.Serve(listener) //nolint:errcheck // ends with Stop
			defer server.Stop()
			check := func(h *host.Host) probes.Result {
				config := Config{StuckAfter: time.Nanosecond, Workloads: 3, RuntimeSocket: "/cri.sock"}
				res, err := New(probes.Env{Host: h}, config).Check(t.Context(), probes.Request{})
				require.NoError(t, err)
				return res
			}

			h, err := host.Live(n.Dir)
			require.NoError(t, err)
			capture := h.Capture()
			live := check(h)
			require.Len(t, live.Findings, 1)
			assert.Equal(t, want, live.Findings[0].Reason)

			archive, err := os.Create(filepath.Join(t.TempDir(), "capture.tar.gz"))
			require.NoError(t, err)
			require.NoError(t, capture.Save(archive))
			require.NoError(t, archive.Close())
			replayed, err := host.Replay(archive.Name())
			require.NoError(t, err)
			defer replayed.Close()
			assert.Equal(t, live, check(replayed))

			sandboxes, err := replayed.Text("/answers/sandboxes.json")
			require.NoError(t, err)
			assert.NotContains(t, sandboxes, "hunter2")
		})
	}
}
