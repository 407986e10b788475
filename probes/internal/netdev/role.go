package netdev

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes/internal/source"
)

// A Role says how much the node needs a port.
type Role int

const (
	// Vital ports carry the node's traffic, and nothing stands in for them. A port
	// whose role cannot be read counts as one.
	Vital Role = iota
	// Spare ports are in use, but another takes over from them.
	Spare
	// Unused ports carry none of the node's own traffic.
	Unused
)

// Role reads how much the node needs the interface now.
func (l Link) Role() (Role, error) {
	if enabled, err := l.Enabled(); err != nil {
		return Vital, source.Broken(err)
	} else if !enabled {
		return Unused, nil
	}
	if master, ok := l.Master(); ok {
		if master.standsInFor(l) {
			return Spare, nil
		}
		return Vital, nil
	}
	if used, err := l.carriesTraffic(); err != nil || used {
		return Vital, err
	}
	return Unused, nil
}

// Master returns the bond, bridge or other interface that this one is a member of.
func (l Link) Master() (master Link, ok bool) {
	target, err := l.Host.Readlink(l.Path("master"))
	return Link{l.Host, path.Base(target)}, err == nil
}

// IsBondMember reports whether the bonding driver has taken the interface.
func (l Link) IsBondMember() bool {
	master, ok := l.Master()
	return ok && l.Host.Exists(master.Path("bonding"))
}

// HasCarrier reports whether the interface is set up and has a link.
func (l Link) HasCarrier() (bool, error) {
	n, err := l.Number("carrier")
	if errors.Is(err, fs.ErrNotExist) {
		state, err := l.Text("operstate")
		return state == "up" || state == "unknown", err
	}
	if NotApplicable(err) {
		return false, nil
	}
	return n == 1, err
}

// standsInFor reports whether a master works without one of its members.
func (l Link) standsInFor(member Link) bool {
	// On Azure and with virtio failover, a synthetic NIC is the master of a faster one that may go at any time.
	if l.Host.Exists(l.Path("device")) {
		return true
	}
	members, _ := l.BondMembers()
	return slices.ContainsFunc(members, func(name string) bool {
		up, _ := Link{l.Host, name}.HasCarrier()
		return up && name != member.Name
	})
}

// carriesTraffic reports whether the interface has a route, an address, or a VLAN or the like on top.
func (l Link) carriesTraffic() (bool, error) {
	routed := false
	routesErr := l.Host.Scan("/proc/net/route", func(line string) bool {
		name, _, _ := strings.Cut(line, "\t")
		routed = name == l.Name
		return !routed
	})
	if routed || routesErr != nil {
		return true, source.Broken(routesErr)
	}
	files, err := l.Host.List(l.Path(""))
	if err != nil || slices.ContainsFunc(files, func(name string) bool { return strings.HasPrefix(name, "upper_") }) {
		return true, source.Broken(err)
	}
	// The file above has only IPv4, and only the main table.
	addressed, err := l.hasAddress()
	return addressed, source.Broken(err)
}
