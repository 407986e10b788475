package host

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	maxFile    = 4 << 20
	maxScan    = 256 << 20
	maxLine    = 1 << 20
	maxEntries = 1 << 16
)

// A buffer is room for one read. Checks read thousands of files that hold a few bytes each, so
// they share buffers, and copy out only what they have read.
type buffer [8 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func takeBuffer() *buffer {
	b, _ := buffers.Get().(*buffer)
	return b
}

// ReadFile returns the content of a file of up to 4 MiB.
func (h *Host) ReadFile(name string) ([]byte, error) {
	return h.ReadRedacted(name, func(data []byte) []byte { return data })
}

// ReadRedacted reads a file that may hold secrets. Only what redact returns
// reaches the caller or a capture.
func (h *Host) ReadRedacted(name string, redact func([]byte) []byte) ([]byte, error) {
	data, err := access(h, opRead, name, func() ([]byte, error) { return h.read(name) })
	if err != nil {
		return nil, err
	}
	data = redact(data)
	h.capture.recordContent(name, data)
	return data, nil
}

func (h *Host) read(name string) ([]byte, error) {
	fd, err := h.open(name, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	buf := takeBuffer()
	defer buffers.Put(buf)
	data := buf[:0]
	for len(data) <= maxFile {
		n, err := descriptor(fd).Read(data[len(data):cap(data)])
		if errors.Is(err, io.EOF) {
			return bytes.Clone(data), nil
		}
		if err != nil {
			return nil, pathError("read", name, err)
		}
		if data = data[:len(data)+n]; len(data) == cap(data) {
			data = slices.Grow(data, len(data))
		}
	}
	return nil, pathError("read", name, unix.EFBIG)
}

// Text returns a file's content without the white space around it.
func (h *Host) Text(name string) (string, error) {
	data, err := h.ReadFile(name)
	return strings.TrimSpace(string(data)), err
}

// Uint reads a file that holds one number: decimal, or hexadecimal after "0x".
func (h *Host) Uint(name string) (uint64, error) {
	text, err := h.Text(name)
	if err != nil {
		return 0, err
	}
	base := 10
	if digits, ok := strings.CutPrefix(text, "0x"); ok {
		text, base = digits, 16
	}
	n, err := strconv.ParseUint(text, base, 64)
	if err != nil {
		return 0, fmt.Errorf("%s: %.40q is not a count", name, text)
	}
	return n, nil
}

// Scan calls visit with each line of a file that may be long, until it returns
// false. A capture holds the lines that were visited.
func (h *Host) Scan(name string, visit func(line string) bool) error {
	var visited []byte
	_, err := access(h, opRead, name, func() (struct{}, error) {
		return struct{}{}, h.scan(name, func(line string) bool {
			if h.capture != nil {
				visited = append(append(visited, line...), '\n')
			}
			return visit(line)
		})
	})
	if err == nil {
		h.capture.recordContent(name, visited)
	}
	return err
}

func (h *Host) scan(name string, visit func(line string) bool) error {
	fd, err := h.open(name, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	limited := &io.LimitedReader{R: descriptor(fd), N: maxScan}
	lines := bufio.NewScanner(limited)
	buf := takeBuffer()
	defer buffers.Put(buf)
	lines.Buffer(buf[:], maxLine)
	for lines.Scan() {
		if !visit(lines.Text()) {
			return nil
		}
	}
	if limited.N == 0 || errors.Is(lines.Err(), bufio.ErrTooLong) {
		return pathError("read", name, unix.EFBIG)
	}
	return pathError("read", name, lines.Err())
}

// Open opens a file or device for reading, without blocking. What is read from
// it is not captured: wrap that in Ask.
func (h *Host) Open(name string) (*os.File, error) {
	fd, err := h.open(name, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// List returns the names in a folder, sorted.
func (h *Host) List(dir string) ([]string, error) {
	names, err := access(h, opList, dir, func() ([]string, error) { return h.list(dir) })
	h.capture.recordListing(dir, names)
	return names, err
}

func (h *Host) list(dir string) ([]string, error) {
	fd, err := h.open(dir, unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), dir)
	defer f.Close()
	names, err := f.Readdirnames(maxEntries + 1)
	if len(names) > maxEntries {
		err = unix.EFBIG // a listing cut short would read as parts gone missing
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, pathError("list", dir, err)
	}
	slices.Sort(names)
	return names, nil
}

// Numbered lists the entries of a folder that are a prefix and a number, such
// as "mc0", in the order of their numbers.
func (h *Host) Numbered(dir, prefix string) ([]string, error) {
	names, err := h.List(dir)
	names = slices.DeleteFunc(names, func(name string) bool {
		number, ok := strings.CutPrefix(name, prefix)
		return !ok || number == "" || strings.Trim(number, "0123456789") != ""
	})
	slices.SortStableFunc(names, func(a, b string) int { return len(a) - len(b) })
	return names, err
}

// Stat describes the file that name leads to.
func (h *Host) Stat(name string) (fs.FileInfo, error) {
	info, err := access(h, opStat, name, func() (fs.FileInfo, error) { return h.stat(name) })
	if err != nil {
		return nil, err
	}
	info = h.replay.describe(name, info)
	h.capture.recordInfo(name, info)
	return info, nil
}

func (h *Host) stat(name string) (fs.FileInfo, error) {
	fd, err := h.open(name, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), name)
	defer f.Close()
	return f.Stat()
}

// Exists reports whether name leads to a file of any kind.
func (h *Host) Exists(name string) bool {
	_, err := h.Stat(name)
	return err == nil
}

// Missing reports whether name is known to lead nowhere. Where a lookup fails
// for another reason, neither this nor Exists is true.
func (h *Host) Missing(name string) bool {
	_, err := h.Stat(name)
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR)
}

// Readlink returns a symlink's target as written. The target need not exist.
func (h *Host) Readlink(name string) (string, error) {
	return access(h, opReadlink, name, func() (string, error) {
		target, err := h.readlink(name)
		return target, pathError("readlink", name, err)
	})
}

func (h *Host) readlink(name string) (string, error) {
	dir, base := path.Split(name)
	fd, err := h.open(cmp.Or(dir, "/"), unix.O_PATH)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	buf := takeBuffer() // twice as long as any target
	defer buffers.Put(buf)
	for {
		switch n, err := unix.Readlinkat(fd, cmp.Or(base, "."), buf[:]); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return "", err
		default:
			return string(buf[:n]), nil
		}
	}
}

// A descriptor reads by plain system calls. An os.File costs more to set up
// than most sysfs files do to read, and would wait for ever on an idle FIFO.
type descriptor int

func (d descriptor) Read(p []byte) (int, error) {
	for {
		switch n, err := unix.Read(int(d), p); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		default:
			return n, nil
		}
	}
}
