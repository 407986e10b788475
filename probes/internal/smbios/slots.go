package smbios

import (
	"fmt"

	"nodefit.io/nodefit/probes/host"
)

// Offsets of the fields of a System Slots structure.
const (
	designationOffset = 0x04
	usageOffset       = 0x07
	segmentOffset     = 0x0d
	busOffset         = 0x0f
	functionOffset    = 0x10
)

// PCISlots returns the labels of the slots that are in use, by PCI address. Some firmware gives
// the address of the card, and some that of the port above it. A label is empty if several
// slots claim the address.
func PCISlots(h *host.Host) (map[string]string, error) {
	const available = 3 // its address means nothing
	slots, err := readStructures(h, systemSlotType)
	labels := map[string]string{}
	for _, s := range slots {
		bus, function := s.byteAt(busOffset), s.byteAt(functionOffset)
		// All ones says that there is no address. So do all zeros, which are the host bridge's.
		if s.byteAt(usageOffset) == available || bus == function && (bus == 0 || bus == 0xff) {
			continue
		}
		address := fmt.Sprintf("%04x:%02x:%02x.%d", s.wordAt(segmentOffset), bus, function>>3, function&7)
		if _, claimed := labels[address]; claimed {
			labels[address] = ""
		} else {
			labels[address] = Filled(s.textAt(designationOffset))
		}
	}
	return labels, err
}
