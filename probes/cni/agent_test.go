package cni

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	grpchealth "google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

// serve answers gRPC health checks on a socket, which closing the listener leaves behind.
func serve(t *testing.T, socket string, status healthpb.HealthCheckResponse_ServingStatus) *net.UnixListener {
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	require.NoError(t, err)
	l.SetUnlinkOnClose(false)
	serveOn(t, l, status)
	return l
}

func serveOn(t *testing.T, l net.Listener, status healthpb.HealthCheckResponse_ServingStatus) {
	server, service := grpc.NewServer(), grpchealth.NewServer()
	service.SetServingStatus("", status)
	healthpb.RegisterHealthServer(server, service)
	go server.Serve(l) //nolint:errcheck // ends with Stop
	t.Cleanup(server.Stop)
}

func TestAskingAnAgent(t *testing.T) {
	root := probetest.New(t, tree{"run/flannel/subnet.env": ""}).Dir
	h, err := host.Live(root)
	require.NoError(t, err)
	t.Chdir(root) // keeps the sockets' addresses short
	serve(t, "run/up", healthpb.HealthCheckResponse_SERVING)
	serve(t, "run/sick", healthpb.HealthCheckResponse_NOT_SERVING)
	serve(t, "run/dead", healthpb.HealthCheckResponse_SERVING).Close()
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
		got, err := askAgent(t.Context(), h, tt.agent, nil)
		require.NoError(t, err)
		assert.Equal(t, tt.want, got.Health, "%+v: %s", tt.agent, got.Problem)
	}
}

func TestAWSsDaemonListensOnASocketOrElseOnAPort(t *testing.T) {
	const socket = "run/aws-node/ipamd.sock"
	assert.Equal(t, "127.0.0.1:50051", plugins["aws-cni"].olderAgent.GRPC)
	for name, tt := range map[string]struct {
		onSocket, leftSocket, onPort, notMounted bool
		want                                     health
	}{
		"from v1.23.0":              {onSocket: true, want: healthy},
		"before it":                 {onPort: true, want: healthy},
		"rolled back":               {leftSocket: true, onPort: true, want: healthy},
		"killed":                    {leftSocket: true, want: unhealthy},
		"not started":               {want: silent},
		"unprivileged, before it":   {notMounted: true, onPort: true, want: healthy},
		"unprivileged and upgraded": {notMounted: true, want: inaccessible},
	} {
		t.Run(name, func(t *testing.T) {
			n := probetest.New(t, tree{"run/aws-node/": ""})
			h, err := host.Live(n.Dir)
			require.NoError(t, err)
			t.Chdir(n.Dir)
			switch {
			case tt.onSocket:
				serve(t, socket, healthpb.HealthCheckResponse_SERVING)
			case tt.leftSocket:
				serve(t, socket, healthpb.HealthCheckResponse_SERVING).Close()
			case tt.notMounted:
				n.Remove("run")
			}
			port, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(t, err)
			if tt.onPort {
				serveOn(t, port, healthpb.HealthCheckResponse_SERVING)
			} else {
				port.Close()
			}
			aws := plugins["aws-cni"]
			aws.olderAgent.GRPC = port.Addr().String()

			got, err := askEitherAgent(t.Context(), h, aws)
			require.NoError(t, err)
			assert.Equal(t, tt.want, got.Health, got.Problem)
		})
	}
}

func TestAnAgentsFileThatCannotBeReadIsNotSilence(t *testing.T) {
	h := probetest.New(t, tree{"run/flannel": "-> flannel"}).Env().Host
	_, err := askAgent(t.Context(), h, plugins["flannel"].agent, nil)
	assert.ErrorIs(t, err, syscall.ELOOP)
}
