package host

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

const maxLinks = 40 // the kernel's own limit

// openat2 is a variable so that tests can simulate a kernel without it.
var openat2 = unix.Openat2

// Local returns the path at which this process finds a file of the host's, for
// dialling a socket or loading a library.
func (h *Host) Local(name string) (string, error) {
	resolved, err := h.Resolve(name)
	if err != nil {
		return "", err
	}
	return filepath.Join(h.root, resolved), nil
}

// Resolve returns the host's path of an existing file, with no symlink in it.
func (h *Host) Resolve(name string) (string, error) {
	return access(h, opResolve, name, func() (string, error) { return h.resolve(name, nil) })
}

// resolve follows the symlinks in name without leaving the host's root. If step is
// not nil, it is called with each folder, symlink and file on the way.
func (h *Host) resolve(name string, step func(name, target string)) (string, error) {
	resolved, rest := "/", name
	for links := 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(resolved, part) // ".." stops at the root
		if part == "" || part == "." || part == ".." {
			resolved = next
			continue
		}
		target, err := os.Readlink(filepath.Join(h.root, next))
		if err != nil && !errors.Is(err, unix.EINVAL) { // EINVAL: there, and not a symlink
			return "", pathError("open", name, err)
		}
		if step != nil {
			step(next, target)
		}
		if target == "" {
			resolved = next
			continue
		}
		if links++; links > maxLinks {
			return "", pathError("open", name, unix.ELOOP)
		}
		if path.IsAbs(target) {
			resolved = "/"
		}
		rest = target + "/" + rest
	}
	return resolved, nil
}

// open returns a descriptor that never blocks, so a FIFO in a file's place hangs nothing.
func (h *Host) open(name string, flags int) (int, error) {
	flags |= unix.O_CLOEXEC
	if flags&(unix.O_PATH|unix.O_DIRECTORY) == 0 { // neither opens a FIFO or a device
		flags |= unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY
	}
	if fd, err := h.openInRoot(name, flags); err == nil || errors.Is(err, unix.ENOENT) {
		return fd, pathError("open", name, err)
	}
	// Kernels before 5.6, and some seccomp profiles, have no openat2.
	resolved, err := h.resolve(name, nil)
	if err != nil {
		return -1, err
	}
	if resolved != "/" {
		flags |= unix.O_NOFOLLOW // in case it has just become a symlink
	}
	fd, err := unix.Open(filepath.Join(h.root, resolved), flags, 0)
	return fd, pathError("open", name, err)
}

// openInRoot has the kernel do what Resolve does, at a fraction of the cost.
func (h *Host) openInRoot(name string, flags int) (int, error) {
	if fd, err := h.held.open(name, flags); err == nil || errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	if h.root == "/" {
		return unix.Open("/"+name, flags, 0)
	}
	how := &unix.OpenHow{Flags: uint64(flags), Resolve: unix.RESOLVE_IN_ROOT}
	if h.rootDir != nil {
		defer runtime.KeepAlive(h.rootDir)
		return openat2(int(h.rootDir.Fd()), name, how)
	}
	root, err := unix.Open(h.root, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(root)
	return openat2(root, name, how)
}

// pathError names the host's path, never the place where it is mounted, so
// that a message reads the same in a pod, on the node and in a replay.
func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
