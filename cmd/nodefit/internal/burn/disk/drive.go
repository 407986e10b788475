package disk

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/size"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// A drive is a whole disk, as opposed to a partition or an array.
type drive struct {
	name string
	part nodeapi.Part
	size size.Bytes
}

// A volume is what a filesystem is on. It has no drives if the host does not tell, as for an overlay.
type volume struct {
	drives []drive
	// layers are the kinds of device above the drives, such as "raid1".
	layers []string
}

// findVolume follows a device number down to the drives. The inventory adds their bays.
func findVolume(h *host.Host, device uint64, inventory nodeapi.PartList) (v volume) {
	const maxDevices = 256
	queue := []string{fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(device), unix.Minor(device))}
	for visited := 0; len(queue) > 0 && visited < maxDevices; visited++ {
		dir, err := h.Resolve(queue[0])
		queue = queue[1:]
		if err != nil {
			continue
		}
		if h.Exists(dir + "/partition") {
			dir = path.Dir(dir)
		}
		members, _ := h.List(dir + "/slaves")
		for _, member := range members {
			queue = append(queue, dir+"/slaves/"+member)
		}
		switch {
		case len(members) > 0:
			v.layers = append(v.layers, layerOf(h, dir))
		case !slices.ContainsFunc(v.drives, func(d drive) bool { return d.name == path.Base(dir) }):
			v.drives = append(v.drives, readDrive(h, dir, inventory))
		}
	}
	return v
}

func firstText(h *host.Host, dir string, names ...string) string {
	for _, name := range names {
		if text, _ := h.Text(dir + "/" + name); text != "" {
			return nodeapi.Cut(nodeapi.Clean(text), 64)
		}
	}
	return ""
}

// layerOf gives an array's level, or a mapped device's kind, with which its UUID starts.
func layerOf(h *host.Host, dir string) string {
	if kind, _, found := strings.Cut(firstText(h, dir, "dm/uuid"), "-"); found {
		return kind
	}
	return cmp.Or(firstText(h, dir, "md/level"), "mapped")
}

func readDrive(h *host.Host, dir string, inventory nodeapi.PartList) drive {
	const sectorSize = 512
	sectors, _ := h.Uint(dir + "/size")
	d := drive{name: path.Base(dir), size: size.Bytes(sectors) * sectorSize, part: nodeapi.Part{
		Kind:     probes.PartDrive,
		Model:    firstText(h, dir, "device/model"),
		Serial:   firstText(h, dir, "device/serial", "serial"),
		Firmware: firstText(h, dir, "device/firmware_rev", "device/rev"),
	}}
	for _, listed := range inventory {
		if listed.Kind == probes.PartDrive && (listed.Name == d.name || listed.Is(d.part)) {
			d.part = listed.Or(d.part)
		}
	}
	return d
}

func (v volume) isInMemory() bool {
	return slices.ContainsFunc(v.drives, func(d drive) bool { return strings.HasPrefix(d.name, "zram") || strings.HasPrefix(d.name, "ram") })
}

// part names a drive only if there is just one: the test cannot tell which of several erred.
func (v volume) part() nodeapi.Part {
	if len(v.drives) == 1 {
		return v.drives[0].part
	}
	return nodeapi.Part{Kind: probes.PartDrive}
}

func (v volume) names() (names []string) {
	for _, d := range v.drives {
		names = append(names, d.name)
	}
	return names
}

// model is the same for volumes that are built alike.
func (v volume) model() string {
	var models []string
	for _, d := range v.drives {
		models = append(models, fmt.Sprintf("%s of %s", cmp.Or(d.part.Model, "unnamed drive"), d.size))
	}
	slices.Sort(models)
	model := strings.Join(slices.Compact(models), " and ")
	if len(v.layers) > 0 {
		model += fmt.Sprintf(", %d in %s", len(v.drives), strings.Join(slices.Compact(slices.Clone(v.layers)), " on "))
	}
	return model
}
