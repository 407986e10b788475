package host

import (
	"cmp"
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

// Near returns a Host that gives the same answers as h, and is quicker with the paths in one
// folder. Finding a device's folder in sysfs can cost nearly as much as reading a file in it, and
// this Host finds it only once. Use it for several reads in a row:
//
//	h, release := h.Near(dir)
//	defer release()
//
// Until release is called, dir stays the folder that it was, even if another takes its name. So do
// not keep it from one check to the next. Only one goroutine at a time may use it.
func (h *Host) Near(dir string) (near *Host, release func()) {
	fd, err := h.openInRoot(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC)
	if err != nil {
		return h, func() {} // each read will find the error for itself
	}
	near = new(*h)
	near.held = heldFolder{prefix: strings.TrimSuffix(dir, "/") + "/", fd: fd}
	return near, near.held.release
}

// A heldFolder is a folder that is held open. The zero value holds none.
type heldFolder struct {
	prefix string
	fd     int
}

// open fails for a name that is not in the folder, and for one whose symlinks lead out of it.
func (f *heldFolder) open(name string, flags int) (int, error) {
	rest, inside := strings.CutPrefix(name, f.prefix)
	if f.prefix == "" || !inside {
		return -1, errors.ErrUnsupported
	}
	return openat2(f.fd, cmp.Or(rest, "."), &unix.OpenHow{Flags: uint64(flags), Resolve: unix.RESOLVE_BENEATH})
}

func (f *heldFolder) release() {
	if f.prefix != "" {
		unix.Close(f.fd)
		*f = heldFolder{}
	}
}
