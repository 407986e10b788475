package memory

import (
	"fmt"
	"runtime/debug"
	"unsafe"

	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/size"
)

// allocate maps memory outside Go's heap, so that it goes back to the kernel as soon as it is
// unmapped. No page exists until it is written.
func allocate(length size.Bytes) ([]byte, error) {
	buffer, err := unix.Mmap(-1, 0, int(length), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, fmt.Errorf("cannot map %s: %w", length, err)
	}
	_ = unix.Madvise(buffer, unix.MADV_HUGEPAGE) // small pages are only slower
	return buffer, nil
}

// bindToNode has the kernel take a buffer's pages from one NUMA node.
func bindToNode(buffer []byte, node int) error {
	const maxNodes = 1024
	mask := unix.NewCPUSet(maxNodes)
	mask.Set(node)
	_, _, errno := unix.Syscall6(unix.SYS_MBIND, uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)),
		unix.MPOL_BIND, uintptr(unsafe.Pointer(&mask[0])), maxNodes+1, 0)
	if errno != 0 {
		return fmt.Errorf("mbind: %w", errno)
	}
	return nil
}

// A lostPageError says that the kernel answered an access with a signal, as it does for a page
// with an error that ECC could not correct.
type lostPageError struct{ address uintptr }

func (e lostPageError) Error() string {
	return fmt.Sprintf("the kernel refused access to the page at %#x, as it does after an uncorrected error", e.address)
}

// catchLostPage turns that signal into an error. It would otherwise end the process, with no report.
func catchLostPage(access func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = lostPageError{cause.Addr()}
		default:
			panic(cause)
		}
	}()
	return access()
}
