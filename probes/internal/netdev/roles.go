package netdev

import (
	"cmp"
	"path"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lookup"
	"nodefit.io/nodefit/probes/internal/pci"
)

// maxRoles bounds what records about many different ports can leave in memory.
const maxRoles = 1024

// Roles looks up the ports that the kernel log names. A NIC's sysfs may hang just when the NIC
// logs a fault, so it waits for no longer than [lookup.Limit]. Only one goroutine at a time may use it.
type Roles struct {
	Host *host.Host

	lookups lookup.Set[Port]
	recent  lookup.Recent[[2]string, Port]
}

// A Port is what sysfs says of a name in the log.
type Port struct {
	// Name is the interface's, or the name in the log if that is not just one interface.
	Name string
	Role Role
	// Bonded says that it is a bond's member, and VirtualFunction that the name is the address of an SR-IOV function.
	Bonded, VirtualFunction bool
}

// Of returns the port that a record means by an interface's name and a device's address. Either may be empty.
func (r *Roles) Of(name, address string) Port {
	return r.recent.Get([2]string{name, address}, r.Host.Uptime(), maxRoles, func() Port {
		port, err := r.lookups.Do(cmp.Or(name, address), func() Port { return r.read(name, address) })
		if err != nil {
			return Port{Name: cmp.Or(name, address), Role: Vital}
		}
		return port
	})
}

func (r *Roles) read(name, address string) Port {
	h := r.Host
	link := Link{h, name}
	switch onHost := name != "" && h.Exists(link.Path("")); {
	case onHost && !link.isOtherThan(address):
		return portOf(name, []Link{link})
	case pci.IsAddress(address) && (onHost || name == "" || h.Exists(pci.Device{Address: address}.Path("net"))):
		return r.readDevice(address)
	case h.Exists(Link{h, "lo"}.Path("")):
		return Port{Name: cmp.Or(name, address), Role: Unused} // it is in a pod's namespace
	}
	return Port{Name: cmp.Or(name, address), Role: Vital}
}

// isOtherThan reports whether the interface is known to be another PCI device's. Each pod has an eth0 of its own.
func (l Link) isOtherThan(address string) bool {
	own := l.PCIAddress()
	return pci.IsAddress(address) && own != "" && own != address
}

func (r *Roles) readDevice(address string) Port {
	h, device := r.Host, pci.Device{Address: address}
	names, err := h.List(device.Path("net"))
	var links []Link
	for _, name := range names {
		links = append(links, Link{h, name})
	}
	port := portOf(address, links)
	port.VirtualFunction = pci.IsVirtualFunction(h, device.Path(""))
	if err != nil && !port.VirtualFunction {
		port.Role = Vital
		if h.Exists(path.Dir(device.Path(""))) {
			port.Role = Spare // it has gone or has no interface, and the node runs without it
		}
	}
	return port
}

// portOf sums up a device's interfaces. If it has none, they are in pods.
func portOf(name string, links []Link) Port {
	port := Port{Name: name, Role: Unused}
	for _, link := range links {
		role, _ := link.Role()
		port.Role = min(port.Role, role)
	}
	if len(links) == 1 {
		port.Name, port.Bonded = links[0].Name, links[0].IsBondMember()
	}
	return port
}
