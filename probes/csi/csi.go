// Package csi judges the node's CSI drivers.
package csi

import (
	"context"
	"path"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/kubelet"
	"nodefit.io/nodefit/probes/internal/retry"
)

const (
	driversKind = "drivers"
	// timeout bounds each question. A check asks three in a row.
	timeout = 3 * time.Second
)

// firstMissed holds the uptime at which each known driver was first found to be gone.
var firstMissed = probes.Memory[map[string]time.Duration]{Key: "firstMissed", Lifetime: probes.ThisBoot}

type probe struct {
	host     *host.Host
	cluster  probes.Cluster
	config   Config
	retry    *retry.Loop
	registry registry
}

// New returns the probe.
func New(env probes.Env, config Config) probes.Probe {
	return &probe{host: env.Host, cluster: env.Cluster, config: config, retry: retry.New(), registry: registry{host: env.Host}}
}

func registryDir(layout kubelet.Layout) string { return path.Join(layout.Root, "plugins_registry") }

// applies is true without the kubelet's root folder if drivers are expected and
// the CSINode can tell of them.
func (p *probe) applies(installed bool) bool {
	return installed || p.cluster != nil && len(p.config.Expect.Drivers) > 0
}

func (p *probe) Check(ctx context.Context, req probes.Request) (probes.Result, error) {
	layout, installed := kubelet.Find(p.host, p.config.KubeletRoot)
	if !p.applies(installed) {
		return probes.Result{Absent: true}, nil
	}
	f := facts{known: req.Known[driversKind], missedSince: firstMissed.Recall(req), uptime: p.host.Uptime()}
	f.plugins, f.registryErr = host.Ask(p.host, "csi", func() ([]plugin, error) {
		return p.registry.read(ctx, registryDir(layout))
	})
	if p.cluster != nil {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		f.inCluster = true
		f.csiNode, f.csiNodeErr = p.cluster.CSIDrivers(ctx)
	}
	res, err := judge(f, p.config)
	p.retry.Report(res)
	return res, err
}

func (p *probe) Watch(ctx context.Context, wake func()) {
	layout, installed := kubelet.Find(p.host, p.config.KubeletRoot)
	p.retry.Run(ctx, wake,
		func(ctx context.Context, wake func()) { p.host.WatchFiles(ctx, wake, registryDir(layout)) },
		func(ctx context.Context, wake func()) {
			if p.cluster != nil && p.applies(installed) {
				p.cluster.Watch(ctx, probes.CSIDriversTopic, wake)
			}
		})
}
