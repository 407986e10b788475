// Package netdev reads the host's network interfaces from sysfs.
package netdev

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"strconv"

	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes/host"
)

const classDir = "/sys/class/net"

// A Link is one network interface.
type Link struct {
	Host *host.Host
	Name string
}

// Path returns the host's path of one of the interface's sysfs files.
func (l Link) Path(file string) string { return path.Join(classDir, l.Name, file) }

// Near returns the same interface, with its folder held as [host.Host.Near] holds it.
func (l Link) Near() (near Link, release func()) {
	l.Host, release = l.Host.Near(l.Path(""))
	return l, release
}

// Text reads one of the interface's files.
func (l Link) Text(file string) (string, error) { return l.Host.Text(l.Path(file)) }

// Number reads a file that holds one decimal number, which may be negative.
func (l Link) Number(file string) (int64, error) {
	text, err := l.Text(file)
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s: %.40q is not a number", l.Path(file), text)
	}
	return n, nil
}

// NotApplicable reports whether a read failed only because the file means
// nothing for that interface: its driver or kernel has no such file, or the
// interface has been set down.
func NotApplicable(err error) bool {
	return errors.Is(err, unix.EINVAL) || errors.Is(err, fs.ErrNotExist)
}

// Enabled reports whether the interface has been set up, with or without a link.
func (l Link) Enabled() (bool, error) {
	flags, err := l.Host.Uint(l.Path("flags"))
	return flags&unix.IFF_UP != 0, err
}

// Speed returns the speed in Mbit/s. It is 0 if the kernel does not know it, as
// for an interface that has no link or is virtual.
func (l Link) Speed() (mbps int, err error) {
	n, err := l.Number("speed")
	if NotApplicable(err) {
		return 0, nil
	}
	// Drivers write "unknown" as -1, or as the same bits read as an unsigned number of 16 or 32 bits.
	if n < 0 || n == math.MaxUint16 || n > math.MaxInt32 {
		return 0, nil
	}
	return int(n), err
}
