//go:build node

package node

import (
	"context"
	"net"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"nodefit.io/nodefit/test/lab"
)

// A devicePlugin offers two GPUs in two time slices each, under the names that NVIDIA's plugin would.
type devicePlugin struct {
	api.UnimplementedDevicePluginServer
	// health carries each new state of the second GPU.
	health chan string
}

func (p devicePlugin) GetDevicePluginOptions(context.Context, *api.Empty) (*api.DevicePluginOptions, error) {
	return &api.DevicePluginOptions{}, nil
}

func (p devicePlugin) ListAndWatch(_ *api.Empty, stream api.DevicePlugin_ListAndWatchServer) error {
	for health := api.Healthy; ; {
		err := stream.Send(&api.ListAndWatchResponse{Devices: []*api.Device{
			{ID: "GPU-a::0", Health: api.Healthy}, {ID: "GPU-a::1", Health: api.Healthy}, {ID: "GPU-b::0", Health: health}, {ID: "GPU-b::1", Health: health},
		}})
		if err != nil {
			return err
		}
		select {
		case health = <-p.health:
		case <-stream.Context().Done():
			return nil
		}
	}
}

func (n *node) missesADevice(t *testing.T) {
	dir := filepath.Join(n.inside, "var/lib/kubelet/device-plugins")
	listener, err := net.Listen("unix", filepath.Join(dir, "gpu.sock"))
	require.NoError(t, err)
	plugin, server := devicePlugin{health: make(chan string, 1)}, grpc.NewServer()
	api.RegisterDevicePluginServer(server, plugin)
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	defer server.Stop()
	kubelet, err := grpc.NewClient("unix://"+filepath.Join(dir, "kubelet.sock"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer kubelet.Close()
	_, err = api.NewRegistrationClient(kubelet).Register(t.Context(), &api.RegisterRequest{Version: api.Version, Endpoint: "gpu.sock", ResourceName: "nvidia.com/gpu.shared"})
	require.NoError(t, err)

	awaitReason := func(reason string) corev1.NodeCondition {
		const kind = "nodefit.io/DevicesReady"
		return lab.Condition(n.await(t, func(node *corev1.Node) bool { return lab.Condition(node, kind).Reason == reason }), kind)
	}
	awaitReason("Healthy")
	plugin.health <- api.Unhealthy
	assert.Equal(t, "GPU-b: its plugin has withdrawn it from nvidia.com/gpu.shared", awaitReason("DevicesWithdrawn").Message)
	server.Stop()
	awaitReason("NoDevicesOffered")

	// The later steps need a node on which nothing fails.
	require.NoError(t, n.Annotate(t.Context(), n.name, "nodefit.io/ack.devices", "removed"))
	awaitReason("")
}
