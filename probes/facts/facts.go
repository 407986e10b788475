// Package facts declares the features that no health probe owns: the CPU, the
// kernel, the operating system, the platform, network adapters and what the
// kubelet declares. It also lists the machine itself as a part. It judges nothing, and so has no condition.
//
// A feature is declared absent only when the host says so. After a failed
// read it is left out, which keeps its label as it was.
package facts

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"sync/atomic"

	"nodefit.io/nodefit/internal/contain"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// lastBoot is the id of the boot in which features were last declared. A CPU or an adapter that
// goes missing keeps its features until a reboot or an acknowledgement. It is a pointer so that the
// empty id of a replayed host can be stored too.
var lastBoot = probes.Memory[*string]{Key: "boot", Lifetime: probes.UntilAcknowledged}

type probe struct {
	host    *host.Host
	cluster probes.Cluster

	// hotplugged is set by a hot-plug event, and makes the next check drop the two caches below.
	hotplugged atomic.Bool
	static     map[string]probes.Features // by source
	adapters   adapters
	// machine is nil until it has been read.
	machine *machine
}

// Config is the probe's settings, of which there are none.
type Config struct{}

// New returns the source of facts.
func New(env probes.Env, _ Config) probes.Probe { return &probe{host: env.Host, cluster: env.Cluster} }

// Check implements probes.Probe.
func (p *probe) Check(ctx context.Context, req probes.Request) (probes.Result, error) {
	if p.hotplugged.Swap(false) || p.static == nil {
		p.static, p.adapters = map[string]probes.Features{}, adapters{}
	}
	res := probes.Result{Features: probes.Features{}}
	bootID, lastBootID := p.host.BootID(), lastBoot.Recall(req)
	sameBoot := lastBootID != nil && *lastBootID == bootID
	lastBoot.Store(&res, &bootID)

	p.declareCached(&res, "processor", declareProcessor)
	p.declareCached(&res, "topology", func(res *probes.Result, h *host.Host) error { return declareTopology(res, h, sameBoot) })
	p.declareCached(&res, "kernel", declareKernel)
	p.declareCached(&res, "distribution", declareDistribution)
	p.declareCached(&res, "cgroup", declareCgroup)
	p.declareCached(&res, "platform", declarePlatform)
	reportUnreadable(&res, "machine", p.listMachine(&res))
	// No event announces a change in these, so they are read at every check.
	reportUnreadable(&res, "power", declarePower(&res, p.host))
	reportUnreadable(&res, "network", p.adapters.declare(&res, p.host, lastSpeeds.Recall(req), sameBoot))
	if p.cluster != nil {
		reportUnreadable(&res, "kubelet", declareKubelet(ctx, &res, p.cluster))
	}
	return res, nil
}

// declareCached declares the features of a source that does not change. After the first successful
// read they come from the cache.
func (p *probe) declareCached(res *probes.Result, source string, declare func(*probes.Result, *host.Host) error) {
	features, known := p.static[source]
	if !known {
		var read probes.Result
		err := declare(&read, p.host)
		features = read.Features
		if err == nil {
			p.static[source] = features
		}
		reportUnreadable(res, source, err)
	}
	maps.Copy(res.Features, features)
}

// reportUnreadable reports a source that is there and cannot be read.
func reportUnreadable(res *probes.Result, source string, err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		res.Unread(source, err)
	}
}

// Watch implements probes.Watcher.
func (p *probe) Watch(ctx context.Context, wake func()) {
	var watchers contain.Group
	defer watchers.Wait()
	if p.cluster != nil {
		watchers.Go(func() { p.cluster.Watch(ctx, probes.NodeTopic, wake) })
	}
	p.host.WatchDevices(ctx, func() {
		p.hotplugged.Store(true)
		wake()
	}, "cpu", "net")
}

// exists is like Host.Exists, but returns an error if it cannot tell.
func exists(h *host.Host, name string) (bool, error) {
	_, err := h.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// readNonEmpty reads a file that is never empty on a working host.
func readNonEmpty(h *host.Host, name string) (string, error) {
	text, err := h.Text(name)
	if err == nil && text == "" {
		err = fmt.Errorf("%s is empty", name)
	}
	return text, err
}
