// Package dial talks to the host's servers, over TCP or a unix socket under the
// host's root. It uses no proxy, bounds every wait and read, and leaves nothing
// open. The same fault always gives the same error text, so an error can go into
// a finding without causing a write to the Node at every check.
//
// Everything here is live: a probe wraps its calls in host.Ask.
package dial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes/host"
)

// defaultTimeout bounds a call whose context has no deadline.
const defaultTimeout = 10 * time.Second

var (
	// ErrTimeout says that the server did not answer before the deadline.
	ErrTimeout = fmt.Errorf("no answer: %w", syscall.ETIMEDOUT)

	errClosed = errors.New("the connection was closed without an answer")
)

// SocketPath returns the path in an address that names a unix socket: an
// absolute path, with or without "unix://" or "unix:" before it.
func SocketPath(address string) (socket string, ok bool) {
	socket = strings.TrimPrefix(strings.TrimPrefix(address, "unix://"), "unix:")
	return socket, path.IsAbs(socket)
}

// Validate checks that an address is a unix socket or a host and port. The
// error does not quote it: it may be a URL with a password, put here by mistake.
func Validate(address string) error {
	if _, ok := SocketPath(address); ok {
		return nil
	}
	name, port, err := net.SplitHostPort(address)
	if n, _ := strconv.ParseUint(port, 10, 32); err != nil || name == "" || strings.ContainsAny(name, "@/") || n < 1 || n > 65535 {
		return errors.New("must be host:port, or the absolute path of a unix socket")
	}
	return nil
}

// ValidateURL checks that Get can request a URL. The error does not quote it.
func ValidateURL(raw string) error {
	if u, err := url.Parse(raw); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("must be a URL that starts with http:// or https://")
	}
	return nil
}

// Hindered reports whether err comes from the agent's own lack of privileges or
// resources. Such an error says nothing about the server's health.
func Hindered(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return errors.Is(err, fs.ErrPermission) ||
		slices.Contains([]syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOBUFS}, errno)
}

// Hidden reports whether the agent cannot see the server: it is Hindered, or the
// socket's whole folder is missing. That is more likely a missing mount than a
// server that has stopped.
func Hidden(h *host.Host, address string, err error) bool {
	file, isFile := SocketPath(address)
	return Hindered(err) || isFile && errors.Is(err, fs.ErrNotExist) && !h.Exists(path.Dir(file))
}

// Conn connects to an address. The caller closes the connection.
func Conn(ctx context.Context, h *host.Host, address string) (net.Conn, error) {
	ctx, cancel := withDefaultTimeout(ctx)
	defer cancel()
	conn, err := connect(ctx, h, address)
	return conn, stableError(ctx, address, err)
}

func connect(ctx context.Context, h *host.Host, address string) (net.Conn, error) {
	dialer := net.Dialer{KeepAlive: -1}
	socket, ok := SocketPath(address)
	if !ok {
		return dialer.DialContext(ctx, "tcp", address)
	}
	local, err := h.Local(socket)
	if err != nil {
		return nil, err
	}
	// The host's root can push a path past what a socket address holds.
	if len(local) >= len(unix.RawSockaddrUnix{}.Path) {
		fd, err := unix.Open(local, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		defer unix.Close(fd)
		local = "/proc/self/fd/" + strconv.Itoa(fd)
	}
	return dialer.DialContext(ctx, "unix", local)
}

func withDefaultTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); ok {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, defaultTimeout)
}

// stableError rewrites an error without what differs from one attempt or mount to the
// next: the client's port, the resolver's address, the host's root.
func stableError(ctx context.Context, address string, err error) error {
	if err == nil {
		return nil
	}
	errno, isErrno := errors.AsType[syscall.Errno](err)
	lookup, isLookup := errors.AsType[*net.DNSError](err)
	op, isOp := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		err = context.Canceled
	case ctx.Err() != nil, errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		err = ErrTimeout
	case isLookup:
		err = fmt.Errorf("cannot resolve %s", lookup.Name)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errno == syscall.ECONNRESET, errno == syscall.EPIPE:
		err = errClosed
	case isErrno:
		err = errno
	case isOp:
		err = op.Err
	}
	return fmt.Errorf("%s: %w", address, err)
}
