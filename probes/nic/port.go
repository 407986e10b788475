package nic

import (
	"cmp"
	"strings"

	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes/internal/lazy"
	"nodefit.io/nodefit/probes/internal/netdev"
	"nodefit.io/nodefit/probes/internal/source"
)

// A port is one reading of an interface in use.
type port struct {
	name string
	// index changes when a driver is loaded again, which also resets the counts.
	index string
	// ethernet is false for InfiniBand and the like, of which only carrier is read.
	ethernet bool
	// bond is the one that it is a member of, if any.
	bond string
	// model is the PCI vendor and device, if known.
	model      string
	carrier    bool
	mbps       int
	halfDuplex bool
	// The counts are nil where the kernel or the driver keeps none.
	losses, crc, fec *uint64
}

// representor matches the port name of a stand-in for a virtual function, whose link follows a pod's.
var representor = lazy.Regexp(`^(?:c\d+)?pf\d+[vs]f\d+`)

// readPort reads an interface if it is in use.
func (p *probe) readPort(link netdev.Link, wasUsed bool) (r port, used bool, err error) {
	link, release := link.Near()
	defer release()
	role, err := link.Role()
	if err != nil || role == netdev.Unused && !wasUsed {
		return r, false, err
	}
	r.name = link.Name
	if r.carrier, err = link.HasCarrier(); err != nil {
		return r, false, err
	}
	if enabled, _ := link.Enabled(); role == netdev.Unused && (r.carrier || !enabled) {
		return r, false, nil // it was taken out of use
	}
	if name, _ := link.Text("phys_port_name"); name != "" && representor().MatchString(name) {
		return r, false, nil
	}
	if kind, err := link.Number("type"); err == nil && kind != unix.ARPHRD_ETHER {
		return r, true, nil
	}
	r.ethernet = true
	r.index, _ = link.Text("ifindex")
	if link.IsBondMember() {
		master, _ := link.Master()
		r.bond = master.Name
	}
	vendor, _ := link.Text("device/vendor")
	device, _ := link.Text("device/device")
	r.model = strings.TrimSpace(vendor + " " + device)
	if r.carrier {
		r.mbps, err = link.Speed()
		duplex, _ := link.Text("duplex")
		r.halfDuplex = duplex == "half"
		r.fec = p.fec.uncorrectable(link)
	}
	var lossesErr, crcErr error
	r.losses, lossesErr = readLosses(link)
	r.crc, crcErr = readCount(link, "statistics/rx_crc_errors")
	return r, true, cmp.Or(err, lossesErr, crcErr)
}

func readLosses(link netdev.Link) (*uint64, error) {
	if losses, err := readCount(link, "carrier_down_count"); losses != nil || err != nil {
		return losses, err
	}
	changes, err := readCount(link, "carrier_changes") // all that there is before Linux 4.16
	if changes == nil {
		return nil, err
	}
	return new(*changes / 2), nil
}

func readCount(link netdev.Link, file string) (*uint64, error) {
	n, err := link.Host.Uint(link.Path(file))
	if err != nil {
		return nil, source.Broken(err)
	}
	return &n, nil
}
