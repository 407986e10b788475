package infiniband

import (
	"path"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/netdev"
)

// markSetAside looks at the interfaces of the RoCE ports that are down, or slower than another of their model.
func markSetAside(h *host.Host, adapters []adapter) {
	fastest := map[string]float64{}
	for _, a := range adapters {
		for _, p := range a.ports {
			if p.linkLayer == ethernet {
				fastest[a.model] = max(fastest[a.model], p.gbps)
			}
		}
	}
	for _, a := range adapters {
		for i, p := range a.ports {
			if p.linkLayer == ethernet && p.err == nil && (!p.active() || p.gbps < fastest[a.model]) {
				a.ports[i].setAside = isSetAside(h, a.name, p.active())
			}
		}
	}
}

// isSetAside reports whether a RoCE port is not for this probe to compare. A bond's members are the
// bond probe's, and the speed of a port that the host itself uses is the nic probe's. A port goes down
// with its interface, which an operator may have switched off, or a pod may hold or have just given back.
func isSetAside(h *host.Host, device string, active bool) bool {
	names, err := h.List(path.Join(classDir, device, "device/net"))
	if err != nil {
		return false
	}
	for _, name := range names {
		link := netdev.Link{Host: h, Name: name}
		if link.IsBondMember() {
			return true
		}
		switch enabled, err := link.Enabled(); {
		case err != nil:
		case !active && !enabled:
			return true
		case active:
			if role, _ := link.Role(); role != netdev.Unused {
				return true
			}
		}
	}
	return !active && len(names) == 0
}
