package bond

import (
	"cmp"
	"fmt"
	"strconv"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/netdev"
	"nodefit.io/nodefit/probes/internal/source"
)

// unknown stands for a number that the kernel does not give.
const unknown = -1

const lacp = netdev.LACP

// A bond is what sysfs says of one bond. Its files were checked against the source of Linux 5.10,
// 5.14, 5.15, 6.6, 6.8 and 6.18.
type bond struct {
	name string
	// err says why nothing else is known.
	err  error
	mode string
	// disabled means administratively down.
	disabled bool
	// upWithoutMembers means up, with no members.
	upWithoutMembers bool
	// down means that the bonding driver says that the bond has no link.
	down bool
	// unmonitored means that the driver never notices a lost link.
	unmonitored bool
	minLinks    int64
	active      string // the member that sends, in active-backup
	aggregator  int64  // the active one, in 802.3ad
	members     []member
}

func (b bond) inUse() bool { return len(b.members) > 0 && !b.disabled }

type member struct {
	name string
	// err says why the member cannot be judged.
	err error
	// markedDown is the bond's view of the link, and noCarrier the NIC's.
	markedDown, noCarrier bool
	// neverUp means that there has been no link since boot.
	neverUp             bool
	mbps                int64 // 0 if unknown
	failures, crcErrors int64
	port                port
}

func (m member) hasLink() bool { return m.err == nil && !m.markedDown && !m.noCarrier }

func (r *reader) readBonds(h *host.Host) ([]bond, error) {
	links, err := netdev.Bonds(h)
	if err != nil {
		return nil, err
	}
	var bonds []bond
	for _, l := range links {
		bonds = append(bonds, r.readBond(l))
	}
	return bonds, nil
}

func (r *reader) readBond(l netdev.Link) bond {
	l, release := l.Near()
	defer release()
	b := bond{name: l.Name}
	members, err := l.BondMembers()
	if err != nil {
		b.err = err
		return b
	}
	enabled, err := l.Enabled()
	r.note(err)
	b.disabled = err == nil && !enabled
	if len(members) == 0 {
		b.upWithoutMembers = enabled
		return b
	}
	if b.mode, b.err = l.BondMode(); b.err != nil {
		return b
	}
	b.unmonitored = r.number(l, "bonding/miimon") == 0 && r.number(l, "bonding/arp_interval") <= 0
	if r.text(l, "bonding/mii_status") == "down" {
		b.down, b.minLinks = true, r.number(l, "bonding/min_links")
	}
	switch b.mode {
	case netdev.ActiveBackup:
		b.active = r.text(l, "bonding/active_slave")
	case lacp:
		b.aggregator = r.number(l, "bonding/ad_aggregator")
	}
	for _, name := range members {
		b.members = append(b.members, r.readMember(netdev.Link{Host: l.Host, Name: name}, b.mode))
	}
	return b
}

func (r *reader) readMember(l netdev.Link, mode string) member {
	l, release := l.Near()
	defer release()
	m := member{
		name:      l.Name,
		failures:  r.number(l, "bonding_slave/link_failure_count"),
		crcErrors: r.number(l, "statistics/rx_crc_errors"),
	}
	status, err := l.Text("bonding_slave/mii_status")
	carrier := r.number(l, "carrier")
	if err != nil && carrier == unknown {
		m.err = err
		return m
	}
	r.note(err)
	m.markedDown, m.noCarrier = err == nil && status != "up", carrier == 0
	if carrier == unknown { // as it is for an interface that has been set down
		m.noCarrier = r.text(l, "operstate") == "down"
	}
	if !m.hasLink() {
		m.neverUp = m.failures <= 0 && r.number(l, "carrier_up_count") == 0
		return m
	}
	mbps, err := l.Speed() // an unknown speed is not judged
	r.note(err)
	m.mbps = int64(mbps)
	if mode == lacp {
		m.port = port{
			aggregator: r.number(l, "bonding_slave/ad_aggregator_id"),
			actor:      portState(r.number(l, "bonding_slave/ad_actor_oper_port_state")),
			partner:    portState(r.number(l, "bonding_slave/ad_partner_oper_port_state")),
		}
		if m.port == (port{unknown, unknown, unknown}) {
			m.err = fmt.Errorf("%s shows no LACP state", l.Path("bonding_slave"))
		}
	}
	return m
}

// A reader reads bonds and their members. Many of their files exist only for some kernels, modes and drivers.
type reader struct {
	// broken is from the first file that is there and could not be read.
	broken error
}

func (r *reader) note(err error) { r.broken = cmp.Or(r.broken, source.Broken(err)) }

func (r *reader) text(l netdev.Link, file string) string {
	text, err := l.Text(file)
	r.note(err)
	return text
}

// number returns unknown for a file that is missing or holds "N/A", "-1" or nothing.
func (r *reader) number(l netdev.Link, file string) int64 {
	text := r.text(l, file)
	if text == "" || text == "N/A" {
		return unknown
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		r.note(fmt.Errorf("%s: %.40q is not a number", l.Path(file), text))
		return unknown
	}
	return max(n, unknown)
}
