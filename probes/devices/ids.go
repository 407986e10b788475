package devices

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/dial"
	"nodefit.io/nodefit/probes/internal/kubelet"
)

const (
	// maxIDs is how many devices of a resource are worth naming. A plugin that shares one adapter offers hundreds.
	maxIDs = 64
	// askTimeout is short, since the names are only a help.
	askTimeout = 2 * time.Second
)

// An idReader asks the kubelet which devices it offers. It asks again only when their numbers change.
type idReader struct {
	host *host.Host
	root string

	resources map[string]probes.Resource
	healthy   map[string][]string
}

// read returns the IDs by resource, or nil if the kubelet does not tell.
func (r *idReader) read(ctx context.Context, resources map[string]probes.Resource) map[string][]string {
	if len(resources) == 0 || r.healthy != nil && maps.Equal(resources, r.resources) {
		return r.healthy
	}
	offered, err := host.Ask(r.host, "devices/allocatable", func() (map[string][]string, error) { return r.ask(ctx) })
	r.resources, r.healthy = resources, nil
	if err != nil {
		return nil
	}
	healthy := map[string][]string{}
	for name, resource := range resources {
		if int64(len(offered[name])) != resource.Allocatable {
			return nil // the Node is behind the kubelet, so ask again at the next check
		}
		if ids := physicalIDs(offered[name]); len(ids) <= maxIDs {
			healthy[name] = ids
		}
	}
	r.healthy = healthy
	return healthy
}

func (r *idReader) ask(ctx context.Context) (map[string][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	layout, _ := kubelet.Find(r.host, r.root)
	socket := path.Join(layout.Root, "pod-resources/kubelet.sock")
	return dial.GRPC(ctx, r.host, socket, nil, func(ctx context.Context, conn grpc.ClientConnInterface) (map[string][]string, error) {
		var answer api.AllocatableResourcesResponse
		err := conn.Invoke(ctx, api.PodResourcesLister_GetAllocatableResources_FullMethodName, &api.AllocatableResourcesRequest{}, &answer)
		offered := map[string][]string{}
		for _, d := range answer.GetDevices() {
			// A device is listed once for each NUMA node that it is near.
			offered[d.GetResourceName()] = append(offered[d.GetResourceName()], d.GetDeviceIds()...)
		}
		for name, ids := range offered {
			offered[name] = sortedSet(ids)
		}
		return offered, err
	})
}

// physicalIDs joins the copies of a time-sliced GPU, which NVIDIA's plugin calls "UUID::0", "UUID::1" and so on.
func physicalIDs(ids []string) (physical []string) {
	for _, id := range ids {
		id, _, _ = strings.Cut(id, "::")
		physical = append(physical, id)
	}
	return sortedSet(physical)
}

// sortedSet returns each name once, in order.
func sortedSet[Name ~string](names []Name) []Name {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
