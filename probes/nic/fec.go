package nic

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/mdlayher/genetlink"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/netdev"
)

// Attributes of ethtool's FEC message, from linux/ethtool_netlink.h.
const (
	fecHeader        = 1
	fecStats         = 5
	fecUncorrectable = 3
)

const (
	ethtoolLimit = 2 * time.Second
	// askAgain is how long to leave a port alone after it gave no count.
	askAgain = time.Hour
)

// A fecReader gets the counts that "ethtool -I --show-fec" shows. They need Linux 5.13, and a driver that keeps them.
type fecReader struct {
	without map[string]bool
	since   time.Duration
}

// uncorrectable returns nil if there is no such count. Damaged frames still show as CRC errors then.
func (r *fecReader) uncorrectable(link netdev.Link) *uint64 {
	if now := link.Host.Uptime(); r.without == nil || now-r.since >= askAgain {
		r.without, r.since = map[string]bool{}, now
	}
	if r.without[link.Name] {
		return nil
	}
	n, err := host.Ask(link.Host, "netdev/"+link.Name+"/fec-uncorrectable", func() (uint64, error) { return askFEC(link.Name) })
	if err != nil {
		r.without[link.Name] = true
		return nil
	}
	return &n
}

func askFEC(name string) (uint64, error) {
	conn, err := genetlink.Dial(nil)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(ethtoolLimit)); err != nil {
		return 0, err
	}
	family, err := conn.GetFamily(unix.ETHTOOL_GENL_NAME)
	if err != nil {
		return 0, err
	}
	attributes := netlink.NewAttributeEncoder()
	attributes.Nested(fecHeader, func(header *netlink.AttributeEncoder) error {
		header.String(unix.ETHTOOL_A_HEADER_DEV_NAME, name)
		header.Uint32(unix.ETHTOOL_A_HEADER_FLAGS, unix.ETHTOOL_FLAG_STATS|unix.ETHTOOL_FLAG_COMPACT_BITSETS)
		return nil
	})
	request := genetlink.Message{Header: genetlink.Header{Command: unix.ETHTOOL_MSG_FEC_GET, Version: unix.ETHTOOL_GENL_VERSION}}
	if request.Data, err = attributes.Encode(); err != nil {
		return 0, err
	}
	replies, err := conn.Execute(request, family.ID, netlink.Request)
	if err != nil || len(replies) == 0 {
		return 0, errors.Join(err, errors.ErrUnsupported)
	}
	return parseFEC(replies[0].Data)
}

// parseFEC finds the count in a reply. It is a list: the total, then perhaps one for each lane.
func parseFEC(reply []byte) (uint64, error) {
	attributes, err := netlink.NewAttributeDecoder(reply)
	if err != nil {
		return 0, err
	}
	var counts []byte
	for attributes.Next() {
		if attributes.Type() != fecStats {
			continue
		}
		attributes.Nested(func(stats *netlink.AttributeDecoder) error {
			for stats.Next() {
				if stats.Type() == fecUncorrectable {
					counts = stats.Bytes()
				}
			}
			return nil
		})
	}
	if len(counts) < 8 {
		return 0, errors.Join(attributes.Err(), errors.ErrUnsupported)
	}
	return binary.NativeEndian.Uint64(counts), nil
}
