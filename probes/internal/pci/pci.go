// Package pci lists the host's PCI devices for the probes that judge them.
package pci

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lazy"
)

const devicesDir = "/sys/bus/pci/devices"

// ClassBridge is the class and subclass of root ports and switches.
const ClassBridge = 0x0604

// AddressExpr is a regular expression for an address in the kernel's form.
const AddressExpr = `[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]`

var wholeAddress = lazy.Regexp(`^` + AddressExpr + `$`)

// IsAddress reports whether text is an address and nothing else.
func IsAddress(text string) bool { return wholeAddress().MatchString(text) }

// IsVirtualFunction reports whether the device with the given sysfs folder is
// an SR-IOV function of another on this host.
func IsVirtualFunction(h *host.Host, dir string) bool {
	_, err := h.Readlink(path.Join(dir, "physfn"))
	return err == nil
}

// A Device is one PCI function.
type Device struct {
	// Address is in the kernel's form: "0000:3b:00.0".
	Address string
	// Class is the class, subclass and interface, such as 0x030200; 0 if unreadable.
	Class  uint32
	Vendor uint16
}

// Path returns the host's path of one of the device's sysfs files.
func (d Device) Path(file string) string { return path.Join(devicesDir, d.Address, file) }

// Driver names the driver that is bound to the device, or is empty.
func (d Device) Driver(h *host.Host) string {
	target, err := h.Readlink(d.Path("driver"))
	if err != nil {
		return ""
	}
	return path.Base(target)
}

// A Bus lists devices. It reads each one's identity once, so that a check of a
// host with hundreds of functions costs one folder listing. The zero value is
// ready for use by one goroutine.
type Bus struct {
	// known is the latest list, which is sorted.
	known []Device
}

// Devices lists what is on the bus now, by address. A host without PCI has none.
func (b *Bus) Devices(h *host.Host) ([]Device, error) {
	addresses, err := h.List(devicesDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	devices := make([]Device, len(addresses))
	for i, address := range addresses {
		d := Device{Address: address}
		if j, found := slices.BinarySearchFunc(b.known, address, compareAddress); found {
			d = b.known[j]
		}
		if d.Class == 0 || d.Vendor == 0 {
			class, _ := h.Uint(d.Path("class"))
			vendor, _ := h.Uint(d.Path("vendor"))
			d.Class, d.Vendor = uint32(class), uint16(vendor)
		}
		devices[i] = d
	}
	b.known = append(b.known[:0], devices...)
	return devices, nil
}

func compareAddress(d Device, address string) int { return strings.Compare(d.Address, address) }
