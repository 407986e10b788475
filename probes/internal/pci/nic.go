package pci

import (
	"cmp"

	"nodefit.io/nodefit/probes"
)

// NIC describes the network adapter at an address. If that is not a PCI address, only its names are known.
func (s Slots) NIC(address, firmware string, names ...string) probes.Installed {
	nic := probes.Installed{ID: address, Names: names, Part: probes.Part{Kind: probes.PartNIC, Firmware: firmware}}
	if IsAddress(address) {
		model, serial := ProductData(s.host, address)
		nic.Location, nic.Model, nic.Serial = s.Locate(address), cmp.Or(model, IDs(s.host, address)), serial
	}
	return nic
}
