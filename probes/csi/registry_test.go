package csi

import (
	"context"
	"net"
	"sync/atomic"
	"testing"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

// server is a driver that is its own registrar.
type server struct {
	spec.UnimplementedIdentityServer
	registration.UnimplementedRegistrationServer

	kind, endpoint string
	ready          *wrapperspb.BoolValue
	err            error
	asked          atomic.Int32
}

func (s *server) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	s.asked.Add(1)
	return &registration.PluginInfo{Type: s.kind, Name: disk, Endpoint: s.endpoint}, nil
}

func (s *server) Probe(context.Context, *spec.ProbeRequest) (*spec.ProbeResponse, error) {
	return &spec.ProbeResponse{Ready: s.ready}, s.err
}

func TestReadingTheRegistry(t *testing.T) {
	const csi = registration.CSIPlugin
	for name, tt := range map[string]struct {
		server *server
		want   state
	}{
		"ready is unset":        {&server{kind: csi}, ready},
		"ready is true":         {&server{kind: csi, ready: wrapperspb.Bool(true)}, ready},
		"ready is false":        {&server{kind: csi, ready: wrapperspb.Bool(false)}, starting},
		"a missing dependency":  {&server{kind: csi, err: status.Error(codes.FailedPrecondition, "no iscsid")}, unhealthy},
		"Probe is left out":     {&server{kind: csi, err: status.Error(codes.Unimplemented, "")}, ready},
		"the driver is gone":    {&server{kind: csi, endpoint: "/plugins/csi.sock"}, unhealthy},
		"outside of our mounts": {&server{kind: csi, endpoint: "/elsewhere/csi.sock"}, inaccessible},
		"a device plugin":       {&server{kind: registration.DRAPlugin}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			root := probetest.New(t, probetest.Files{"plugins/": "", "registry/sub/": "", "registry/notes.txt": ""}).Dir
			h, err := host.Live(root)
			require.NoError(t, err)
			t.Chdir(root) // keeps the address short
			l, err := net.ListenUnix("unix", &net.UnixAddr{Name: "registry/sub/reg.sock"})
			require.NoError(t, err)
			l.SetUnlinkOnClose(false)
			s := grpc.NewServer()
			spec.RegisterIdentityServer(s, tt.server)
			registration.RegisterRegistrationServer(s, tt.server)
			go s.Serve(l) //nolint:errcheck // ends with Stop
			defer s.Stop()

			r := registry{host: h}
			read := func() state {
				plugins, err := r.read(t.Context(), "/registry")
				require.NoError(t, err)
				if len(plugins) == 0 {
					return ""
				}
				require.Len(t, plugins, 1)
				return plugins[0].State
			}
			assert.Equal(t, tt.want, read())
			assert.Equal(t, tt.want, read())
			assert.EqualValues(t, 1, tt.server.asked.Load(), "a registrar is asked once")
			s.Stop()
			assert.Equal(t, stale, read())
		})
	}
}
