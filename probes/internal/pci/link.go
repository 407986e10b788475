package pci

import (
	"path"
	"strconv"
	"strings"

	"nodefit.io/nodefit/probes/host"
)

// ValidWidth is false for the 0, 63 and 255 of virtual and unreachable devices.
func ValidWidth(lanes uint64) bool { return lanes >= 1 && lanes <= 32 }

// PortsAbove returns the sysfs folders of the bridges between a device and the root of the bus, the nearest first.
func PortsAbove(h *host.Host, address string) (dirs []string) {
	target, _ := h.Readlink(Device{Address: address}.Path(""))
	if !path.IsAbs(target) {
		target = path.Join(devicesDir, target)
	}
	for dir := path.Dir(target); IsAddress(path.Base(dir)); dir = path.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

// A Path is the worst of the links between a device and the root of the bus. A zero is not known.
type Path struct {
	Lanes uint64
	// Generation is the highest that the links allow. The present one says nothing, since idle devices lower it.
	Generation int
}

// ReadPath goes by the whole way, since some cards hold a switch of their own. It does not wake a device that is asleep.
func ReadPath(h *host.Host, address string) (worst Path) {
	device := Device{Address: address}
	if power, _ := h.Text(device.Path("power/runtime_status")); power == "suspended" {
		return worst
	}
	for _, dir := range append(PortsAbove(h, address), device.Path("")) {
		top, now, width := readGeneration(h, dir+"/max_link_speed"), readGeneration(h, dir+"/current_link_speed"), "/current_link_width"
		if now > 0 && now < top {
			width = "/max_link_width" // a link that is slowed to save power may be narrowed too
		}
		if lanes, _ := h.Uint(dir + width); ValidWidth(lanes) && (worst.Lanes == 0 || lanes < worst.Lanes) {
			worst.Lanes = lanes
		}
		if top > 0 && (worst.Generation == 0 || top < worst.Generation) {
			worst.Generation = top
		}
	}
	return worst
}

// readGeneration reads a speed such as "16.0 GT/s PCIe". It returns 0 for "Unknown", or if there is no such file.
func readGeneration(h *host.Host, file string) int {
	speed, _ := h.Text(file)
	number, _, _ := strings.Cut(speed, " ")
	transfers, _ := strconv.ParseFloat(number, 64)
	return map[float64]int{2.5: 1, 5: 2, 8: 3, 16: 4, 32: 5, 64: 6, 128: 7}[transfers]
}

// IsNarrow reports whether a device's own link has fewer lanes than both of its ends allow.
func IsNarrow(h *host.Host, address string) bool {
	ports, device := PortsAbove(h, address), Device{Address: address}
	if len(ports) == 0 {
		return false
	}
	lanes, _ := h.Uint(device.Path("current_link_width"))
	own, _ := h.Uint(device.Path("max_link_width"))
	above, _ := h.Uint(ports[0] + "/max_link_width")
	return ValidWidth(lanes) && ValidWidth(own) && ValidWidth(above) && lanes < min(own, above)
}
