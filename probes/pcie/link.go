package pcie

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/pci"
	"nodefit.io/nodefit/probes/internal/source"
)

// A link joins a GPU, NIC or NVMe drive to the port above it.
type link struct {
	device pci.Device
	// role is what the device is, for messages.
	role string
	// allowed is the number of lanes that both ends support.
	allowed uint64
}

func roleOf(class uint32) string {
	switch {
	case class>>16 == 0x03:
		return "GPU"
	case class>>16 == 0x12:
		return "accelerator"
	case class>>16 == 0x02, class>>8 == 0x0c06: // the latter is InfiniBand
		return "NIC"
	case class>>8 == 0x0108:
		return "NVMe drive"
	}
	return ""
}

// findLinks returns each link once, under the first of the functions that share it. The
// error is from the first file that may have hidden one.
func findLinks(h *host.Host, devices []pci.Device) (links []link, broken error) {
	number := func(name string) uint64 {
		n, err := h.Uint(name)
		broken = cmp.Or(broken, source.Broken(err))
		return n
	}
	seen := map[string]bool{}
	for _, d := range devices {
		if d.Class == 0 { // it may have failed to read
			d.Class = uint32(number(d.Path("class")))
		}
		role := roleOf(d.Class)
		if role == "" {
			continue
		}
		ports := pci.PortsAbove(h, d.Address)
		if len(ports) == 0 || seen[ports[0]] {
			continue // on a root bus, with no link; or a further function
		}
		seen[ports[0]] = true
		own := number(d.Path("max_link_width"))
		above := number(ports[0] + "/max_link_width")
		if pci.ValidWidth(own) && pci.ValidWidth(above) {
			links = append(links, link{device: d, role: role, allowed: min(own, above)})
		}
	}
	return links, broken
}

// check judges the link's width. It does not judge the speed, because idle devices lower it.
func (l link) check(res *probes.Result, h *host.Host, cfg Config) error {
	address := l.device.Address
	lanes, err := h.Uint(l.device.Path("current_link_width"))
	if source.Broken(err) != nil {
		return err
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		res.Unread(address+" link", err)
	}
	if !pci.ValidWidth(lanes) {
		return nil
	}
	res.Measure(widthMetric, float64(lanes), address)
	res.Measure(allowedMetric, float64(l.allowed), address)
	if lanes >= l.allowed || slices.Contains(cfg.NarrowLinks, address) {
		return nil
	}
	if power, _ := h.Text(l.device.Path("power/runtime_status")); power != "suspended" {
		res.Add(linkNarrow.On(address, "the link to the %s at %s is x%d, though both ends allow x%d", l.role, address, lanes, l.allowed))
	}
	return nil
}
