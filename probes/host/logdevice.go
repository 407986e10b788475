package host

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// logDevice reads /dev/kmsg, which returns one record for each read.
type logDevice struct {
	file *os.File
	conn syscall.RawConn
	read func(fd int, p []byte) (int, error)
	poll func(fds []unix.PollFd, timeout int) (int, error)
	buf  [maxRecord]byte
}

func isLogDevice(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && info.Mode()&fs.ModeCharDevice != 0 && stat.Rdev == unix.Mkdev(1, 11)
}

func openLogDevice(h *Host) (*logDevice, error) {
	file, err := h.Open(logPath)
	if err != nil {
		return nil, err
	}
	return newLogDevice(file)
}

func newLogDevice(file *os.File) (*logDevice, error) {
	conn, err := file.SyscallConn()
	if err != nil {
		file.Close()
		return nil, err
	}
	return &logDevice{file: file, conn: conn, read: unix.Read, poll: unix.Poll}, nil
}

func (d *logDevice) next() ([]byte, error) {
	for {
		var n int
		var err error
		if closed := d.conn.Control(func(fd uintptr) { n, err = d.read(int(fd), d.buf[:]) }); closed != nil {
			return nil, closed
		}
		switch {
		case errors.Is(err, unix.EPIPE), errors.Is(err, unix.EINTR):
			// After an overrun the next read gives the oldest record left.
		case errors.Is(err, unix.EAGAIN):
			return nil, nil
		case err != nil:
			return nil, err
		case n == 0:
			return nil, io.ErrUnexpectedEOF
		default:
			return d.buf[:n], nil
		}
	}
}

func (d *logDevice) wait(ctx context.Context) {
	_ = d.file.SetReadDeadline(time.Time{}) // an earlier wait may have been cancelled
	defer context.AfterFunc(ctx, func() { _ = d.file.SetReadDeadline(time.Now()) })()
	_ = d.conn.Read(d.readable) // the next read gets any error again, and reports it
}

// readable reports whether a read would give a record or an error.
func (d *logDevice) readable(fd uintptr) bool {
	for {
		n, err := d.poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return n > 0 || err != nil
		}
	}
}

func (d *logDevice) close() { d.file.Close() }
