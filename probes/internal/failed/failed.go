// Package failed tells a read that went wrong from one that found nothing or was not allowed.
//
// A missing file and a missing privilege are part of how the node and the agent were set up, so a
// probe may judge by its other sources. Any other error can hide a fault that the probe would
// otherwise find, so its check must return the error and be unknown.
package failed

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// Read returns err if it is a timeout or a system call's error, unless that says only that the
// file is missing or forbidden. Otherwise it returns nil.
func Read(err error) error {
	errno, fromSystem := errors.AsType[syscall.Errno](err)
	expected := errors.Is(errno, fs.ErrNotExist) || errors.Is(errno, fs.ErrPermission) || errno == syscall.ENOTDIR
	if fromSystem && !expected || errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return nil
}
