package cri

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	api "k8s.io/cri-api/pkg/apis/runtime/v1"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/dial"
)

// largeAnswer raises the limit on an answer to the kubelet's own. A sandbox carries its pod's
// annotations, which may be 256 KiB, so the usual limit would let a few pods blind the probe.
var largeAnswer = grpc.MaxCallRecvMsgSize(16 << 20)

// A Sandbox is what a capture records of a pod's sandbox. Its labels and annotations are left
// out, because they may hold secrets.
type Sandbox struct {
	ID     string `json:"id"`
	PodUID string `json:"podUID"`
	// Ready is false for a sandbox that has stopped, and for one that failed to start and could
	// not be removed.
	Ready   bool      `json:"ready,omitempty"`
	Created time.Time `json:"created"`
}

// Sandboxes lists the sandboxes of the runtime at a socket.
func Sandboxes(ctx context.Context, h *host.Host, socket string) ([]Sandbox, error) {
	return host.Ask(h, "sandboxes", func() ([]Sandbox, error) {
		return dial.GRPC(ctx, h, socket, nil, listSandboxes)
	})
}

func listSandboxes(ctx context.Context, conn grpc.ClientConnInterface) ([]Sandbox, error) {
	var answer api.ListPodSandboxResponse
	if err := conn.Invoke(ctx, api.RuntimeService_ListPodSandbox_FullMethodName, &api.ListPodSandboxRequest{}, &answer, largeAnswer); err != nil {
		return nil, err
	}
	var sandboxes []Sandbox
	for _, s := range answer.GetItems() {
		sandboxes = append(sandboxes, Sandbox{
			ID:      s.GetId(),
			PodUID:  s.GetMetadata().GetUid(),
			Ready:   s.GetState() == api.PodSandboxState_SANDBOX_READY,
			Created: time.Unix(0, s.GetCreatedAt()).UTC(),
		})
	}
	return sandboxes, nil
}

// HasOwnNetwork reports whether a sandbox has a network of its own, and so needed the CNI. It is
// false for one that uses the host's network, and for one that has been removed.
func HasOwnNetwork(ctx context.Context, h *host.Host, socket, id string) (bool, error) {
	return host.Ask(h, "sandbox-own-network/"+id, func() (bool, error) {
		return dial.GRPC(ctx, h, socket, nil, func(ctx context.Context, conn grpc.ClientConnInterface) (bool, error) {
			var answer api.PodSandboxStatusResponse
			err := conn.Invoke(ctx, api.RuntimeService_PodSandboxStatus_FullMethodName, &api.PodSandboxStatusRequest{PodSandboxId: id}, &answer, largeAnswer)
			if status.Code(err) == codes.NotFound {
				return false, nil
			}
			return err == nil && answer.GetStatus().GetLinux().GetNamespaces().GetOptions().GetNetwork() != api.NamespaceMode_NODE, err
		})
	})
}
