package pci

import (
	"path"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/smbios"
)

const slotsDir = "/sys/bus/pci/slots"

// Slots is what the host tells of where its PCI devices sit. What cannot be read is not known.
type Slots struct {
	host *host.Host
	// labels are SMBIOS's, by address. numbers are the kernel's, by an address without its function.
	labels, numbers map[string]string
}

// ReadSlots reads the host's lists of slots.
func ReadSlots(h *host.Host) Slots {
	s := Slots{host: h, numbers: map[string]string{}}
	s.labels, _ = smbios.PCISlots(h)
	names, _ := h.List(slotsDir)
	for _, name := range names {
		// Zero is the number of a slot that has none. If slots share one, the kernel calls the second "N-1".
		if name == "0" || strings.Contains(name, "-") || slices.Contains(names, name+"-1") {
			continue
		}
		if address, err := h.Text(path.Join(slotsDir, name, "address")); err == nil {
			s.numbers[address] = "PCIe slot " + name
		}
	}
	return s
}

// Empty reports whether the host lists no slots at all.
func (s Slots) Empty() bool { return len(s.labels)+len(s.numbers) == 0 }

// Locate says where a device is: "Slot 3", or "behind Slot 3" if there is a switch in between. It
// prefers SMBIOS's label for the slot, then the firmware's name for a built-in device, and then the
// slot's number. It returns "" if the host tells none of them.
func (s Slots) Locate(address string) string {
	if !IsAddress(address) {
		return ""
	}
	above := Above(s.host, address)
	if label := s.labelOf(address, above); label != "" {
		return label
	}
	if label, _ := s.host.Text(Device{Address: address}.Path("label")); smbios.Filled(label) != "" {
		return label
	}
	if number := s.numbers[withoutFunction(address)]; number != "" {
		return number
	}
	for i, bridge := range above {
		if label := s.labelOf(bridge, above[i+1:]); label != "" {
			return "behind " + label
		}
	}
	return ""
}

func (s Slots) labelOf(address string, above []string) string {
	label := s.labels[address]
	if label == "" && len(above) > 0 {
		label = s.labels[above[0]]
	}
	// The functions of a card share its slot. Those of a bridge lead to different ones.
	if class, _ := s.host.Uint(Device{Address: address}.Path("class")); label == "" && class>>8 != ClassBridge {
		label = s.labels[withoutFunction(address)+".0"]
	}
	return label
}

func withoutFunction(address string) string {
	card, _, _ := strings.Cut(address, ".")
	return card
}

// Above returns the bridges between a device and the root of its bus, the nearest first.
func Above(h *host.Host, address string) []string {
	target, _ := h.Readlink(path.Join(devicesDir, address))
	steps := slices.DeleteFunc(strings.Split(target, "/"), func(step string) bool { return step == address || !IsAddress(step) })
	slices.Reverse(steps)
	return steps
}
