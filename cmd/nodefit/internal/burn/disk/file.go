package disk

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A storage is what the test needs of its file. Any call may hang.
type storage interface {
	write(block []byte, offset int64) error
	// read gets the block from the drive, and not from the page cache.
	read(block []byte, offset int64) error
	sync() error
	close() error
}

// A scratchFile has no name, so the kernel removes it however the process ends.
type scratchFile struct {
	file *os.File
	// direct is set if the file was told to bypass the page cache. Some filesystems agree and then
	// use it anyway, as ext4 does with data=journal, so the cache is dropped either way.
	direct bool
}

func createScratchFile(dir string) (storage, error) {
	file, err := os.OpenFile(dir, os.O_RDWR|os.O_EXCL|unix.O_TMPFILE, 0o600)
	if errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EISDIR) { // the filesystem or the kernel is too old
		file, err = createAndUnlink(dir)
	}
	if err != nil {
		return nil, err
	}
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETFL, unix.O_DIRECT)
	return &scratchFile{file: file, direct: err == nil}, nil
}

func createAndUnlink(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, ".nodefit-burn-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func (f *scratchFile) write(block []byte, offset int64) error {
	if _, err := f.file.WriteAt(block, offset); err != nil || f.direct {
		return err
	}
	return f.sync()
}

func (f *scratchFile) read(block []byte, offset int64) error {
	if _, err := f.file.ReadAt(block, offset); err != nil {
		return err
	}
	return f.dropCache()
}

// dropCache follows every block that went through the page cache, which therefore stays small.
func (f *scratchFile) dropCache() error {
	return os.NewSyscallError("fadvise", unix.Fadvise(int(f.file.Fd()), 0, 0, unix.FADV_DONTNEED))
}

func (f *scratchFile) sync() error {
	if err := f.file.Sync(); err != nil {
		return err
	}
	return f.dropCache()
}

func (f *scratchFile) close() error { return f.file.Close() }

// newBlock returns a buffer that is aligned for direct I/O. It is on Go's heap, because a call
// that hangs may still use it after the test has ended.
func newBlock() []byte {
	const alignment = 64 << 10
	buffer := make([]byte, blockSize+alignment)
	skip := -uintptr(unsafe.Pointer(&buffer[0])) % alignment
	return buffer[skip:][:blockSize]
}
