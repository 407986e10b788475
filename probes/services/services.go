// Package services judges the kubelet, the container runtime and other systemd
// units that a node needs.
package services

import (
	"cmp"
	"context"
	"slices"

	"nodefit.io/nodefit/internal/contain"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/cri"
	"nodefit.io/nodefit/probes/internal/kubelet"
	"nodefit.io/nodefit/probes/internal/retry"
	"nodefit.io/nodefit/probes/internal/systemd"
)

// The addresses that have answered before. No answer at one of them is a fault, while no answer at
// a guessed address may only mean a wrong guess.
var (
	kubeletAddress = probes.Memory[string]{Key: "kubelet", Lifetime: probes.UntilAcknowledged}
	runtimeSocket  = probes.Memory[string]{Key: "runtime", Lifetime: probes.UntilAcknowledged}
)

// otherUnit is a unit that has the kubelet's usual name, but was stopped while the kubelet was healthy.
// A kubelet package that is installed and not used leaves one, which restarts in a loop.
var otherUnit = probes.Memory[string]{Key: "otherUnit", Lifetime: probes.ThisBoot}

type probe struct {
	host    *host.Host
	config  Config
	runtime *cri.Client
	retry   *retry.Loop
	systemd *systemd.Client
	// healthz is the kubelet's endpoint, for as long as it is healthy.
	healthz string
}

// New returns the probe.
func New(env probes.Env, config Config) probes.Probe {
	return &probe{
		host: env.Host, config: config, runtime: cri.New(env.Host, config.RuntimeSocket), retry: retry.New(),
		// Every distribution's units, because telling which it is takes reads that may hang or fail.
		systemd: systemd.New(env.Host, slices.Concat(kubelet.Units(), config.Units)...),
	}
}

func (p *probe) Check(ctx context.Context, req probes.Request) (probes.Result, error) {
	layout, installed := kubelet.Find(p.host, p.config.KubeletRoot)
	askKubelet, askRuntime := installed || p.config.KubeletHealthz != "", installed || p.config.RuntimeSocket != ""
	if !askKubelet && !askRuntime && len(p.config.Units) == 0 {
		return probes.Result{Absent: true}, nil
	}

	// Ask in parallel, so that a source that hangs does not use up the time of the others.
	f := facts{layout: layout.Runtime, answeredAt: kubeletAddress.Recall(req), notTheKubelets: otherUnit.Recall(req)}
	var asking contain.Group
	if askKubelet {
		asking.Go(func() { f.kubelet, f.kubeletErr = p.askKubelet(ctx, layout) })
	}
	if askRuntime {
		asking.Go(func() { f.runtime, f.runtimeErr = p.runtime.Status(ctx, layout, runtimeSocket.Recall(req)) })
	}
	f.units, f.unitsErr = p.systemd.Units(ctx)
	asking.Wait()
	if asking.Err() != nil {
		return probes.Result{}, asking.Err()
	}

	res, err := judge(f, p.config)
	p.retry.Report(res)
	return res, cmp.Or(err, layout.Err)
}

func (p *probe) Watch(ctx context.Context, wake func()) {
	p.retry.Run(ctx, wake, p.systemd.Watch, func(ctx context.Context, wake func()) {
		layout, _ := kubelet.Find(p.host, p.config.KubeletRoot)
		p.host.WatchFiles(ctx, wake, p.runtime.Sockets(layout)...)
	})
}
