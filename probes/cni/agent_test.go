package cni

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	grpchealth "google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

func TestAskingAnAgent(t *testing.T) {
	root := probetest.New(t, tree{"run/flannel/subnet.env": ""}).Dir
	h, err := host.Live(root)
	require.NoError(t, err)
	t.Chdir(root) // keeps the sockets' addresses short
	serve := func(socket string, status healthpb.HealthCheckResponse_ServingStatus) *net.UnixListener {
		l, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
		require.NoError(t, err)
		l.SetUnlinkOnClose(false)
		server, service := grpc.NewServer(), grpchealth.NewServer()
		service.SetServingStatus("", status)
		healthpb.RegisterHealthServer(server, service)
		go server.Serve(l) //nolint:errcheck // ends with Stop
		t.Cleanup(server.Stop)
		return l
	}
	serve("run/up", healthpb.HealthCheckResponse_SERVING)
	serve("run/sick", healthpb.HealthCheckResponse_NOT_SERVING)
	serve("run/dead", healthpb.HealthCheckResponse_SERVING).Close()
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status, err := strconv.Atoi(r.URL.Path[1:]); err == nil {
			w.WriteHeader(status)
		}
	}))
	defer web.Close()

	for _, tt := range []struct {
		agent agentSettings
		want  health
	}{
		{agentSettings{HTTP: web.URL + "/204"}, healthy},
		{agentSettings{HTTP: web.URL + "/503"}, unhealthy},
		{agentSettings{HTTP: web.URL + "/404"}, silent},
		{agentSettings{GRPC: "/run/up"}, healthy},
		{agentSettings{GRPC: "/run/sick"}, unhealthy},
		{agentSettings{GRPC: web.Listener.Addr().String()}, silent},
		{agentSettings{Connect: "/run/sick"}, healthy},
		{agentSettings{Connect: "/run/dead"}, unhealthy},
		{agentSettings{Connect: "/run/gone"}, silent},
		{agentSettings{Connect: "/run/antrea/cni.sock"}, inaccessible},
		{agentSettings{File: "/run/flannel/subnet.env"}, healthy},
		{agentSettings{File: "/run/flannel/other.env"}, silent},
	} {
		got := askAgent(t.Context(), h, tt.agent, nil)
		assert.Equal(t, tt.want, got.Health, "%+v: %s", tt.agent, got.Problem)
	}
}
