package netdev

import (
	"time"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lookup"
	"nodefit.io/nodefit/probes/internal/pci"
)

const (
	// roleMaxAge is how long an answer is kept, so that a flood of records costs few reads.
	roleMaxAge = time.Minute
	// maxRoles bounds what records about many different ports can leave in memory.
	maxRoles = 1024
)

// Roles looks up the ports that the kernel log names. A NIC's sysfs may hang just when the NIC
// logs a fault, so it waits for no longer than [lookup.Limit]. Only one goroutine at a time may use it.
type Roles struct {
	Host *host.Host

	lookups lookup.Set[Port]
	known   map[string]Port
	since   time.Duration
}

// A Port is what sysfs says of a name in the log.
type Port struct {
	// Name is the interface's, or the name in the log if that is not just one interface.
	Name string
	Role Role
	// Bonded says that it is a bond's member, and VirtualFunction that the name is the address of an SR-IOV function.
	Bonded, VirtualFunction bool
}

// Of returns the port that the log means by an interface's name or a PCI address.
func (r *Roles) Of(name string) Port {
	if now := r.Host.Uptime(); r.known == nil || now-r.since >= roleMaxAge || len(r.known) >= maxRoles {
		r.known, r.since = map[string]Port{}, now
	}
	port, ok := r.known[name]
	if !ok {
		var err error
		if port, err = r.lookups.Do(name, func() Port { return r.read(name) }); err != nil {
			port = Port{Name: name, Role: Vital}
		}
		r.known[name] = port
	}
	return port
}

func (r *Roles) read(name string) Port {
	links, known := r.named(name)
	if !known {
		return Port{Name: name, Role: Vital}
	}
	port := Port{Name: name, Role: Unused, VirtualFunction: pci.IsAddress(name) && pci.IsVirtualFunction(r.Host, pci.Device{Address: name}.Path(""))}
	for _, link := range links {
		role, _ := link.Role()
		port.Role = min(port.Role, role)
	}
	if len(links) == 1 {
		port.Name, port.Bonded = links[0].Name, links[0].IsBondMember()
	}
	return port
}

// named returns the host's interfaces that the log means by a name or a PCI address. known
// is false if sysfs cannot tell. If it is true and there are none, the port belongs to a pod.
func (r *Roles) named(name string) (links []Link, known bool) {
	h := r.Host
	if !pci.IsAddress(name) {
		if link := (Link{h, name}); h.Exists(link.Path("")) {
			return []Link{link}, true
		}
		return nil, h.Exists(Link{h, "lo"}.Path(""))
	}
	device := pci.Device{Address: name}
	names, err := h.List(device.Path("net"))
	for _, name := range names {
		links = append(links, Link{h, name})
	}
	return links, err == nil || pci.IsVirtualFunction(h, device.Path(""))
}
