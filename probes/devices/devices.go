// Package devices judges whether device plugins and DRA drivers offer the GPUs and RDMA devices
// that a node has. It compares what is offered with what the kubelet knows of, and never with the
// PCI bus, since MIG and time-slicing make several resources of one GPU.
//
// Terms:
//
//	resource  what a device plugin offers, such as nvidia.com/gpu
//	DRA       Dynamic Resource Allocation, in which a driver lists devices in ResourceSlices
//	family    the devices of one kind, whichever resources and drivers offer them
package devices

import (
	"context"
	"fmt"
	"maps"
	"time"

	"nodefit.io/nodefit/internal/contain"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/pci"
	"nodefit.io/nodefit/probes/internal/setting"
)

// Config holds the probe's settings.
type Config struct {
	// Grace is how long a plugin may be away, as it is while it restarts.
	Grace time.Duration `yaml:"grace"`
	// StartGrace is how long it may take to start after a boot or after planned work.
	StartGrace time.Duration `yaml:"startGrace"`
	// KubeletRoot is the kubelet's folder, where it is not the distribution's usual one.
	KubeletRoot string `yaml:"kubeletRoot"`
}

// SetDefaults sets the values that a file may then override.
func (c *Config) SetDefaults() { c.Grace, c.StartGrace = 2*time.Minute, 10*time.Minute }

// Validate checks the settings.
func (c *Config) Validate() error { return setting.OptionalPath("kubeletRoot", c.KubeletRoot) }

type probe struct {
	host    *host.Host
	cluster probes.Cluster
	config  Config
	bus     pci.Bus
	ids     idReader
}

// New returns the probe, which is also a [probes.Watcher].
func New(env probes.Env, config Config) probes.Probe {
	return &probe{host: env.Host, cluster: env.Cluster, config: config, ids: idReader{host: env.Host, root: config.KubeletRoot}}
}

// facts is what one check read.
type facts struct {
	uptime time.Duration
	// resources and dra hold only what belongs to a family.
	resources map[string]probes.Resource
	dra       []probes.DRADevice
	draErr    error
	// healthy holds the IDs that the kubelet offers, by resource; nil if it was not asked or did not answer.
	healthy map[string][]string
	// onBus are the families of which the PCI bus has a GPU that is meant for work.
	onBus map[family]bool
}

// Check implements [probes.Probe].
func (p *probe) Check(ctx context.Context, req probes.Request) (res probes.Result, err error) {
	if p.cluster == nil { // only the API server knows of the devices that are not offered
		return probes.Result{Absent: true}, nil
	}
	f := facts{uptime: p.host.Uptime(), onBus: p.gpusOnBus()}
	mayHaveDevices := len(f.onBus) > 0 || len(expected.Recall(req)) > 0 || p.host.Exists("/sys/class/infiniband")
	node, err := p.cluster.Node(ctx)
	if err != nil {
		if !mayHaveDevices {
			return probes.Result{Absent: true}, nil
		}
		return res, fmt.Errorf("read the Node: %w", err)
	}
	f.resources = maps.Clone(node.Resources)
	maps.DeleteFunc(f.resources, func(name string, _ probes.Resource) bool { return familyOfResource(name) == "" })
	// Most nodes have no such device, and so never watch ResourceSlices.
	if mayHaveDevices || len(f.resources) > 0 {
		f.dra, f.draErr = p.readDRA(ctx)
	}
	f.healthy = p.ids.read(ctx, f.resources)
	return res, judge(&res, f, p.config, req)
}

func (p *probe) readDRA(ctx context.Context) (devices []probes.DRADevice, err error) {
	cluster, ok := p.cluster.(probes.DRACluster)
	if !ok {
		return nil, nil
	}
	all, err := cluster.DRADevices(ctx)
	for _, d := range all {
		if familyOfDriver(d.Driver) != "" {
			devices = append(devices, d)
		}
	}
	return devices, err
}

// gpusOnBus only tells whether to look for a plugin, so it leaves a bus that cannot be read to the gpu probe.
func (p *probe) gpusOnBus() map[family]bool {
	found := map[family]bool{}
	devices, _ := p.bus.Devices(p.host)
	for _, d := range devices {
		f, class := gpuVendors[d.Vendor], d.Class>>8
		// Only NVIDIA's cards with a display are common in servers. The others are mostly a CPU's own graphics.
		if f != "" && (class == pci.Class3D || class == pci.ClassDisplay || class == pci.ClassAccelerator && f == amdGPUs || class == pci.ClassVGA && f == nvidiaGPUs) {
			found[f] = true
		}
	}
	return found
}

// Watch implements [probes.Watcher].
func (p *probe) Watch(ctx context.Context, wake func()) {
	if p.cluster == nil {
		return
	}
	var watching contain.Group
	defer watching.Wait()
	watching.Go(func() { p.cluster.Watch(ctx, probes.DRADevicesTopic, wake) })
	p.cluster.Watch(ctx, probes.NodeTopic, wake)
}
