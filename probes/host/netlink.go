package host

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"syscall"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// WatchDevices calls wake for each uevent of the given subsystems, such as
// "pci", until ctx ends. Virtual devices, which come and go with pods, are ignored.
func (h *Host) WatchDevices(ctx context.Context, wake func(), subsystems ...string) {
	const kernelEvents = 1
	h.watchNetlink(ctx, unix.NETLINK_KOBJECT_UEVENT, kernelEvents, wake, func(message []byte) bool {
		return ueventMatches(message, subsystems)
	})
}

// WatchLinks calls wake for each change to a network interface of the given
// kind, such as "bond", or to a member of one, until ctx ends.
func (h *Host) WatchLinks(ctx context.Context, wake func(), kind string) {
	h.watchNetlink(ctx, unix.NETLINK_ROUTE, unix.RTMGRP_LINK, wake, func(message []byte) bool {
		return linkEventMatches(message, kind)
	})
}

// watchNetlink returns without an error if it cannot listen. Events only make
// checks happen sooner, and the checks still run at their interval.
func (h *Host) watchNetlink(ctx context.Context, protocol int, groups uint32, wake func(), matches func([]byte) bool) {
	if h.Replayed() {
		return
	}
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, protocol)
	if err != nil {
		return
	}
	socket := os.NewFile(uintptr(fd), "netlink")
	defer socket.Close()
	if unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: groups}) != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	buf := make([]byte, 16<<10)
	for {
		switch n, err := socket.Read(buf); {
		case errors.Is(err, unix.ENOBUFS): // events were lost, and one may have mattered
			wake()
		case err != nil:
			return
		case matches(buf[:n]):
			wake()
		}
	}
}

// ueventMatches reads "action@path\0KEY=value\0...".
func ueventMatches(message []byte, subsystems []string) bool {
	if bytes.Contains(message, []byte("@/devices/virtual/")) {
		return false
	}
	_, rest, _ := bytes.Cut(message, []byte("\x00SUBSYSTEM="))
	subsystem, _, _ := bytes.Cut(rest, []byte{0})
	return slices.Contains(subsystems, string(subsystem))
}

func linkEventMatches(datagram []byte, kind string) bool {
	messages, _ := syscall.ParseNetlinkMessage(datagram)
	return slices.ContainsFunc(messages, func(m syscall.NetlinkMessage) (found bool) {
		attrs, err := netlink.NewAttributeDecoder(m.Data[min(len(m.Data), unix.SizeofIfInfomsg):])
		for err == nil && attrs.Next() {
			if attrs.Type() != unix.IFLA_LINKINFO {
				continue
			}
			attrs.Nested(func(info *netlink.AttributeDecoder) error {
				for info.Next() {
					if t := info.Type(); t == unix.IFLA_INFO_KIND || t == unix.IFLA_INFO_SLAVE_KIND {
						found = found || info.String() == kind
					}
				}
				return nil
			})
		}
		return found
	})
}
