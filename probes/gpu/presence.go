package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/pci"
	"nodefit.io/nodefit/probes/internal/smbios"
)

const gpusKind = "gpus"

const (
	// vendorAMDCPU is the vendor of the other functions in the slot of an AMD CPU's built-in graphics.
	vendorAMDCPU = 0x1022
	// intelGraphics is the address of every Intel CPU's built-in graphics.
	intelGraphics = "0000:00:02.0"
)

// classBridge is the PCI class of an NVSwitch, with its subclass.
const classBridge = 0x0680

// vendors leaves out the makers of BMCs' and hypervisors' display adapters.
var vendors = map[uint16]struct {
	name    string
	drivers []string
}{
	pci.VendorNVIDIA: {"nvidia", []string{"nvidia"}},
	pci.VendorAMD:    {"amd", []string{"amdgpu"}},
	pci.VendorIntel:  {"intel", []string{"i915", "xe"}},
}

// A card is one GPU on the bus.
type card struct {
	pci.Device
	driver string
}

func (c card) hasVendorDriver() bool { return slices.Contains(vendors[c.Vendor].drivers, c.driver) }

// passedThrough says that the device is set aside for a virtual machine.
func (c card) passedThrough() bool {
	return strings.Contains(c.driver, "vfio") || c.driver == "pci-stub" || c.driver == "pciback"
}

// A busScan is what the PCI bus shows.
type busScan struct {
	cards    []card
	switches int
	// identifyErr is set if a device that may be a GPU could not be identified.
	identifyErr error
}

// withDriver lists one vendor's GPUs that have its driver.
func (c busScan) withDriver(vendor uint16) []card {
	return slices.DeleteFunc(slices.Clone(c.cards), func(c card) bool { return c.Vendor != vendor || !c.hasVendorDriver() })
}

// scanBus finds the GPUs that are meant for work. One that may only be there
// for a screen counts if it has its vendor's driver, was counted in an earlier
// check, or is needed to make up the expected number.
func scanBus(h *host.Host, devices []pci.Device, known []string, expected int) busScan {
	var c busScan
	var maybeDisplay []card
	for _, d := range devices {
		if d.Vendor == 0 || d.Class == 0 {
			c.identifyErr = cmp.Or(c.identifyErr, identifyError(h, d))
			continue
		}
		if d.Vendor == pci.VendorNVIDIA && d.Class>>8 == classBridge && !(card{d, d.Driver(h)}).passedThrough() {
			c.switches++
		}
		if !isGPU(d) || integrated(d, devices) || pci.IsVirtualFunction(h, d.Path("")) {
			continue
		}
		g := card{d, d.Driver(h)}
		// A GPU without a display output is there for work, except in a laptop, whose
		// second GPU has none either.
		if g.hasVendorDriver() || slices.Contains(known, d.Address) || d.Class>>8 != pci.ClassVGA && !smbios.IsPortable(h) {
			c.cards = append(c.cards, g)
		} else {
			maybeDisplay = append(maybeDisplay, g)
		}
	}
	c.cards = append(c.cards, maybeDisplay[:min(len(maybeDisplay), max(0, expected-len(c.cards)))]...)
	return c
}

func isGPU(d pci.Device) bool {
	switch _, ok := vendors[d.Vendor]; d.Class >> 8 {
	case pci.ClassVGA, pci.Class3D, pci.ClassDisplay:
		return ok
	case pci.ClassAccelerator:
		return d.Vendor == pci.VendorAMD
	}
	return false
}

func integrated(d pci.Device, devices []pci.Device) bool {
	if d.Vendor == pci.VendorIntel {
		return d.Address == intelGraphics
	}
	slot, _, _ := strings.Cut(d.Address, ".")
	return d.Vendor == pci.VendorAMD && d.Class>>8 != pci.ClassAccelerator && slices.ContainsFunc(devices, func(other pci.Device) bool {
		return other.Vendor == vendorAMDCPU && strings.HasPrefix(other.Address, slot+".")
	})
}

// identifyError says why a device has no vendor or class. It is nil if the value
// really is 0, the device has just gone, or its vendor makes no GPUs.
func identifyError(h *host.Host, d pci.Device) error {
	file := "vendor"
	if d.Vendor != 0 {
		if _, ok := vendors[d.Vendor]; !ok {
			return nil
		}
		file = "class"
	}
	switch n, err := h.Uint(d.Path(file)); {
	case errors.Is(err, fs.ErrNotExist) || err == nil && n == 0:
		return nil
	case err == nil:
		return fmt.Errorf("%s could not be read at the first try", d.Path(file))
	default:
		return err
	}
}

func judgePresence(res *probes.Result, c busScan, expected int, known []string, name func(string) string) error {
	var present []string
	for _, g := range c.cards {
		present = append(present, g.Address)
		want := strings.Join(vendors[g.Vendor].drivers, " or ")
		switch {
		case g.hasVendorDriver() || g.passedThrough():
		case g.driver == "":
			res.Add(driverMissing.On(g.Address, "%s has no driver; it needs %s", name(g.Address), want))
		default:
			res.Add(driverMissing.On(g.Address, "%s is bound to %s; it needs %s", name(g.Address), g.driver, want))
		}
	}
	if c.identifyErr != nil {
		if len(present) == 0 || len(present) < max(expected, len(known)) {
			return fmt.Errorf("count the GPUs: %w", c.identifyErr)
		}
		res.Unread("pci", c.identifyErr)
		return nil
	}
	res.Absent = len(present) == 0 && len(known) == 0 && expected == 0
	if res.Absent {
		return nil
	}
	res.Measure(devicesMetric, float64(len(present)))
	if len(present) < expected {
		res.Add(tooFewGPUs.On(gpusKind, "%d of %d expected GPUs are on the PCI bus", len(present), expected))
	}

	// Clouds and firmware updates renumber the bus, so only a lower count is a loss.
	if len(present) >= len(known) {
		res.Remember(gpusKind, present)
		return nil
	}
	gone := slices.DeleteFunc(slices.Clone(known), func(address string) bool { return slices.Contains(present, address) })
	if len(gone) > len(known)-len(present) {
		res.Add(gpuMissing.On(gpusKind, "%d of the node's %d GPUs are on the PCI bus, at new addresses", len(present), len(known)))
		return nil
	}
	for _, address := range gone {
		res.Add(confined(gpuMissing.On(address, "%s is no longer on the PCI bus", name(address))))
	}
	return nil
}
