// Package cni judges whether a new pod would get a network.
package cni

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"nodefit.io/nodefit/internal/contain"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/cri"
	"nodefit.io/nodefit/probes/internal/kubelet"
	"nodefit.io/nodefit/probes/internal/retry"
)

// answeredPlugins lists the plugins whose daemons have answered before.
var answeredPlugins = probes.Memory[[]string]{Key: "agents", Lifetime: probes.UntilAcknowledged}

// runtimeSocket is where the runtime last answered. While that socket is gone the runtime is restarting, and not just hidden.
var runtimeSocket = probes.Memory[string]{Key: "runtime", Lifetime: probes.ThisBoot}

type probe struct {
	host    *host.Host
	cluster probes.Cluster
	config  Config
	runtime *cri.Client
	retry   *retry.Loop

	// Only Check knows which paths to watch, and whether pods must be watched. It tells Watch
	// through the channels paths and podsNeeded.
	watched    []string
	paths      chan []string
	podsNeeded chan struct{}
	needPods   func()
	// awaitingAgent is true while a plugin's daemon is not ready. Only then does a change of pods
	// wake the probe.
	awaitingAgent atomic.Bool
}

// New returns the probe.
func New(env probes.Env, config Config) probes.Probe {
	p := &probe{
		host: env.Host, cluster: env.Cluster, config: config,
		runtime: cri.New(env.Host, config.RuntimeSocket), retry: retry.New(),
		paths: make(chan []string, 1), podsNeeded: make(chan struct{}),
	}
	p.needPods = sync.OnceFunc(func() { close(p.podsNeeded) })
	return p
}

func (p *probe) Check(ctx context.Context, req probes.Request) (probes.Result, error) {
	layout, installed := kubelet.Find(p.host, p.config.KubeletRoot)
	if !installed && p.config.ConfigDir == "" && p.config.RuntimeSocket == "" {
		p.setWatchedPaths(layout.Root)
		return probes.Result{Absent: true}, nil
	}
	f := facts{answeredBefore: answeredPlugins.Recall(req)}
	socket := runtimeSocket.Recall(req)
	f.runtime, f.runtimeErr = p.runtime.Status(ctx, layout, socket)
	if f.runtime.Reach == cri.Answered {
		socket = f.runtime.Socket
	}
	f.handMadeReplay = errors.Is(f.runtimeErr, host.ErrNotRecorded)
	where := findSearchDirs(p.config, f.runtime.Setup, layout.Runtime)
	p.setWatchedPaths(slices.Concat(where.configDirs, where.binDirs, p.runtime.Sockets(layout))...)
	f.files = readFiles(p.host, where, f.runtime.Setup)
	f.daemons = p.askDaemons(ctx, f.network)

	res, err := judge(f)
	runtimeSocket.Store(&res, socket)
	p.awaitingAgent.Store(slices.ContainsFunc(res.Findings, func(f probes.Finding) bool { return f.Reason == agentNotReady || f.Reason == multusNotReady }))
	p.retry.Report(res)
	return res, cmp.Or(err, layout.Err)
}

func (p *probe) Watch(ctx context.Context, wake func()) {
	p.retry.Run(ctx, wake, p.watchPaths, p.watchPods)
}

func (p *probe) watchPods(ctx context.Context, wake func()) {
	select {
	case <-ctx.Done():
	case <-p.podsNeeded:
		p.cluster.Watch(ctx, probes.PodsTopic, func() {
			if p.awaitingAgent.Load() {
				wake()
			}
		})
	}
}

// setWatchedPaths sets the paths that wake the probe.
func (p *probe) setWatchedPaths(paths ...string) {
	if slices.Equal(paths, p.watched) {
		return
	}
	p.watched = paths
	select {
	case <-p.paths: // drop an older list that Watch has not received yet
	default:
	}
	p.paths <- paths
}

func (p *probe) watchPaths(ctx context.Context, wake func()) {
	var watching contain.Group
	defer watching.Wait()
	stop := func() {}
	for {
		select {
		case <-ctx.Done():
			stop()
			return
		case paths := <-p.paths:
			stop()
			ctx, cancel := context.WithCancel(ctx)
			stop = cancel
			watching.Go(func() { p.host.WatchFiles(ctx, wake, paths...) })
		}
	}
}
