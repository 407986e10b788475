package bond

import (
	"fmt"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/netdev"
)

// unknown stands for a number that the kernel does not give.
const unknown = -1

const lacp = netdev.LACP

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

func readBonds(h *host.Host) ([]bond, error) {
	links, err := netdev.Bonds(h)
	if err != nil {
		return nil, err
	}
	var bonds []bond
	for _, l := range links {
		bonds = append(bonds, readBond(l))
	}
	return bonds, nil
}

func readBond(l netdev.Link) bond {
	b := bond{name: l.Name}
	members, err := l.BondMembers()
	if err != nil {
		b.err = err
		return b
	}
	enabled, err := l.Enabled()
	b.disabled = err == nil && !enabled
	if len(members) == 0 {
		b.upWithoutMembers = enabled
		return b
	}
	if b.mode, b.err = l.BondMode(); b.err != nil {
		return b
	}
	b.unmonitored = number(l, "bonding/miimon") == 0 && number(l, "bonding/arp_interval") <= 0
	if status, _ := l.Text("bonding/mii_status"); status == "down" {
		b.down, b.minLinks = true, number(l, "bonding/min_links")
	}
	switch b.mode {
	case netdev.ActiveBackup:
		b.active, _ = l.Text("bonding/active_slave")
	case lacp:
		b.aggregator = number(l, "bonding/ad_aggregator")
	}
	for _, name := range members {
		b.members = append(b.members, readMember(netdev.Link{Host: l.Host, Name: name}, b.mode))
	}
	return b
}

func readMember(l netdev.Link, mode string) member {
	m := member{
		name:      l.Name,
		failures:  number(l, "bonding_slave/link_failure_count"),
		crcErrors: number(l, "statistics/rx_crc_errors"),
	}
	status, err := l.Text("bonding_slave/mii_status")
	carrier := number(l, "carrier")
	if err != nil && carrier == unknown {
		m.err = err
		return m
	}
	m.markedDown, m.noCarrier = err == nil && status != "up", carrier == 0
	if carrier == unknown { // as it is for an interface that has been set down
		state, _ := l.Text("operstate")
		m.noCarrier = state == "down"
	}
	if !m.hasLink() {
		m.neverUp = m.failures <= 0 && number(l, "carrier_up_count") == 0
		return m
	}
	mbps, _ := l.Speed() // an unknown speed is not judged
	m.mbps = int64(mbps)
	if mode == lacp {
		m.port = port{
			aggregator: number(l, "bonding_slave/ad_aggregator_id"),
			actor:      portState(number(l, "bonding_slave/ad_actor_oper_port_state")),
			partner:    portState(number(l, "bonding_slave/ad_partner_oper_port_state")),
		}
		if m.port == (port{unknown, unknown, unknown}) {
			m.err = fmt.Errorf("%s shows no LACP state", l.Path("bonding_slave"))
		}
	}
	return m
}

// number returns unknown for a file that is missing or holds "N/A", "-1" or nothing.
func number(l netdev.Link, file string) int64 {
	n, err := l.Number(file)
	if err != nil || n < 0 {
		return unknown
	}
	return n
}
