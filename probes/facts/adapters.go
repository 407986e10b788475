package facts

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/netdev"
)

// adapters is what stays the same about the physical interfaces until one is plugged or unplugged.
type adapters struct {
	found      bool
	names      []string
	sriov, ptp bool
	firmware   map[string]string
}

func (a *adapters) declare(res *probes.Result, h *host.Host, before speeds, sameBoot bool) error {
	if err := a.find(h); err != nil {
		return err
	}
	for name := range before {
		// An adapter that goes missing within a boot is still in the node: its driver is reloading,
		// or it was moved into a pod. Leave the labels as they are.
		if sameBoot && !slices.Contains(a.names, name) {
			return nil
		}
	}
	if len(a.names) == 0 {
		return nil
	}
	res.DeclareBool("network.sriov", a.sriov)
	res.DeclareBool("network.ptp", a.ptp)

	now, err := readSpeeds(h, a.names, before)
	lastSpeeds.Store(res, now)
	bonds, bondErr := readBonds(h)
	if bondErr != nil {
		return bondErr
	}
	mbps, links, sure := now.fastest(bonds)
	if !sure {
		return err
	}
	if mbps > 0 {
		res.DeclareInt("network.gbps", mbps/1000)
	}
	return cmp.Or(err, a.declareFirmware(res, h, links))
}

// find looks for the adapters, unless that has been done.
func (a *adapters) find(h *host.Host) error {
	if a.found {
		return nil
	}
	links, err := netdev.Physical(h)
	if err != nil {
		return err
	}
	found := adapters{found: true, firmware: map[string]string{}}
	for _, l := range links {
		if err := found.add(l); err != nil {
			return err
		}
	}
	*a = found
	return nil
}

func (a *adapters) add(l netdev.Link) error {
	functions, err := l.Host.Uint(l.Path("device/sriov_totalvfs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	clock, err := l.Has("device/ptp")
	a.names, a.sriov, a.ptp = append(a.names, l.Name), a.sriov || functions > 0, a.ptp || clock
	return err
}

func (a *adapters) declareFirmware(res *probes.Result, h *host.Host, links []string) error {
	var versions []string
	for _, name := range links {
		if _, asked := a.firmware[name]; !asked {
			version, err := netdev.Link{Host: h, Name: name}.Firmware()
			if err != nil && !errors.Is(err, unix.EOPNOTSUPP) {
				return err
			}
			a.firmware[name] = version
		}
		if version := a.firmware[name]; version != "" {
			versions = append(versions, version)
		}
	}
	res.DeclareCommon("network.firmware", versions)
	return nil
}
