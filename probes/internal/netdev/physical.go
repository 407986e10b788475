package netdev

import (
	"errors"
	"io/fs"
	"path"
	"slices"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/pci"
)

const virtualDir = "/sys/devices/virtual/net"

// Physical returns the interfaces that are ports of the node's own adapters,
// sorted by name. It leaves out virtual interfaces and SR-IOV virtual functions,
// which come and go with pods, and opens no file of a virtual interface.
func Physical(h *host.Host) (links []Link, err error) {
	names, err := h.List(classDir)
	if err != nil {
		return nil, err
	}
	virtual, _ := h.List(virtualDir) // only a shortcut: these have no device either
	for _, name := range names {
		if _, isVirtual := slices.BinarySearch(virtual, name); isVirtual || name == bondListFile {
			continue
		}
		link := Link{h, name}
		physical, err := link.isPhysical()
		if err != nil {
			return nil, err
		}
		if physical {
			links = append(links, link)
		}
	}
	return links, nil
}

func (l Link) isPhysical() (bool, error) {
	if hasDevice, err := l.Has("device"); !hasDevice {
		return false, err
	}
	virtualFunction, err := l.Has("device/physfn")
	return !virtualFunction, err
}

// PCIAddress returns the address of the interface's adapter, or "" if that is not a PCI device.
func (l Link) PCIAddress() string {
	device, _ := l.Host.Readlink(l.Path("device"))
	if address := path.Base(device); pci.IsAddress(address) {
		return address
	}
	return ""
}

// Has reports whether the interface has a sysfs file or folder. A lookup that
// fails for any other reason than its absence is an error.
func (l Link) Has(file string) (bool, error) {
	_, err := l.Host.Stat(l.Path(file))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
