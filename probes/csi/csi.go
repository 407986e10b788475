// Package csi judges the node's CSI drivers.
package csi

import (
	"cmp"
	"context"
	"path"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/failed"
	"nodefit.io/nodefit/probes/internal/kubelet"
	"nodefit.io/nodefit/probes/internal/retry"
)

const (
	driversKind = "drivers"
	// timeout limits each request. A check makes three, one after another.
	timeout = 3 * time.Second
)

// firstFoundMissing holds the uptime at which each known driver was first found to be gone.
var firstFoundMissing = probes.Memory[map[string]time.Duration]{Key: "firstMissed", Lifetime: probes.ThisBoot}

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

// applies reports whether there is anything to check. installed says that the kubelet's root folder
// was found. Without it, expected drivers can still be looked up in the CSINode.
func (p *probe) applies(installed bool) bool {
	return installed || p.cluster != nil && len(p.config.Expect.Drivers) > 0
}

func (p *probe) Check(ctx context.Context, req probes.Request) (probes.Result, error) {
	layout, installed := kubelet.Find(p.host, p.config.KubeletRoot)
	if !p.applies(installed) {
		return probes.Result{Absent: true}, nil
	}
	f := facts{known: req.Known[driversKind], missingSince: firstFoundMissing.Recall(req), uptime: p.host.Uptime()}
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
	return res, cmp.Or(err, layout.Err, failed.Read(f.registryErr))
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
