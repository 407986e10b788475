// Package gpu judges a node's GPUs: whether they are all there, whether their driver is ready, and
// whether either reports a fault. It never blames the node for a workload's error, and holds no GPU
// open between checks.
//
// Terms:
//
//	NVML       NVIDIA's management library
//	session    one run of the program nodefit-nvml, which queries NVML and exits
//	Xid, SXid  a numbered error that NVIDIA's driver logs for a GPU, or for an NVSwitch
//	fabric     the NVSwitches that connect the GPUs, which Fabric Manager sets up
//	siblings   the GPUs of one model in a node
//	MIG        the mode that splits one GPU into several
package gpu

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/gpu/nvreport"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lookup"
	"nodefit.io/nodefit/probes/internal/pci"
	"nodefit.io/nodefit/probes/internal/source"
)

type probe struct {
	host    *host.Host
	config  Config
	bus     pci.Bus
	helper  helper
	history history
	manager managerFinder
	cards   lookup.Identity[[]probes.Installed]

	// Only ReadLog uses these. lastNamed is the GPU of a message that may go on in the next records.
	logBus    pci.Bus
	lookups   lookup.Set[[]pci.Device]
	lastNamed string
}

// New returns the probe, which is also a [probes.LogReader] and a [probes.Watcher].
func New(env probes.Env, config Config) probes.Probe {
	return &probe{
		host:   env.Host,
		config: config,
		helper: helper{host: env.Host, config: config, allowExec: env.AllowExec},
	}
}

// facts is what one check read.
type facts struct {
	uptime time.Duration
	busScan
	amd    []amdGPU
	nvidia nvidia
	// manager is looked for only where there are NVSwitches.
	manager manager
	// sharedFabric is looked for only where there is a fabric.
	sharedFabric bool
	siblings     []sibling
	// hadLinks says that an earlier check saw an NVLink up.
	hadLinks bool
}

// Check implements [probes.Probe].
func (p *probe) Check(ctx context.Context, req probes.Request) (probes.Result, error) {
	devices, err := p.bus.Devices(p.host)
	if err != nil {
		return probes.Result{}, fmt.Errorf("list PCI devices: %w", err)
	}
	f := facts{uptime: p.host.Uptime(), hadLinks: len(linksSeenUp.Recall(req)) > 0}
	f.busScan = scanBus(p.host, devices, req.Known[gpusKind], p.config.Expect.Count)
	for _, c := range f.withDriver(pci.VendorAMD) {
		f.amd = append(f.amd, readAMD(p.host, c))
	}
	f.nvidia = p.readNVIDIA(ctx, f.withDriver(pci.VendorNVIDIA), hungSessions.Recall(req))
	gpus := f.nvidia.gpus()
	if f.switches > 0 && len(gpus) > 0 {
		f.manager = p.manager.find(p.host)
	}
	if slices.ContainsFunc(gpus, func(g nvreport.GPU) bool { return f.switches > 0 || g.Fabric != nil }) {
		f.sharedFabric = p.config.SharedFabric || hasSharedFabric(p.host)
	}
	f.siblings = readSiblings(p.host, f)

	var res probes.Result
	if a := f.nvidia.answer; a != nil {
		if a.Skipped == "" { // with no session, nothing new is known about hangs
			hungSessions.Store(&res, min(a.Hangs, hangsToFail))
		}
		p.history.findRepairs(&res, req, *a)
	}
	p.history.findNamedFault(&res, f.uptime)
	p.history.measure(&res)
	err = judge(&res, f, p.config, req, &p.history)
	judgeSiblings(&res, f.siblings, func(address string) bool { return pci.IsNarrow(p.host, address) })
	uuids := p.history.uuids(&res, req, f.cards)
	judgeRepeats(&res, req, p.config, p.history.episodes(), uuids, p.host.Now(), f.uptime)
	p.listParts(ctx, &res, f, uuids)
	return res, err
}

// judge turns facts into findings, features and readings.
func judge(res *probes.Result, f facts, config Config, req probes.Request, h *history) error {
	known := req.Known
	presenceErr := judgePresence(res, f.busScan, config.Expect.Count, known[gpusKind], h.name)
	var amdErr error
	for _, g := range f.amd {
		judgeAMD(res, g, f.uptime)
		amdErr = cmp.Or(amdErr, source.Broken(g.err))
	}
	err := judgeDriver(res, f.nvidia, h.name)
	if gpus := f.nvidia.gpus(); len(gpus) > 0 {
		for _, g := range gpus {
			judgeHealth(res, g)
			judgeWear(res, g, config.Wear, f.uptime)
			measure(res, g, f.nvidia.moduleVersion)
		}
		judgeECC(res, gpus, containedGPUs.Recall(req), h, f.uptime)
		training := f.uptime-req.WorkEnded < config.LinkGrace
		// With no Fabric Manager, no workload can bring a partition up either.
		shared := f.sharedFabric && (f.switches == 0 || f.manager.running || f.manager.err != nil)
		judgeLinks(res, fabric{gpus: gpus, hasSwitches: f.switches > 0, shared: shared, training: training}, req)
		judgeLinkWear(res, gpus, config.Wear, req, f.uptime, training)
		if f.switches > 0 {
			judgeManager(res, f.manager, gpus, req, training)
		}
	}
	declare(res, f, len(known[gpusKind]))
	return cmp.Or(presenceErr, err, amdErr)
}

// Watch implements [probes.Watcher]: GPUs come, go and change drivers with a uevent.
func (p *probe) Watch(ctx context.Context, wake func()) { p.host.WatchDevices(ctx, wake, "pci") }
