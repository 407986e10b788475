package csi

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"nodefit.io/nodefit/internal/contain"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/dial"
	"nodefit.io/nodefit/probes/internal/failed"
)

const (
	maxSockets = 64
	// maxDepth allows for folders in the registry, which the kubelet follows.
	maxDepth = 3
)

type state string

const (
	ready     state = "ready"
	starting  state = "starting"
	unhealthy state = "unhealthy"
	// inaccessible is a driver whose own socket the agent lacks the mount or privilege for.
	inaccessible state = "hidden"
	// stale is a registration socket on which nothing answers.
	stale state = "stale"
)

// A plugin is one socket in the registry, as a capture records it.
type plugin struct {
	Socket string `json:"socket"`
	// Driver is empty for a stale socket.
	Driver  string `json:"driver,omitempty"`
	State   state  `json:"state"`
	Problem string `json:"problem,omitempty"`
}

// A registry reads the kubelet's plugin registry.
type registry struct {
	host *host.Host
	// last caches each registrar's answer, because node-driver-registrar logs every
	// request that it gets.
	last []registrar
}

type registrar struct {
	socket  string
	created time.Time // when the socket was made, which changes when the registrar restarts
	info    *registration.PluginInfo
}

func (r *registry) read(ctx context.Context, dir string) ([]plugin, error) {
	found, err := r.sockets(dir, maxDepth)
	if err != nil {
		return nil, err
	}
	if len(found) > maxSockets {
		// Keep the newest sockets, which are the most likely to be in use.
		slices.SortStableFunc(found, func(a, b registrar) int { return b.created.Compare(a.created) })
		found = found[:maxSockets]
	}
	plugins, agentErrs := make([]plugin, len(found)), make([]error, len(found))
	var asking contain.Group
	for i := range found {
		asking.Go(func() { plugins[i], agentErrs[i] = r.ask(ctx, &found[i]) })
	}
	asking.Wait()
	r.last = found
	if err := cmp.Or(append(agentErrs, asking.Err())...); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(plugins, func(p plugin) bool { return p.State == "" }), nil
}

func (r *registry) sockets(dir string, depth int) (found []registrar, err error) {
	names, err := r.host.List(dir)
	for _, name := range names {
		file := path.Join(dir, name)
		info, err := r.host.Stat(file)
		switch {
		case dial.Hindered(err), failed.Read(err) != nil:
			return nil, err
		case err != nil || strings.HasPrefix(name, "."): // as the kubelet does
		case info.Mode().Type() == fs.ModeSocket:
			found = append(found, registrar{socket: file, created: info.ModTime()})
		case info.IsDir() && depth > 1:
			below, err := r.sockets(file, depth-1)
			if failed.Read(err) != nil {
				return nil, err
			}
			found = append(found, below...)
		}
	}
	return found, err
}

// ask returns the zero plugin for one that is not a CSI driver, and an error
// only if the agent was unable to ask.
func (r *registry) ask(ctx context.Context, reg *registrar) (plugin, error) {
	err := r.identify(ctx, reg)
	switch {
	case dial.Hindered(err):
		return plugin{}, err
	case err != nil:
		return plugin{Socket: reg.socket, State: stale, Problem: err.Error()}, nil
	case reg.info.GetType() != registration.CSIPlugin || !isDriverName(reg.info.GetName()):
		return plugin{}, nil
	}
	p := plugin{Socket: reg.socket, Driver: reg.info.GetName()}
	p.State, p.Problem = probeDriver(ctx, r.host, cmp.Or(reg.info.GetEndpoint(), reg.socket))
	return p, nil
}

// identify checks that the registrar listens, and asks a new one what it registers.
// The protocol's other call, NotifyRegistrationStatus, can make a registrar exit.
func (r *registry) identify(ctx context.Context, reg *registrar) (err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, last := range r.last {
		if last.info != nil && last.socket == reg.socket && last.created.Equal(reg.created) {
			if err := dial.Accepts(ctx, r.host, reg.socket); err != nil {
				return err
			}
			reg.info = last.info
			return nil
		}
	}
	reg.info, err = dial.GRPC(ctx, r.host, reg.socket, nil,
		func(ctx context.Context, conn grpc.ClientConnInterface) (*registration.PluginInfo, error) {
			return registration.NewRegistrationClient(conn).GetInfo(ctx, &registration.InfoRequest{})
		})
	return err
}

func probeDriver(ctx context.Context, h *host.Host, endpoint string) (state, string) {
	socket, ok := dial.SocketPath(endpoint)
	if !ok {
		return unhealthy, "its registrar gives an endpoint that is not the path of a socket"
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answer, err := dial.GRPC(ctx, h, socket, nil, func(ctx context.Context, conn grpc.ClientConnInterface) (*spec.ProbeResponse, error) {
		return spec.NewIdentityClient(conn).Probe(ctx, &spec.ProbeRequest{})
	})
	switch {
	case dial.Hidden(h, socket, err):
		return inaccessible, err.Error()
	case status.Code(err) == codes.Unimplemented:
		return ready, "" // the specification requires Probe, but the kubelet never calls it
	case err != nil:
		return unhealthy, err.Error()
	case answer.GetReady() != nil && !answer.GetReady().GetValue():
		return starting, ""
	}
	return ready, ""
}
