package pcie

import (
	"errors"
	"io/fs"
	"path"
	"slices"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/pci"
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

// validWidth is false for the 0, 63 and 255 of virtual and unreachable devices.
func validWidth(lanes uint64) bool { return lanes >= 1 && lanes <= 32 }

// findLinks returns each link once, under the first of the functions that share it.
func findLinks(h *host.Host, devices []pci.Device) []link {
	var links []link
	seen := map[string]bool{}
	for _, d := range devices {
		role := roleOf(d.Class)
		if role == "" {
			continue
		}
		target, _ := h.Readlink(d.Path(""))
		port := path.Base(path.Dir(target))
		if !pci.IsAddress(port) || seen[port] {
			continue // on a root bus, with no link; or a further function
		}
		seen[port] = true
		own, _ := h.Uint(d.Path("max_link_width"))
		above, _ := h.Uint(path.Join(path.Dir(d.Path("")), path.Dir(target), "max_link_width"))
		if validWidth(own) && validWidth(above) {
			links = append(links, link{device: d, role: role, allowed: min(own, above)})
		}
	}
	return links
}

// check judges the link's width. It does not judge the speed, because idle devices lower it.
func (l link) check(res *probes.Result, h *host.Host, cfg Config) {
	address := l.device.Address
	lanes, err := h.Uint(l.device.Path("current_link_width"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		res.Unread(address+" link", err)
	}
	if !validWidth(lanes) {
		return
	}
	res.Measure(widthMetric, float64(lanes), address)
	res.Measure(allowedMetric, float64(l.allowed), address)
	if lanes >= l.allowed || slices.Contains(cfg.NarrowLinks, address) {
		return
	}
	if power, _ := h.Text(l.device.Path("power/runtime_status")); power != "suspended" {
		res.Add(linkNarrow.On(address, "the link to the %s at %s is x%d, though both ends allow x%d", l.role, address, lanes, l.allowed))
	}
}
