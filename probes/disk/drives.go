package disk

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/blockdev"
	"nodefit.io/nodefit/probes/internal/lazy"
	"nodefit.io/nodefit/probes/internal/pci"
	"nodefit.io/nodefit/probes/internal/source"
)

// A drive is a SCSI disk, which is also how the kernel shows a SATA one or a RAID controller's volume.
type drive struct {
	name string
	// sysfs is where its link leads. It changes when another drive takes the name.
	sysfs string
	// id is its worldwide name, if it has one.
	id   string
	part probes.Part
	// own says that it is hardware in the node, and not a SAN's, a cloud's or a hypervisor's.
	own bool
	ata bool
	// address ("0:0:0:0"), port ("ata1"), ataName ("ata1.00") and scsiHost ("host0") are what the log may call it and its controller.
	address, port, ataName, scsiHost string
	// controller holds the controller's other names in the log.
	controller []string
	driver     string
	// state is read afresh at each check.
	state string
}

// isDown reports whether the kernel fails all I/O to the drive.
func (d drive) isDown() bool {
	return slices.Contains([]string{"offline", "transport-offline", "deleted", "cancel"}, d.state)
}

// answersTo reports whether a name in the log means the drive or its controller.
func (d drive) answersTo(name string) bool {
	return name == d.name || name == d.address || name == d.port || name == d.ataName || slices.Contains(d.controller, name)
}

// ownParts lists the drives that are hardware in the node.
func ownParts(drives []drive) (parts []probes.Installed) {
	for _, d := range drives {
		if d.own {
			parts = append(parts, probes.Installed{Part: d.part, ID: cmp.Or(d.id, d.part.Serial, d.name), Names: []string{d.name}})
		}
	}
	return parts
}

// A driveReader keeps what does not change about each drive.
type driveReader struct {
	known map[string]drive
}

func (r *driveReader) read(h *host.Host, names []string) (drives []drive, err error) {
	known := make(map[string]drive, len(names))
	for _, name := range names {
		sysfs, _ := h.Readlink(path.Join(blockDir, name))
		d, ok := r.known[name]
		if !ok || d.sysfs != sysfs {
			d = identify(h, name, sysfs)
		}
		var stateErr error
		d.state, stateErr = h.Text(path.Join(blockDir, name, "device/state"))
		err = cmp.Or(err, source.Broken(stateErr))
		known[name], drives = d, append(drives, d)
	}
	r.known = known
	nameByDriver(drives)
	return drives, err
}

// nameByDriver lets a controller go by its driver's name if it is that driver's only one. Some records give no more.
func nameByDriver(drives []drive) {
	scsiHostOf, several := map[string]string{}, map[string]bool{}
	for _, d := range drives {
		if scsiHost, seen := scsiHostOf[d.driver]; seen && scsiHost != d.scsiHost {
			several[d.driver] = true
		}
		scsiHostOf[d.driver] = d.scsiHost
	}
	for i, d := range drives {
		if !several[d.driver] {
			drives[i].controller = append(slices.Clip(d.controller), d.driver)
		}
	}
}

var pathPart = lazy.Regexp(`^(?:(ata\d+)|(host\d+)|(\d+:\d+:\d+:\d+))$`)

func identify(h *host.Host, name, sysfs string) drive {
	text := func(file string) string {
		value, _ := h.Text(path.Join(blockDir, name, "device", file))
		return value
	}
	d := drive{
		name: name, sysfs: sysfs, id: strings.Join(strings.Fields(text("wwid")), " "), ata: text("vendor") == "ATA",
		part: probes.Part{Kind: probes.PartDrive, Model: text("model"), Firmware: text("rev")},
	}
	// The page of the serial number has a header of four bytes.
	if page, _ := h.ReadFile(path.Join(blockDir, name, "device/vpd_pg80")); len(page) > 4 {
		d.part.Serial = strings.Trim(string(page[4:]), " \x00")
	}
	// An enclosure links each drive to its bay, under the bay's label.
	entries, _ := h.List(path.Join(blockDir, name, "device"))
	for _, entry := range entries {
		if bay, ok := strings.CutPrefix(entry, "enclosure_device:"); ok {
			d.part.Location = bay
		}
	}
	// VMware and Hyper-V attach pods' volumes to what looks like a real controller.
	d.own = blockdev.IsLocal(h, name) && !strings.EqualFold(d.part.Model, "Virtual disk")
	var address string
	for step := range strings.SplitSeq(sysfs, "/") {
		if m := pathPart().FindStringSubmatch(step); m != nil {
			d.port, d.scsiHost, d.address = cmp.Or(m[1], d.port), cmp.Or(m[2], d.scsiHost), cmp.Or(m[3], d.address)
		} else if pci.IsAddress(step) {
			address = step
		}
	}
	if before, _, found := strings.Cut(sysfs, "/"+d.scsiHost+"/"); found {
		dir := path.Join(blockDir, before, d.scsiHost, "scsi_host", d.scsiHost)
		d.driver, _ = h.Text(path.Join(dir, "proc_name"))
		number, _ := h.Text(path.Join(dir, "unique_id"))
		d.controller = []string{address, d.driver + number}
	}
	// The second drive on a cable has target 1, and those behind a port multiplier each have a channel.
	var scsiHost, channel, target int
	if _, err := fmt.Sscanf(d.address, "%d:%d:%d", &scsiHost, &channel, &target); err == nil && d.port != "" {
		d.ataName = fmt.Sprintf("%s.%02d", d.port, channel+target)
	}
	return d
}
