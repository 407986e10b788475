// Package pods judges whether pods really start on the node. It starts none itself.
//
// A sandbox is what the container runtime makes for a pod before any container: its namespaces,
// its network and the pause container. Each step of a start leaves a trace on the host:
//
//	the kubelet takes up the pod ──▶ asks for a sandbox ──▶ gets one ──▶ starts a container
//	(a cgroup)                       (a log folder)         (listed)     (a log file)
//
// A pod is active while it has a cgroup, and waiting between the second step and the third. It is
// stuck once it has waited long enough. It is overtaken if another pod got a sandbox meanwhile: the
// kubelet retries every few seconds, so the fault is then the pod's own. A pod that is overtaken, or
// that an operator has acknowledged, is excused. One that is stuck and not excused is blocked. The
// node fails when several unrelated workloads have blocked pods.
package pods

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/cri"
	"nodefit.io/nodefit/probes/internal/failed"
	"nodefit.io/nodefit/probes/internal/kubelet"
	"nodefit.io/nodefit/probes/internal/retry"
)

type probe struct {
	host    *host.Host
	config  Config
	runtime *cri.Client
	retry   *retry.Loop

	// The other fields only save work, so that an idle check lists a few folders and no sandboxes.

	// folders are kept for as long as pods are found in them.
	folders folders
	// started holds the UIDs of the active pods that are known to have started.
	started map[string]bool
}

// folders say where the kubelet leaves its traces.
type folders struct{ kubeletRoot, podLogs, cgroupRoot string }

// New returns the probe.
func New(env probes.Env, config Config) probes.Probe {
	return &probe{host: env.Host, config: config, runtime: cri.New(env.Host, config.RuntimeSocket), retry: retry.New(), started: map[string]bool{}}
}

func (p *probe) Watch(ctx context.Context, wake func()) { p.retry.Run(ctx, wake) }

func (p *probe) Check(ctx context.Context, req probes.Request) (probes.Result, error) {
	layout, installed := kubelet.Find(p.host, p.config.KubeletRoot)
	if !installed {
		return probes.Result{Absent: true}, nil
	}
	f, err := p.read(ctx, layout)
	p.retry.Wait(errors.Is(err, errRuntimeNotReady) || errors.Is(err, errNetworkNotReady)) // a new node's gate waits for this probe
	if err != nil || f.active == 0 {
		p.folders = folders{}
	}
	switch {
	case errors.Is(err, errNeverRan), errors.Is(err, host.ErrNotRecorded):
		return probes.Result{Absent: layout.Err == nil}, layout.Err
	case err != nil:
		return probes.Result{}, err
	}
	f.excusedBefore = recallExcused(req)
	return judge(f, p.config), layout.Err
}

var (
	errNeverRan        = errors.New("no kubelet has run here")
	errRuntimeNotReady = errors.New("the container runtime is not ready; see the services probe")
	errNetworkNotReady = errors.New("the container runtime's network is not ready; see the cni probe")
)

func (p *probe) read(ctx context.Context, layout kubelet.Layout) (facts, error) {
	if err := p.findFolders(layout); err != nil {
		return facts{}, err
	}
	active, err := activePods(p.host, p.folders.cgroupRoot)
	// With a path in the settings, a typo must not switch the probe off.
	named := cmp.Or(p.config.KubeletRoot, p.config.PodLogsDir, p.config.CgroupRoot) != ""
	if errors.Is(err, errNoCgroup) && !named && p.host.Missing(p.folders.podLogs) {
		return facts{}, errNeverRan
	}
	if err != nil {
		return facts{}, err
	}
	socket, err := p.readyRuntime(ctx, layout)
	if err != nil {
		return facts{}, err
	}

	maps.DeleteFunc(p.started, func(uid string, _ bool) bool { return active[uid] == "" })
	if len(p.started) == len(active) {
		return facts{active: len(active)}, nil
	}
	return p.readWaiting(ctx, socket, active)
}

func (p *probe) findFolders(layout kubelet.Layout) error {
	if p.folders.kubeletRoot == layout.Root {
		return nil
	}
	settings, _, err := layout.Settings(p.host) // without them, the kubelet's defaults are the best guess
	p.folders = folders{
		kubeletRoot: layout.Root,
		podLogs:     cmp.Or(p.config.PodLogsDir, settings.PodLogsDir, defaultPodLogsDir),
		cgroupRoot:  cmp.Or(p.config.CgroupRoot, settings.CgroupRoot, "/"),
	}
	return failed.Read(err)
}

// readyRuntime returns the runtime's socket. While the runtime or its network is not ready, the
// kubelet asks for no sandbox, so there is nothing to measure. Other probes report those faults.
func (p *probe) readyRuntime(ctx context.Context, layout kubelet.Layout) (socket string, err error) {
	switch r, err := p.runtime.Status(ctx, layout, ""); {
	case err != nil:
		return "", err
	case r.Reach == cri.Hidden:
		return "", errors.New("the container runtime cannot be asked: " + r.Problem)
	case r.Reach != cri.Answered, r.Runtime != nil && !r.Runtime.Ready:
		return "", errRuntimeNotReady
	case r.Network != nil && !r.Network.Ready:
		return "", errNetworkNotReady
	default:
		return r.Socket, nil
	}
}

// readWaiting finds the waiting pods among the active ones, and whether another has started since.
func (p *probe) readWaiting(ctx context.Context, socket string, active map[string]string) (facts, error) {
	s, err := newSurvey(ctx, p.host, socket, p.folders)
	if err != nil {
		return facts{}, err
	}
	f := facts{now: s.now, active: len(active)}
	for _, uid := range slices.Sorted(maps.Keys(active)) {
		if p.started[uid] {
			continue
		}
		switch got, pod, err := s.progressOf(uid, active[uid]); {
		case err != nil && !isGone(err):
			return facts{}, err
		case got == started:
			p.started[uid] = true
		case got == waiting:
			f.waiting = append(f.waiting, pod)
		}
	}
	if len(f.waiting) == 0 {
		return f, nil
	}
	first := slices.MinFunc(f.waiting, func(a, b waitingPod) int { return a.since.Compare(b.since) })
	f.lastStart, err = s.lastStart(ctx, first.since)
	return f, err
}
