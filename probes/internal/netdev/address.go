package netdev

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes/host"
)

// netlinkLimit bounds the wait for the kernel's answer.
const netlinkLimit = 2 * time.Second

// hasAddress reports whether the interface has an address other than a link-local one.
func (l Link) hasAddress() (bool, error) {
	return host.Ask(l.Host, "netdev/"+l.Name+"/addressed", func() (bool, error) {
		index, err := l.Host.Uint(l.Path("ifindex"))
		if err != nil {
			return false, err
		}
		addresses, err := dumpAddresses(uint32(index))
		if err != nil {
			return false, fmt.Errorf("cannot list the addresses of %s: %w", l.Name, err)
		}
		return slices.ContainsFunc(addresses, func(m netlink.Message) bool {
			var a unix.IfAddrmsg
			_, err := binary.Decode(m.Data, binary.NativeEndian, &a)
			return err == nil && a.Index == uint32(index) && a.Scope == unix.RT_SCOPE_UNIVERSE
		}), nil
	})
}

func dumpAddresses(index uint32) ([]netlink.Message, error) {
	conn, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	// With this the kernel sends only one interface's addresses. Before Linux 4.20 it sends them all.
	_ = conn.SetOption(netlink.GetStrictCheck, true)
	if err := conn.SetDeadline(time.Now().Add(netlinkLimit)); err != nil {
		return nil, err
	}
	request, err := binary.Append(nil, binary.NativeEndian, unix.IfAddrmsg{Index: index})
	if err != nil {
		return nil, err
	}
	return conn.Execute(netlink.Message{
		Header: netlink.Header{Type: unix.RTM_GETADDR, Flags: netlink.Request | netlink.Dump},
		Data:   request,
	})
}
