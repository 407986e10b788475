package csi

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

const featurePrefix = "storage.csi."

// facts are what one check read, and what earlier ones left.
type facts struct {
	plugins     []plugin
	registryErr error

	inCluster  bool
	csiNode    []string
	csiNodeErr error

	known        []string
	missingSince map[string]time.Duration
	uptime       time.Duration
}

func (f facts) hasCSINode() bool { return f.inCluster && f.csiNodeErr == nil }

func judge(f facts, config Config) (probes.Result, error) {
	var res probes.Result
	present, err := findDrivers(&res, f)
	if err != nil {
		return res, err
	}
	missingSince := recentlyMissing(f, present, config.ForgetAfter)
	firstFoundMissing.Store(&res, missingSince)
	installed := slices.AppendSeq(slices.Collect(maps.Keys(present)), maps.Keys(missingSince))
	res.Remember(driversKind, installed)
	res.Declare(featurePrefix+"*", "")
	// Drivers in the CSINode get the label too, so that it survives a driver's restart even if the
	// inventory was lost.
	for _, name := range slices.Concat(installed, f.csiNode) {
		res.DeclareBool(featurePrefix+name, true)
	}

	judged := slices.Concat(installed, config.Expect.Drivers)
	slices.Sort(judged)
	for _, name := range slices.Compact(judged) {
		p, isPresent := present[name]
		fault, faulty := driverFault(name, p, f)
		if faulty {
			res.Add(fault)
		}
		res.MeasureBool(readyMetric, !faulty, name)
		if p.State == inaccessible {
			res.Unread(name, errors.New(p.Problem))
		}
		if isPresent && !slices.Contains(config.Expect.Drivers, name) {
			res.Add(driverNotExpected.On(name, "%s runs here, but new nodes do not wait for it", name))
		}
	}
	res.Absent = len(judged) == 0 && len(f.plugins) == 0
	return res, nil
}

// findDrivers returns the drivers on the node by the registry, or failing that by the CSINode.
func findDrivers(res *probes.Result, f facts) (map[string]plugin, error) {
	if f.csiNodeErr != nil {
		res.Unread("CSINode", f.csiNodeErr)
	}
	present := map[string]plugin{}
	if f.registryErr != nil {
		res.Unread("plugin registry", f.registryErr)
		for _, name := range f.csiNode {
			present[name] = plugin{Driver: name, State: ready}
		}
		nothingThere := errors.Is(f.registryErr, fs.ErrNotExist) || errors.Is(f.registryErr, host.ErrNotRecorded)
		if f.hasCSINode() || nothingThere && !f.inCluster {
			return present, nil
		}
		return nil, errors.New("neither the kubelet's plugin registry nor the CSINode can be read")
	}
	for _, p := range f.plugins {
		switch {
		case p.State == stale:
			res.Add(staleSocket.On(path.Base(p.Socket), "%s", p.Problem))
		case present[p.Driver].State != ready: // an upgrade can leave two for a while
			present[p.Driver] = p
		}
	}
	return present, nil
}

// recentlyMissing returns the known drivers that have been gone for less than forgetAfter, with the
// uptime at which each was first found missing. The time counts from then and not from boot, so
// that a node that is slow to start waits as long as any other.
func recentlyMissing(f facts, present map[string]plugin, forgetAfter time.Duration) map[string]time.Duration {
	missed := map[string]time.Duration{}
	for _, name := range f.known {
		since, ok := f.missingSince[name]
		if !ok {
			since = f.uptime
		}
		if _, isPresent := present[name]; !isPresent && f.uptime-since < forgetAfter {
			missed[name] = since
		}
	}
	return missed
}

// driverFault judges one driver. p is zero if it is not present.
func driverFault(name string, p plugin, f facts) (fault probes.Finding, faulty bool) {
	switch {
	case p.State == "" && f.registryErr != nil && f.hasCSINode():
		return driverMissing.On(name, "%s is not in the CSINode", name), true
	case p.State == "":
		return driverMissing.On(name, "no registrar of %s answers in the kubelet's plugin registry", name), true
	case p.State == unhealthy:
		return driverUnhealthy.On(name, "%s is not healthy: %s", name, p.Problem), true
	case p.State == starting:
		return driverNotReady.On(name, "%s is not ready yet", name), true
	case f.hasCSINode() && !slices.Contains(f.csiNode, name):
		return driverNotRegistered.On(name, "the kubelet has not put %s in the CSINode", name), true
	}
	return probes.Finding{}, false
}
